"""States that the network really reaches, in float64, each with a string that leads to it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, evaluate
from hardwire.networks.sparse import Sparse
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.rules.anchors import Pair

Word = tuple[int, ...]  # the numbers of symbols

_WALKERS, _STEPS = 256, 24
_GRID = 0.02  # of two samples that are nearer than about this, one is enough


class _Points:
    """The domain of plain vectors, one for each row."""

    tanh, sigmoid, multiply = np.tanh, expit, np.multiply

    def __init__(self, dense: Callable[[Sparse], Array]) -> None:
        self._dense = dense

    def constant(self, values: Array) -> Array:
        return values[None]

    def slice(self, x: Array, start: int, stop: int) -> Array:
        return x[:, start:stop]

    def sum(self, *xs: Array, weights: Sequence[Sparse]) -> Array:
        pairs = zip(weights, xs, strict=True)
        return np.asarray(sum(x @ self._dense(w).reshape(-1, x.shape[1]).T for w, x in pairs))

    lookup = sum

    def select(self, token: Array, x: Array, weights: Sparse) -> Array:
        matrices = self._dense(weights).reshape(token.shape[1], -1, x.shape[1])
        return np.asarray((matrices[token.argmax(1)] @ x[..., None])[..., 0])

    def relu(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0))

    def softmax(self, mine: Array, other: Array) -> Array:
        return np.asarray(expit(mine - other))

    def accumulate(self, forget: Array, cell: Array, step: Array) -> Array:
        return np.asarray(forget * cell + step)

    def blend(self, gate: Array, old: Array, new: Array) -> Array:
        return np.asarray(new + gate * (old - new))


class Samples:
    """Sample 0 is the start. Each other is one symbol on from an earlier one."""

    def __init__(self, pair: Pair, min_length: int, max_length: float) -> None:
        self.pair, self.dynamics = pair, pair.dynamics
        self.min_length, self.max_length = min_length, max_length
        self._points, self._random = _Points(pair.dynamics.dense), np.random.default_rng(0)
        self.states = self._fed(pair.dynamics.initial[None], pair.dynamics.graph.before)
        self.positions, self.lengths, self._parents, self._symbols = np.zeros((4, 1), np.int64)
        self.distinct: list[int] = []  # those that are worth covering
        self.wrong: list[Word] = []  # strings on which the network seems to err
        self._seen: set[bytes] = set()
        self._view = self._random.normal(size=(self.states.shape[1], 6)) / 6**0.5 / _GRID

    @property
    def grow(self) -> bool:
        """Whether some state is so large that it probably has no bound. A gated cell needs none."""
        return bool(np.abs(self.states[:, ~self.dynamics.cells]).max(initial=0) > 2**12)

    def word(self, sample: int) -> Word:
        symbols = []
        while sample:
            symbols.append(int(self._symbols[sample]))
            sample = self._parents[sample]
        return tuple(reversed(symbols))

    def by_position(self) -> list[Array]:
        """The distinct samples, in a group for each position of the machine."""
        distinct = np.array(self.distinct, np.int64)
        distinct = distinct[self.positions[distinct].argsort(kind="stable")]
        groups = np.split(distinct, 1 + np.flatnonzero(np.diff(self.positions[distinct])))
        return [group for group in groups if len(group)]

    def follow(self, samples: Array, word: Word) -> list[Array]:
        """Where each symbol in turn takes these samples of one position. Notes any that err."""
        trail, position = [self.states[samples]], int(self.positions[samples[0]])
        for symbol in word:
            trail.append(self.step(trail[-1], np.full(len(samples), self.pair.tokens[symbol])))
            position = self.pair.after(position, symbol)
        wrong = ~self.is_right(trail[-1], np.full(len(samples), position))
        self._suspect(samples[wrong & (self.lengths[samples] + len(word) <= self.max_length)], word)
        return trail[1:]

    def _suspect(self, samples: Array, ending: Word) -> None:
        shortest = samples[self.lengths[samples].argsort()[:2]]
        self.wrong += (self.word(sample) + ending for sample in shortest)

    def features(self, states: Array) -> Array:
        """Coordinates in which a distance means about the same everywhere."""
        if (scale := self.dynamics.scale(states)).min(initial=1) == 1:
            return states.copy()
        return np.asarray(states * scale * (1 - np.log(scale) / 3))

    @np.errstate(all="ignore")
    def step(self, states: Array, tokens: Array) -> Array:
        token = self.dynamics.graph.token
        known = self._known(states) | {token: np.equal.outer(tokens, range(token.size)) * 1.0}
        return np.hstack(evaluate(self._points, self.dynamics.nexts, known))

    @np.errstate(all="ignore")
    def is_right(self, states: Array, positions: Array) -> Array:
        graph = self.dynamics.graph
        (logits,) = evaluate(
            self._points, [graph.logits], self._known(self._fed(states, graph.after))
        )
        demands = np.array([self.pair.demands[p] for p in positions.tolist()])
        return are_right(self.pair.network, Box(logits, logits), demands)

    def simulate(self, rounds: int) -> None:
        """Each walker repeats a short word, or reads at random. Most set out anew in each round."""
        random, symbols = self._random, len(self.pair.alphabet)
        at, words = np.zeros(_WALKERS, np.int64), np.zeros((_WALKERS, _STEPS), np.int64)
        for n in range(rounds):
            tick("sampling the network's states")
            fresh = random.integers(symbols, size=words.shape)
            periods = random.choice([1, 1, 2, 3, 4, 6, *[_STEPS] * 6], (_WALKERS, 1))
            fresh = np.take_along_axis(fresh, np.arange(_STEPS) % periods, 1)
            anew = np.arange(_WALKERS) >= (_WALKERS // 8 if n else 0)
            words[anew], at[anew] = fresh[anew], random.choice(self.distinct or [0], anew.sum())
            at[-_WALKERS // 8 :] = 0
            at = self._walk(at, words)
            if self.wrong:
                return

    def _walk(self, at: Array, words: Array) -> Array:
        """Gives the samples at which the walkers end. One that can go no further starts again."""
        pair, first, found = self.pair, len(self.states), []
        states, positions, lengths = self.states[at], self.positions[at], self.lengths[at]
        for symbols in words.T:
            states, lengths = self.step(states, pair.tokens[symbols]), lengths + 1
            positions = np.array([*map(pair.after, positions.tolist(), symbols.tolist())])
            going = np.array([pair.matters[p] for p in positions]) & (lengths <= self.max_length)
            going &= (np.abs(states) <= self.dynamics.arithmetic.largest**0.5).all(1)
            found.append([x[going] for x in (states, positions, lengths, at, symbols)])
            at = going * (first + going.cumsum() - 1)
            first += going.sum()
            states[~going], positions[~going], lengths[~going] = self.states[0], 0, 0
        old = self.states, self.positions, self.lengths, self._parents, self._symbols
        new = np.arange(len(self.states), first)
        self.states, self.positions, self.lengths, self._parents, self._symbols = map(
            np.concatenate, zip(old, *found, strict=True)
        )
        self._note(new[self.lengths[new] >= self.min_length])
        return at

    def _note(self, new: Array) -> None:
        if not len(new):
            return
        self._suspect(new[~self.is_right(self.states[new], self.positions[new])], ())
        cells = np.floor(self.features(self.states[new]) @ self._view)
        for sample, key in zip(new.tolist(), np.c_[cells, self.positions[new]], strict=True):
            if key.tobytes() not in self._seen:
                self._seen.add(key.tobytes())
                self.distinct.append(sample)

    def _known(self, states: Array) -> dict[Node, Array]:
        values = self.dynamics.values
        parts = np.hsplit(states, np.cumsum([x.size for x in values])[:-1])
        return dict(zip(values, parts, strict=True))

    def _fed(self, states: Array, tokens: Sequence[int]) -> Array:
        for token in tokens:
            states = self.step(states, np.full(len(states), token))
        return states
