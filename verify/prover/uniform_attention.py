"""Proposes registers for a Transformer, and finds how far the checker lets them reach."""

from bisect import bisect_left

import numpy as np

from hardwire.automata.analysis.graph import doomed_states, trim
from hardwire.automata.analysis.heights import with_height_counted
from hardwire.automata.analysis.parikh import count_term
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError
from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Averages, Register, Rejected, require
from hardwire.verify.checker.rules.uniform_attention import MOST_VALUES, AverageChecker
from hardwire.verify.prover.interface import Prover

_BEYOND_REACH = 2**52
_WORTH_STRETCHING = 2**15  # values in a layer: a larger proof stops at the length compiled for


class AverageProver(Prover):
    def suits(self) -> bool:
        return self.goal.network.architecture == "transformer"

    def prove(self) -> None:
        goal, network = self.goal, self.goal.network
        least = len(network.alphabet) * network.hidden  # each symbol has a situation
        require(least <= MOST_VALUES, "the network is too wide to check")
        checker = AverageChecker(_propose(with_height_counted(goal.machine), network), goal)

        def fails(length: int) -> bool:
            try:
                self.ledger.submit(checker.until(length))
            except Rejected:
                return True
            return False

        length = min(network.metadata.max_length or 1, _BEYOND_REACH)
        if fails(length):
            self.ledger.submit(checker.until(0))  # if even that fails, it says why
            bisect_left(range(length), True, key=fails)
        elif len(checker.situations) * network.hidden <= _WORTH_STRETCHING:
            while not fails(2 * length):
                length *= 2
            bisect_left(range(length + 1, 2 * length), True, key=fails)
        raise Rejected("the rounding of a longer mean could outweigh a count")

    def scout(self) -> None:
        """This rule fails on situations, and on no string that the search could follow."""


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
    inputs = dict(zip(network.alphabet, network.tokens, strict=True))
    tokens = [inputs[symbol] for symbol in machine.alphabet]
    embedding, weight, bias = (
        network.tensors[name].astype(np.float64)
        for name in (
            "embedding.weight",
            "layers.0.attention.in_proj_weight",
            "layers.0.attention.in_proj_bias",
        )
    )
    with np.errstate(all="ignore"):
        rows = slice(2 * network.hidden, None)  # past the queries and the keys
        values = (embedding[tokens] @ weight[rows].T + bias[rows]).T
        scaled = values / np.take_along_axis(values, abs(values).argmax(1)[:, None], 1)
        counts = (abs(scaled - (scaled > 0.5)) < 2**-8).all(1)
    return [row.tolist() for row in np.unique((scaled[counts] > 0.5).astype(int), axis=0)]
