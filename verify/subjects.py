"""Machines and networks behind one interface: batches of strings that grow a symbol at a time."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, Protocol

import numpy as np

from hardwire.automata.engines import engine
from hardwire.automata.interpreter import Configs
from hardwire.automata.machine import Machine
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network


class Subject(Protocol):
    """Symbols are indices into the alphabet of the question. A score above 0 accepts."""

    block: int  # how many strings to step at once

    def start(self) -> Any:
        """A batch that holds the empty string."""

    def step(self, batch: Any, rows: Array, symbols: Array) -> Any:
        """The batch that `rows` of `batch` become, each by its one symbol."""

    def scores(self, batch: Any) -> Array: ...

    def along(self, symbols: Array) -> Iterator[Array]:
        """The scores of all prefixes of one string, the empty one first, in pieces."""

    def replay(self, string: String) -> float:
        """One string's score, from a run of its own that shares nothing with a batch."""


# The distinct sets of configurations in a batch, and which of them each string is in.
_Batch = tuple[list[Configs], Array]


class MachineSubject:
    block = 2**14

    def __init__(self, machine: Machine, alphabet: Sequence[str]) -> None:
        self.interpreter, self._alphabet = engine(machine), alphabet
        self._step = lru_cache(2**16)(self.interpreter.step)
        self._accepting = lru_cache(2**16)(self.interpreter.accepting)

    def start(self) -> _Batch:
        return [self.interpreter.start], np.zeros(1, np.int64)

    def step(self, batch: _Batch, rows: Array, symbols: Array) -> _Batch:
        (configs, index), size = batch, len(self._alphabet)
        pairs, inverse = np.unique(index[rows] * size + symbols, return_inverse=True)
        distinct: dict[Configs, int] = {}
        numbers = []
        for pair in pairs.tolist():
            after = self._step(configs[pair // size], self._alphabet[pair % size])
            numbers.append(distinct.setdefault(after, len(distinct)))
        return list(distinct), np.array(numbers, np.int64)[inverse]

    def scores(self, batch: _Batch) -> Array:
        return np.where([self._accepting(configs) for configs in batch[0]], 1.0, -1.0)[batch[1]]

    def along(self, symbols: Array) -> Iterator[Array]:
        configs = self.interpreter.start
        yield self.scores(self.start())
        remaining = iter(symbols)
        while piece := list(islice(remaining, 2**13)):
            tick()
            visited = [configs := self._step(configs, self._alphabet[symbol]) for symbol in piece]
            yield self.scores((visited, np.arange(len(visited))))

    def replay(self, string: String) -> float:
        return 1.0 if self.interpreter.accepts(string) else -1.0


class NetworkSubject:
    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        from hardwire.networks.runtime import Runtime

        self._runtime = Runtime(network)
        self._order = self._runtime.encode(alphabet)
        self.block = max(64, 2**18 // (len(network.units) + len(alphabet)))

    def start(self) -> Any:
        return self._runtime.start()

    def step(self, batch: Any, rows: Array, symbols: Array) -> Any:
        return self._runtime.step(batch, rows, self._order[symbols])

    def scores(self, batch: Any) -> Array:
        return self._runtime.logits(batch)

    def along(self, symbols: Array) -> Iterator[Array]:
        return (logits[0] for logits in self._runtime.along(self._order[symbols][None]))

    def replay(self, string: String) -> float:
        return float(self._runtime.replay(string))
