"""Works out which input is which symbol, and which logit which output, so that a network fits.

There are too many orders to try. So the symbols are placed one at a time, and each partial order is
tried on strings of the symbols placed so far. The search always extends the one that has erred
least (the stack algorithm of sequential decoding). The outputs need no search: once the inputs are
right, each logit wins exactly where the machine gives one output.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.specification import Position
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import MachineSubject

_POSITIONS = 48  # of the machine, that the strings for one symbol set out from
_LONGEST_ACCESS = 10
_ENDING = 4  # random symbols, to show where a move has led
_PROBES = 2  # strings on which every input is tried; only one that does well gets the rest
_SPARE_STEPS = 400  # beyond those of a search that never turns back
_BAD_LUCK = 200  # answers; the search ends once even its best order errs past twice the noise
_MOST_SYMBOLS = 512


class Order(NamedTuple):
    inputs: tuple[int, ...]  # for each symbol, the one whose input it should take
    outputs: tuple[int, ...]  # the same for each output, if they were sought


class _Test(NamedTuple):
    placed: int  # its strings have only this many of the symbols
    strings: Array  # (count, length): each symbol by its turn
    right: Array  # (count, length): the machine's answer after each symbol, or -1 for none


class _Tally(NamedTuple):
    """How often each answer of the machine has met each of the network."""

    pairs: Array  # right * answers + given
    counts: Array

    def adding(self, pairs: Array) -> "_Tally":
        distinct, index = np.unique(np.concatenate([self.pairs, pairs]), return_inverse=True)
        return _Tally(distinct, np.bincount(index, np.append(self.counts, np.ones(len(pairs)))))


class Orders:
    def __init__(self, key: MachineSubject, alphabet: Sequence[str], witness: String) -> None:
        self._key, self._alphabet, self._witness = key, alphabet, witness
        self._step = cache(lambda position, n: key.question.step(position, alphabet[n]))
        self._answers = max(2, len(key.question.outputs or ()))

    @cached_property
    def _plan(self) -> tuple[list[int], list[_Test]]:
        """The order in which the symbols are placed, and two tests for each.

        First come those on the way to the most positions. Symbols that look alike at the start are
        thus left until the strings can reach where they differ.
        """
        symbols, tests, rng = [*range(len(self._alphabet))], list[_Test](), Random(0)
        needed = Counter(s for path in self._paths(symbols).values() for s in set(path))
        turns = sorted(symbols, key=lambda symbol: -needed[symbol])
        for size, new in enumerate(turns, 1):
            tick("working out the order of the inputs")
            paths = self._paths(placed := turns[:size])
            begun = [(*path, new) for path in paths.values()]
            begun += [(*p, s) for p in paths.values() if new in p for s in _some(placed, rng)]
            begun *= -(-16 // len(begun))
            if size == len(turns):  # an order must explain the counterexample too
                begun.append(tuple(map(self._alphabet.index, self._witness)))
            length = max(map(len, begun)) + _ENDING
            strings = np.array([[*s, *rng.choices(placed, k=length - len(s))] for s in begun])
            signs = self._key.along(strings, np.arange(1, length + 1))
            right = np.where(signs.any(2), _answers(signs), -1)
            strings = np.argsort(turns)[strings]
            parts = slice(_PROBES), slice(_PROBES, None)
            tests += (_Test(size, strings[part], right[part]) for part in parts)
        return turns, tests

    def _paths(self, symbols: list[int]) -> dict[Position, tuple[int, ...]]:
        """A shortest string of these symbols to each of the nearest positions."""
        paths = {self._key.question.start: tuple[int, ...]()}
        for position in (found := list(paths)):
            for symbol in reversed(symbols) if len(paths[position]) < _LONGEST_ACCESS else ():
                if len(found) == _POSITIONS:
                    return paths
                after = self._step(position, symbol)
                if after not in paths and self._key.question.matters(after):
                    paths[after] = *paths[position], symbol
                    found.append(after)
        return paths

    def fit(self, subject: Subject, inputs: bool, outputs: bool, noise: float) -> Order | None:
        """`inputs` and `outputs` say which may move. A share `noise` of answers may be wrong."""
        size, ties = len(self._alphabet), count()
        if size > _MOST_SYMBOLS:
            return None
        (turns, tests), empty = self._plan, _Tally(np.zeros(0, np.int64), np.zeros(0))
        # Errors past the noise; fewer tests passed; age; and then the order and its tally.
        heap = [(0.0, 0, next(ties), tuple[int, ...](), empty)]
        for _ in range(4 * size + _SPARE_STEPS):
            tick("working out the order of the inputs")
            excess, minus_done, _, order, tally = heapq.heappop(heap)
            if excess > noise * (_BAD_LUCK + tally.counts.sum()):
                break
            if -minus_done == len(tests):
                taken = tuple(order[turn] for turn in np.argsort(turns))
                return Order(taken, self._matched(tally) if outputs else ())
            test, orders = tests[-minus_done], [order]
            if len(order) < test.placed:  # its own input comes first, and so wins a tie
                own = turns[len(order)]
                free = {*range(size)} - {*order} if inputs else {own}
                orders = [(*order, n) for n in sorted(free, key=lambda n: (n != own, n))]
            for longer, pairs in zip(orders, self._run(subject, test, orders), strict=True):
                after = tally.adding(pairs)
                excess = self._errors(after, outputs) - noise * after.counts.sum()
                heapq.heappush(heap, (excess, minus_done - 1, next(ties), longer, after))
        return None

    def _run(self, subject: Subject, test: _Test, orders: list[tuple[int, ...]]) -> Iterator[Array]:
        count, length = test.strings.shape
        strings = np.array(orders)[:, test.strings].reshape(-1, length)
        given = _answers(subject.along(strings, np.arange(1, length + 1))).reshape(
            -1, count, length
        )
        return ((test.right * self._answers + row)[test.right >= 0] for row in given)

    def _errors(self, tally: _Tally, outputs: bool) -> float:
        """Where the outputs may move, at least so many in any order of them; 0 only if one fits."""
        sides = np.divmod(tally.pairs, self._answers)
        if not outputs:
            return float(tally.counts[sides[0] != sides[1]].sum())
        most = np.zeros((2, self._answers))
        for row, side in zip(most, sides, strict=True):
            np.maximum.at(row, side, tally.counts)
        return float(tally.counts.sum() - most.sum(1).min())

    def _matched(self, tally: _Tally) -> tuple[int, ...]:
        """The commonest pairs first. An output that was never met keeps its logit if it can."""
        met = (divmod(int(pair), self._answers) for pair in tally.pairs[np.argsort(-tally.counts)])
        logits, free = dict[int, int](), dict.fromkeys(range(self._answers))
        for output, logit in (*met, *zip(free, free, strict=True)):
            if output not in logits and logit in free:
                logits[output] = logit
                del free[logit]
        spare = iter(free)
        return tuple(logits[n] if n in logits else next(spare) for n in range(self._answers))


def _some(symbols: list[int], rng: Random) -> list[int]:
    """All of a few symbols, or one of many: long alphabets have many tests already."""
    return symbols if len(symbols) <= 16 else [rng.choice(symbols)]


def _answers(scores: Array) -> Array:
    """The number of the output, or else 1 for yes and 0 for no."""
    return np.asarray(scores.argmax(-1) if scores.shape[-1] > 1 else scores[..., 0] > 0, np.int64)
