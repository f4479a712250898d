"""A recurrent network's graph on NumPy's float64: a reference that needs no import of torch."""

from collections.abc import Sequence

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import evaluate
from hardwire.networks.network import Network
from hardwire.networks.sparse import LARGE, Sparse


class _Floats:
    """The domain. A value is (strings, size), or (1, size) if all have it. It keeps one stack."""

    tanh, multiply = np.tanh, np.multiply

    def __init__(self, cells: Array | None = None) -> None:
        self.cells = cells  # (depth, strings, width), top first

    def sigmoid(self, x: Array) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh(x / 2))

    def relu(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0))

    def softmax(self, mine: Array, other: Array) -> Array:
        return self.sigmoid(mine - other)

    def accumulate(self, forget: Array, cell: Array, addition: Array) -> Array:
        return np.asarray(forget * cell + addition)

    def blend(self, gate: Array, old: Array, new: Array) -> Array:
        return np.asarray(new + gate * (old - new))

    def constant(self, values: Array) -> Array:
        return values[None]

    def slice(self, x: Array, start: int, stop: int) -> Array:
        return x[:, start:stop]

    def sum(self, *xs: Array, weights: Sequence[Sparse]) -> Array:
        return np.asarray(sum(map(_product, weights, xs)))

    lookup = sum

    def stack(self, push: Array, pop: Array, value: Array, depth: int | None) -> Array:
        cells = np.zeros((1, *value.shape)) if self.cells is None else self.cells
        popped = np.concatenate([cells[1:], np.zeros((2, *value.shape))])
        self.cells = (push * np.concatenate([value[None], cells]) + pop * popped)[:depth]
        return np.asarray(self.cells[0])


def _product(weight: Sparse, x: Array) -> Array:
    if weight.size <= LARGE:
        return np.asarray(x @ weight.dense.reshape(len(weight), -1).T)
    from scipy.sparse import csr_array  # slow to import

    rows, columns, values = weight.entries(x.shape[1])
    return np.asarray(csr_array((values, (rows, columns)), (len(weight), x.shape[1])) @ x.T).T


class Equations:
    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        self._network, self._graph = network, network.graph()
        tokens = dict(zip(network.alphabet, network.tokens, strict=True))
        self._tokens = np.array([tokens[symbol] for symbol in alphabet])

    def scores(self, symbols: Array, lengths: Array) -> Array:
        """(strings, scores), for padded strings (strings, length) that each have their length."""
        graph, count = self._graph, len(symbols)
        ends = (np.tile(np.array(end, np.int64), (count, 1)) for end in (graph.before, graph.after))
        tokens = np.hstack([next(ends), self._tokens[symbols], next(ends)])
        lengths = lengths + len(graph.before)
        for n, token in enumerate(graph.after):
            tokens[np.arange(count), lengths + n] = token
        floats, nexts = _Floats(), [part.next for part in graph.state]
        state = {part.value: np.tile(part.initial, (count, 1)) for part in graph.state}
        with np.errstate(all="ignore"):
            for n, column in enumerate(tokens.T):
                tick()
                one_hot = np.arange(graph.token.size) == column[:, None]
                after = evaluate(floats, nexts, state | {graph.token: one_hot.astype(np.float64)})
                going = (n < lengths + len(graph.after))[:, None]
                pairs = zip(state.items(), after, strict=True)
                state = {value: np.where(going, new, old) for (value, old), new in pairs}
            return self._network.decision.scores(evaluate(floats, [graph.logits], state)[0])
