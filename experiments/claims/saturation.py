"""Claims about the configurations that a saturated network reaches, on the stock module."""

import math
from collections.abc import Iterator
from itertools import islice, product

import numpy as np
import torch

from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move
from hardwire.base.limits import Limit
from hardwire.base.progress import tick
from hardwire.experiments.claims.instances import SATURATING, amplified, networks
from hardwire.experiments.claims.recognising import agreement
from hardwire.experiments.claims.schema import Finding, FiniteState, Growth
from hardwire.networks.model import State
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime

CONFIGURATIONS = Limit(200_000, "configurations of a saturated network")
_LONGEST, _ENOUGH = 64, 4_000  # a measurement of growth ends at this length, or past this count


def keys(state: State) -> list[bytes]:
    """One for each configuration of a batch. Zeros at the bottom of a stack do not count."""
    rows = torch.cat([part.transpose(0, 1).flatten(1) for part in state], 1) + 0.0  # no -0
    return [row.tobytes().rstrip(b"\0") for row in rows.numpy()]


def _layers(runtime: Runtime) -> Iterator[tuple[State, list[int]]]:
    """The configurations that each length is first to reach, numbered in that order from 0.

    With each layer comes the number of every successor of the layer before it.
    """
    state, symbols = runtime.start(), len(runtime.network.alphabet)
    numbers, targets = {keys(state)[0]: 0}, list[int]()
    while size := state[0].shape[1]:
        yield state, targets
        tick(f"stepping a network: {len(numbers):,} configurations")
        CONFIGURATIONS.check(len(numbers) + size * symbols)
        state = runtime.step(state, *np.divmod(np.arange(size * symbols), symbols))
        known = len(numbers)
        targets = [numbers.setdefault(key, len(numbers)) for key in keys(state)]
        found, first = np.unique(targets, return_index=True)
        state = runtime.take(state, first[found >= known])
    yield state, targets


def finite_machine(network: Network) -> Machine | None:
    """The DFA of a saturated SRNN or GRU; None if some unit is not -1, 0 or 1."""
    runtime, alphabet = Runtime(network), network.alphabet
    accepted: list[bool] = []
    targets: list[int] = []
    for state, successors in _layers(runtime):
        if not torch.equal(state[0], state[0].round()):
            return None
        accepted += (runtime.scores(state)[:, 0] > 0).tolist()
        targets += successors
    arrows = zip(product(range(len(accepted)), alphabet), targets, strict=True)
    moves = tuple(Move(str(source), str(target), symbol) for (source, symbol), target in arrows)
    accepting = tuple(Accept(str(state)) for state, yes in enumerate(accepted) if yes)
    return Machine("dfa", "extracted", alphabet, ("0",), accepting, moves)


def finite_state(claim: FiniteState) -> Iterator[Finding]:
    for target in claim.targets:
        for name, network in networks(claim.machines, target, claim.units, claim.seeds):
            if isinstance(network, Finding):
                yield network
                continue
            subject = f"{target} of {len(network.units)} units, {name}"
            if not (machine := finite_machine(amplified(network, SATURATING))):
                yield Finding(subject, None, "a pre-activation is too near zero to saturate")
                continue
            found = agreement(subject, machine, amplified(network, claim.gain or SATURATING), "all")
            sizes = (
                f"{len(machine.states):,} states, {len(minimize(machine).states):,} once minimised"
            )
            yield found._replace(detail=f"{sizes}; {found.detail}")


def growth(claim: Growth) -> Iterator[Finding]:
    for target in claim.targets:
        for name, network in networks(claim.machines, target):
            if isinstance(network, Finding):
                yield network
                continue
            found, detail = _measured_growth(network)
            yield Finding(f"{name} on {target}", found == claim.growth, f"{found}: {detail}")


def _measured_growth(network: Network) -> tuple[str, str]:
    """Doubling the length multiplies a polynomial by a constant, and squares an exponential."""
    counts = [0]
    for state, _ in islice(_layers(Runtime(network)), _LONGEST + 1):
        counts.append(counts[-1] + state[0].shape[1])
        if counts[-1] > _ENOUGH and len(counts) % 4 == 2:
            break
    del counts[0]
    if counts[-1] == counts[-2]:
        return "constant", f"{counts[-1]:,} at every length from {len(counts) - 2}"
    lengths = [(len(counts) - 1) // parts for parts in (4, 2, 1)]
    quarter, half, whole = (math.log(counts[n]) for n in lengths)
    found = "exponential" if whole - half > 1.5 * (half - quarter) else "polynomial"
    return found, ", ".join(f"{counts[n]:,} by length {n}" for n in lengths)
