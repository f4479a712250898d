"""Someone's recurrent cell, as a subject. Prefixes share steps, but rounding is not measured."""

from collections.abc import Sequence

import torch

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.external.calling import twice
from hardwire.networks.model import State
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.verify.subjects.interface import Subject


class CellSubject(Subject):
    unrolls = True

    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        self._runtime, self._source = Runtime(network), network.source
        self._order = self._runtime.encode(alphabet)
        self.block = max(64, 2**16 // (len(network.units) + len(alphabet)))

    def whole(self, symbols: Array) -> Array:
        return self._runtime.whole(self._order[symbols])

    def replay(self, string: String) -> Array:
        return twice(lambda: torch.tensor(self._runtime.replay(string)), self._source).numpy()

    def along(self, symbols: Array, lengths: Array) -> Array:
        return self._runtime.prefixes(self._order[symbols], lengths)

    def start(self) -> State:
        return self._runtime.start()

    def step(self, batch: State, rows: Array, symbols: Array) -> State:
        return self._runtime.step(batch, rows, self._order[symbols])

    def scores(self, batch: State) -> Array:
        return self._runtime.scores(batch)

    def features(self, batch: State) -> Array:
        return self._runtime.features(batch)
