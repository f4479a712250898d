"""Machines, networks and functions behind one interface: batches of strings that grow."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.specification import Position, Question

Function = Callable[[list[String]], Any]


class Subject(Protocol):
    """Symbols are indices into the alphabet of the inquiry. A score above 0 says yes."""

    block: int  # how many strings to step at once
    unrolls: bool  # whether all the prefixes of a string cost no more than the string

    def start(self) -> Any:
        """A batch that holds the empty string."""

    def step(self, batch: Any, rows: Array, symbols: Array) -> Any:
        """The batch that `rows` of `batch` become, each by its one symbol."""

    def scores(self, batch: Any) -> Array:
        """(strings, scores)."""

    def features(self, batch: Any) -> Array:
        """(strings, some): whatever can be seen of the state, to tell strings apart by."""

    def along(self, symbols: Array, lengths: Array) -> Array:
        """For strings (batch, length), the scores (batch, lengths, scores) of some prefixes."""

    def replay(self, string: String) -> Array:
        """One string's scores, from a run of its own that shares nothing with a batch."""


# The distinct positions in a batch, and which of them each string is at.
Positions = tuple[list[Position], Array]


class MachineSubject:
    """Its scores are the question's expected answers."""

    block, unrolls = 2**14, True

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

    def replay(self, string: String) -> Array:
        position = self.question.start
        for symbol in string:
            tick()
            position = self.question.step(position, symbol)
        return np.array(self.question.expected(position), np.float64)


class NetworkSubject:
    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        from hardwire.networks.runtime import Runtime

        runtime = self._runtime = Runtime(network)
        self._order, self.unrolls = runtime.encode(alphabet), runtime.unrolls
        self.block = max(64, 2**18 // (len(network.units) + len(alphabet)))

    def start(self) -> Any:
        return self._runtime.start()

    def step(self, batch: Any, rows: Array, symbols: Array) -> Any:
        return self._runtime.step(batch, rows, self._order[symbols])

    def scores(self, batch: Any) -> Array:
        return self._runtime.scores(batch)

    def features(self, batch: Any) -> Array:
        return self._runtime.features(batch)

    def along(self, symbols: Array, lengths: Array) -> Array:
        return self._runtime.prefixes(self._order[symbols], lengths)

    def replay(self, string: String) -> Array:
        return self._runtime.replay(string)


class FunctionSubject:
    """A model from any framework: a function from a list of strings to a logit each."""

    block, unrolls = 2**8, False

    def __init__(self, function: Function, alphabet: Sequence[str]) -> None:
        self._function, self._alphabet = function, np.array(alphabet, object)

    def start(self) -> list[String]:
        return [()]

    def step(self, batch: list[String], rows: Array, symbols: Array) -> list[String]:
        return [(*batch[r], s) for r, s in zip(rows.tolist(), self._alphabet[symbols], strict=True)]

    def scores(self, batch: list[String]) -> Array:
        tick()
        result = self._function(batch)
        try:
            logits = np.array(result.tolist() if hasattr(result, "tolist") else result, np.float64)
            return logits.reshape(len(batch), 1)
        except (TypeError, ValueError):
            cause = f"the function must give one logit for each of {len(batch):,} strings"
            raise HardwireError(cause) from None

    def features(self, batch: list[String]) -> Array:
        return np.zeros((len(batch), 0))

    def along(self, symbols: Array, lengths: Array) -> Array:
        strings = [tuple(row) for row in self._alphabet[symbols]]
        return np.stack([self.scores([s[:n] for s in strings]) for n in lengths.tolist()], 1)

    def replay(self, string: String) -> Array:
        return self.scores([string])[0, :]
