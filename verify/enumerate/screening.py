"""Whole strings, for search and `run`: on the kernels where that is quicker and seems safe."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate import engines

if TYPE_CHECKING:
    from hardwire.verify.enumerate.kernels.lanes import Kernels

# Work is counted in multiply-adds. What torch spends on a step of any size is about this much.
_STEP, _FUSED_STEP = 2**19, 2**16  # the second is for its LSTM
_LEAST_WORK = 2**31  # that is worth loading the kernels for
_PROBE = 64  # symbols of the first strings, which run on both
_SAMPLED = 128  # one of this many strings runs on both


class Screen:
    """Stands in for `stock`, which is the subject's `Subject.along`."""

    def __init__(
        self, subject: object, alphabet: Sequence[str], stock: Callable[[Array, Array], Array]
    ) -> None:
        # A stack's cells would all have to be blended at each step, where torch moves a pointer.
        self._network = (
            subject if isinstance(subject, Network) and not subject.stack_width else None
        )
        self._alphabet, self._stock = alphabet, stock
        self._kernels: Kernels | None = None

    def along(self, symbols: Array, lengths: Array, expected: Array | None = None) -> Array:
        """A string with a score near 0, or against `expected`, gets the stock module's scores."""
        if not (kernels := self._quicker(symbols)) or not (network := self._network):
            return self._stock(symbols, lengths)
        scores = kernels.along(symbols)[:, lengths].astype(np.float64)
        margin = np.abs(scores)
        if expected is not None:
            margin = np.where(expected == 0, np.inf, scores * expected)
        band = engines.SAFETY * engines.most_deviation(network)
        again = np.asarray(~(margin > band).all((1, 2)))
        again[_SAMPLED - 1 :: _SAMPLED] = True
        if again.any():
            self._compare(network, scores[again], real := self._stock(symbols[again], lengths))
            scores[again] = real
        return scores if self._network or again.all() else self._stock(symbols, lengths)

    def _quicker(self, symbols: Array) -> "Kernels | None":
        if not (network := self._network):
            return None
        step = _FUSED_STEP if network.architecture == "lstm" else _STEP
        work = step + len(symbols) * network.parameters
        if not self._kernels and work * symbols.shape[1] >= _LEAST_WORK:
            if isinstance(kernels := engines.kernels_for(network, self._alphabet, False), str):
                self._network = None
                return None
            probe, self._kernels = symbols[:4, :_PROBE], kernels
            real = self._stock(probe, np.arange(probe.shape[1] + 1))
            self._compare(network, kernels.along(probe), real)
        return self._kernels if self._kernels and self._kernels.work(len(symbols)) < work else None

    def _compare(self, network: Network, scores: Array, real: Array) -> None:
        """Gives the kernels up for good if they stray."""
        if engines.deviation(network, scores, real) > engines.most_deviation(network):
            self._network = None
