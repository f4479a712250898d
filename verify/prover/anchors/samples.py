"""States that the network really reaches, in float64, each with a string that leads to it."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, evaluate
from hardwire.networks.sparse import Sparse
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.forms import norms
from hardwire.verify.checker.rules.anchors import Pair

Word = tuple[int, ...]  # the numbers of symbols

_WALKERS, _STEPS = 256, 24
_LARGE = 2**12
_PUSH = 1e-4  # small enough that its effect is linear
_LEVELS = 6  # of grids, each twice as coarse as the last
_COLUMNS = "states", "drifts", "positions", "lengths", "_parents", "_symbols"
_GRID = 0.02  # of two samples that are nearer than about this, one is enough


class _Points:
    """The domain of plain vectors, one for each row."""

    tanh, sigmoid, exp, multiply = np.tanh, expit, np.exp, np.multiply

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

    def silu(self, x: Array) -> Array:
        return np.asarray(x * expit(x))

    def softplus(self, x: Array) -> Array:
        return np.asarray(np.logaddexp(x, 0))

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
        # Where small random pushes at each step would have moved each, as the errors of a tree do.
        self.drifts: Array = np.zeros(self.states.shape, np.float32)
        self.distinct: list[int] = []  # those that are worth covering
        self.wrong: list[Word] = []  # strings on which the network seems to err
        self.count = 1  # the arrays have room for more
        self._seen: list[set[int]] = [set() for _ in range(_LEVELS)]
        self._unexplored: list[deque[int]] = [deque() for _ in range(_LEVELS)]  # the rarest first
        self._walkers, self._words = np.zeros(_WALKERS, int), np.zeros((_WALKERS, _STEPS), int)
        self._salt = self._random.integers(2**62, size=7)
        self._view = self._random.normal(size=(self.states.shape[1], 6)) / 6**0.5 / _GRID

    def growing(self) -> set[int]:
        """The positions with a state so large that it probably has no bound. A cell needs none."""
        states = self.states[self.distinct][:, ~self.dynamics.cells]
        large = np.abs(states).max(1, initial=0) > min(
            _LARGE, self.dynamics.arithmetic.largest**0.4
        )
        return set(self.positions[self.distinct][large].tolist())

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
        """Walks find the states that drift slowly, and exploring finds those that are rare."""
        for n in range(rounds):
            tick("sampling the network's states")
            if self.wrong:
                return
            if n % 3:
                self._explore()
            else:
                self._walk()

    def _walk(self) -> None:
        """Each walker repeats a short word, or reads at random. Most set out anew each time."""
        random, at, words = self._random, self._walkers, self._words
        fresh = random.integers(len(self.pair.alphabet), size=words.shape)
        periods = random.choice([1, 1, 2, 2, 3, 4, 6, *[_STEPS] * 3], (_WALKERS, 1))
        fresh = np.take_along_axis(fresh, np.arange(_STEPS) % periods, 1)
        anew = np.arange(_WALKERS) >= (_WALKERS // 4 if self.distinct else 0)
        words[anew], at[anew] = fresh[anew], random.choice(self.distinct or [0], anew.sum())
        at[-_WALKERS // 8 :] = 0
        for symbols in words.T:
            at[:] = self._extend(at, symbols)

    def _explore(self) -> None:
        """Tries every symbol after the samples that were least like any before them."""
        symbols = len(self.pair.alphabet)
        for _ in range(_STEPS // 2):
            at: list[int] = []
            for queue in self._unexplored:
                count = min(len(queue), max(1, 2 * _WALKERS // symbols) - len(at))
                at += (queue.popleft() for _ in range(count))
            if at:
                self._extend(np.repeat(at, symbols), np.tile(range(symbols), len(at)))

    def _extend(self, at: Array, symbols: Array) -> Array:
        """Gives the sample that each symbol leads to, or the start where nothing more is asked."""
        pair, count = self.pair, len(self.pair.alphabet)
        moves, which = np.unique(self.positions[at] * count + symbols, return_inverse=True)
        ends = [pair.after(*divmod(move, count)) for move in moves.tolist()]
        positions, lengths = np.array(ends)[which], self.lengths[at] + 1
        states, drifts = self.states[at], self.drifts[at]
        pushes = self._random.random(states.shape, np.float32) - 0.5
        twins = states + _PUSH * (drifts + pushes) / self.dynamics.scale(states)
        states, twins = (self.step(x, pair.tokens[symbols]) for x in (states, twins))
        drifts = (twins - states) * self.dynamics.scale(states) / _PUSH
        drifts /= np.maximum(norms(drifts) / 100, 1)[:, None]
        going = np.array([pair.matters[p] for p in ends])[which] & (lengths <= self.max_length)
        going &= (np.abs(states) <= self.dynamics.arithmetic.largest**0.5).all(1)
        new = np.arange(self.count, self.count + going.sum())
        self.count += len(new)
        found = states, drifts, positions, lengths, at, symbols
        for name, part in zip(_COLUMNS, found, strict=True):
            if len(column := getattr(self, name)) < self.count:
                setattr(self, name, column := np.resize(column, (2 * self.count, *part.shape[1:])))
            column[new] = part[going]
        self._note(new[self.lengths[new] >= self.min_length])
        return np.asarray(going * (self.count - len(new) + going.cumsum() - 1))

    def _note(self, new: Array) -> None:
        if not len(new):
            return
        views = self.features(self.states[new]) @ self._view
        fresh = []
        for level, seen in enumerate(self._seen):  # from the finest grid to the coarsest
            cells = np.c_[np.floor(views / 2**level), self.positions[new]].astype(np.int64)
            keys = dict(zip((cells @ self._salt).tolist(), range(len(new)), strict=True))
            rows = [row for key, row in keys.items() if key not in seen]
            seen.update(keys)
            views, new = views[rows], new[rows]
            fresh.append(new)
        fresh.append(new[:0])
        for queue, (finer, coarser) in zip(self._unexplored[::-1], pairwise(fresh), strict=True):
            queue += sorted({*finer.tolist()} - {*coarser.tolist()})
        if len(new := fresh[0]):
            self.distinct += new.tolist()
            self._suspect(new[~self.is_right(self.states[new], self.positions[new])], ())

    def _known(self, states: Array) -> dict[Node, Array]:
        values = self.dynamics.values
        parts = np.hsplit(states, np.cumsum([x.size for x in values])[:-1])
        return dict(zip(values, parts, strict=True))

    def _fed(self, states: Array, tokens: Sequence[int]) -> Array:
        for token in tokens:
            states = self.step(states, np.full(len(states), token))
        return states
