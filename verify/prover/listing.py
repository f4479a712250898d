"""Proofs for CNNs and feedforward networks, whose checkers list the cases themselves."""

from collections.abc import Callable

import numpy as np

from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Contexts, Doubted, Proof, Windows
from hardwire.verify.prover.interface import Ledger, Prover
from hardwire.verify.prover.plan import MOST_UNROLLED


class ContextProver(Prover):
    def suits(self) -> bool:
        return self.goal.network.architecture == "feedforward"

    def prove(self) -> None:
        _longest(Contexts, min(self.goal.min_length, MOST_UNROLLED), self.ledger)


class WindowProver(Prover):
    def suits(self) -> bool:
        return self.goal.network.architecture == "cnn"

    def prove(self) -> None:
        patterns, least = _patterns(self.goal.network), self.goal.min_length

        def claim(first: int, last: int | None) -> Windows:
            return Windows(first, last, patterns)

        try:
            _longest(claim, 0, self.ledger)  # this needs the fewest nodes, whatever is asked
        except Doubted as doubt:
            if len(doubt.string) >= least:
                raise
            _longest(claim, least, self.ledger)


def _longest(claim: Callable[[int, int | None], Proof], first: int, ledger: Ledger) -> None:
    """Claims all lengths, and then fewer, until no string is doubted. Raises the last doubt."""
    last, doubt = None, None
    while last is None or last >= first:
        try:
            ledger.establish(claim(first, last))
            break
        except Doubted as error:
            doubt, last = error, len(error.string) - 1
    if doubt:
        raise doubt


def _patterns(network: Network) -> list[list[list[int]]]:
    """The channels with which some window is positive, or all of them if none ever is."""
    patterns, biases = [], network.tensors["conv.bias"].astype(np.float64)
    for stored, bias in zip(network.tensors["conv.weight"], biases, strict=True):
        weight = stored.astype(np.float64)
        with np.errstate(all="ignore"):
            fits = weight - weight.max(0) + (weight.max(0).sum() + bias) > 0
        patterns.append([np.flatnonzero(column | ~column.any()).tolist() for column in fits.T])
    return patterns
