"""A network with the head `lm`, read as a distribution over strings."""

from collections.abc import Sequence

import numpy as np

from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.precision import stock_call
from hardwire.networks.runtime import Runtime

_BATCH_VALUES = 2**23


class Predictor(Runtime):
    """Its scores are log probabilities: the softmax of the logits, taken in float64."""

    def __init__(self, network: Network) -> None:
        if not network.head_type.is_model:
            raise network.error(f"the head `{network.head}` gives no probabilities; `lm` does")
        super().__init__(network.rewired(threshold=None))
        self._column = {symbol: n for n, symbol in enumerate(network.outputs)}

    def log_probabilities(self, strings: Sequence[String], end: bool = True) -> list[float]:
        """Of each string, and with `end`, of its ending there. Like lengths run together."""
        totals = np.zeros(len(strings))
        waiting = sorted(range(len(strings)), key=lambda i: len(strings[i]))
        while waiting:
            tick(f"running the network: {len(waiting):,} strings to go")
            longest = len(strings[waiting[-1]])
            size = max(
                1, _BATCH_VALUES // (longest + 1) // (self.network.hidden + len(self._column))
            )
            totals[waiting[-size:]] = self._batch([strings[i] for i in waiting[-size:]], end)
            del waiting[-size:]
        return list(totals.tolist())

    @stock_call()
    def _batch(self, strings: Sequence[String], end: bool) -> Array:
        longest = max(map(len, strings))
        symbols = np.zeros((len(strings), longest), np.int64)
        wanted = np.full((len(strings), longest + 1), -1)
        for row, string in enumerate(strings):
            symbols[row, : len(string)] = self.encode(string)
            wanted[row, : len(string) + end] = list(map(self._output, (*string, *[""] * end)))
        whole = (self.whole(symbols[:, :length])[:, None] for length in range(longest + 1))
        totals, begin = np.zeros(len(strings)), 0
        for scores in self._unrolled(symbols) if self.unrolls else whole:
            columns = wanted[:, begin : (begin := begin + scores.shape[1])]
            chosen = np.take_along_axis(scores, columns[..., None], 2)[..., 0]
            totals += chosen.sum(1, where=columns >= 0)
        return totals

    def _output(self, symbol: str) -> int:
        if symbol not in self._column:
            what = quote(symbol) if symbol else "the end of a string"
            hint = "" if symbol else "--no-end leaves it out"
            raise self.network.error(f"this network has no output for {what}", hint)
        return self._column[symbol]
