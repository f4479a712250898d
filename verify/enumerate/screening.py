"""Whole strings, for search and `run`: on the kernels where that is less work."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.engines import kernels_for

if TYPE_CHECKING:
    from hardwire.verify.enumerate.kernels.lanes import Kernels

# Work is counted in multiply-adds.
_STEP = 2**19  # what torch spends on a step of any size, except in its fused LSTM
_LEAST_WORK = 2**31  # that is worth loading the kernels for
_CLOSE = 64  # with no measure, a margin within this many times the slack is run again


class Screen:
    """Stands in for `stock`, which is the subject's `Subject.along`."""

    def __init__(
        self,
        network: Network | None,
        alphabet: Sequence[str],
        stock: Callable[[Array, Array], Array],
    ) -> None:
        self._network, self._alphabet, self._stock = network, alphabet, stock

    def along(self, symbols: Array, lengths: Array, expected: Array | None = None) -> Array:
        """A string whose sign is in doubt, or against `expected`, gets the stock module's scores.

        With `expected` this is a search, which may miss a fault, so rounding is not measured.
        """
        measured = expected is None
        if not (kernels := self._quicker(symbols, 1 + measured)):
            return self._stock(symbols, lengths)
        scores, slack = kernels.along(symbols, measured)
        scores = scores[:, lengths].astype(np.float64)
        margin = np.abs(scores)
        if expected is not None:
            margin = np.full_like(scores, np.inf)
            np.multiply(scores, expected, out=margin, where=expected != 0)
            slack = _CLOSE * slack
        if (again := ~(margin.min((1, 2)) > slack)).any():
            scores[again] = self._stock(symbols[again], lengths)
        return scores

    @cached_property
    def _kernels(self) -> "Kernels | None":
        kernels = kernels_for(self._network, self._alphabet) if self._network else ""
        return None if isinstance(kernels, str) else kernels

    def _quicker(self, symbols: Array, twins: int) -> "Kernels | None":
        # A stack's cells would all have to be blended at each step, where torch moves a pointer.
        if not (network := self._network) or network.stack_width:
            return None
        work = _STEP * (network.architecture != "lstm") + len(symbols) * network.parameters
        if work * symbols.shape[1] < _LEAST_WORK and "_kernels" not in vars(self):
            return None
        kernels = self._kernels
        return kernels if kernels and twins * kernels.work(len(symbols)) < work else None
