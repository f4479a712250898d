"""Proposes registers for a Transformer, and finds how far the checker lets them reach."""

from bisect import bisect_left

import numpy as np
from msgspec.structs import replace

from hardwire.automata.analysis.graph import doomed_states, trim
from hardwire.automata.analysis.heights import with_height_counted
from hardwire.automata.analysis.parikh import count_term
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError
from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Averages, Register, Rejected
from hardwire.verify.checker.rules.uniform_attention import AverageChecker
from hardwire.verify.prover.plan import Establish, Goal

_BEYOND_REACH = 2**52
_WORTH_STRETCHING = 2**15  # values in a layer: a larger proof stops at the length compiled for


def prove_averages(goal: Goal, establish: Establish) -> None:
    invariant = _propose(with_height_counted(goal.machine), goal.network)
    checker = AverageChecker(invariant, goal.machine, goal.network, goal.arithmetic)

    def fails(length: int) -> bool:
        try:
            checker.check(length)
        except Rejected:
            return True
        return False

    length = min(goal.network.metadata.max_length or 1, _BEYOND_REACH)
    if fails(length):
        checker.check(0)  # if even that fails, it says why
        length = bisect_left(range(length), True, key=fails) - 1
    elif len(checker.situations) * goal.network.hidden <= _WORTH_STRETCHING:
        while not fails(2 * length):
            length *= 2
        length += bisect_left(range(length + 1, 2 * length), True, key=fails)
    establish(replace(invariant, max_length=length))
    raise Rejected("the rounding of a longer mean could outweigh a count")


def _propose(machine: Machine, network: Network) -> Averages:
    try:
        terms = [count_term(trim(machine), counter) for counter in machine.counters]
    except HardwireError as error:
        raise Rejected(f"symbol counts do not give the counters: {error.cause}") from None
    registers = [Register(list(term.steps), dict(term.shifts)) for term in terms]
    unshifted = [register.steps for register in registers if not any(register.shifts.values())]
    registers += [Register(s, {}) for s in _counted(machine, network) if s not in unshifted]
    return Averages(0, doomed_states(machine), registers)


def _counted(machine: Machine, network: Network) -> list[list[int]]:
    """The sets of symbols, as 0s and 1s, that some value of the first layer seems to count."""
    tokens = [network.tokens[network.alphabet.index(symbol)] for symbol in machine.alphabet]
    embedding, weight, bias = (
        network.tensors[name].astype(np.float64)
        for name in (
            "embedding.weight",
            "layers.0.attention.in_proj_weight",
            "layers.0.attention.in_proj_bias",
        )
    )
    with np.errstate(all="ignore"):
        values = (embedding[tokens] @ weight.T + bias).T[2 * network.hidden :]
        scaled = values / np.take_along_axis(values, abs(values).argmax(1)[:, None], 1)
        counts = (abs(scaled - (scaled > 0.5)) < 2**-8).all(1)
    return [row.tolist() for row in np.unique((scaled[counts] > 0.5).astype(int), axis=0)]
