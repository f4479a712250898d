"""A machine as a subject: the key that others are held to, or a second machine."""

from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np

from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.specification import Position, Question
from hardwire.verify.subjects.interface import Subject

# The distinct positions in a batch, and which of them each string is at.
Positions = tuple[list[Position], Array]


class MachineSubject(Subject):
    """Its scores are the question's expected answers."""

    block, unrolls, merges, exact = 2**14, True, True, True

    def __init__(self, question: Question, alphabet: Sequence[str]) -> None:
        self.question, self._alphabet = question, alphabet
        self._step = lru_cache(2**16)(question.step)
        self._expected = lru_cache(2**16)(question.expected)

    def start(self) -> Positions:
        return [self.question.start], np.zeros(1, np.int64)

    def step(self, batch: Positions, rows: Array, symbols: Array) -> Positions:
        (positions, index), size = batch, len(self._alphabet)
        pairs, inverse = np.unique(index[rows] * size + symbols, return_inverse=True)
        distinct: dict[Position, int] = {}
        numbers = []
        for pair in pairs.tolist():
            after = self._step(positions[pair // size], self._alphabet[pair % size])
            numbers.append(distinct.setdefault(after, len(distinct)))
        return list(distinct), np.array(numbers, np.int64)[inverse]

    def scores(self, batch: Positions) -> Array:
        return np.array([self._expected(position) for position in batch[0]], np.float64)[batch[1]]

    def mattering(self, batch: Positions) -> Array:
        """The rows of which, or of whose extensions, something is asked."""
        return np.flatnonzero(np.array([self.question.matters(p) for p in batch[0]])[batch[1]])

    def features(self, batch: Positions) -> Array:
        return batch[1][:, None]

    def along(self, symbols: Array, lengths: Array) -> Array:
        """Builds the part of the machine that the strings visit, as a table of numbers."""
        positions, numbers, size = (
            [self.question.start],
            {self.question.start: 0},
            len(self._alphabet),
        )
        table: dict[int, int] = {}
        visited = []
        for string in symbols.tolist():
            at, path = 0, [0]
            for symbol in string:
                if (after := table.get(pair := at * size + symbol)) is None:
                    tick()
                    position = self.question.step(positions[at], self._alphabet[symbol])
                    after = table[pair] = numbers.setdefault(position, len(positions))
                    positions += [position] * (after == len(positions))
                path.append(at := after)
            visited.append(np.array(path)[lengths])
        used, index = np.unique(visited, return_inverse=True)
        scores = self.scores(([positions[n] for n in used.tolist()], index.ravel()))
        return scores.reshape(len(symbols), len(lengths), -1)

    def whole(self, symbols: Array) -> Array:
        return self.along(symbols, np.array(symbols.shape[1:]))[:, 0]

    def replay(self, string: String) -> Array:
        position = self.question.start
        for symbol in string:
            tick()
            position = self.question.step(position, symbol)
        return np.array(self.question.expected(position), np.float64)

    def fingerprints(self, batch: Positions) -> list[Hashable]:
        return [batch[0][n] for n in batch[1].tolist()]

    def take(self, batch: Positions, rows: Array) -> Positions:
        return batch[0], batch[1][rows]

    def join(self, batches: Sequence[Positions]) -> Positions:
        numbers: dict[Position, int] = {}
        each = (batch[0][n] for batch in batches for n in batch[1].tolist())
        index = [numbers.setdefault(position, len(numbers)) for position in each]
        return list(numbers), np.array(index, np.int64)
