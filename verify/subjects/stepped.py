"""What the subjects that run on a `Runtime` share. A batch is a tuple of tensors."""

from collections.abc import Sequence

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.model import State
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.verify.subjects.interface import Subject


class SteppedSubject(Subject):
    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        self._runtime = Runtime(network)
        self._order, self.unrolls = self._runtime.encode(alphabet), self._runtime.unrolls

    def whole(self, symbols: Array) -> Array:
        return self._runtime.whole(self._order[symbols])

    def replay(self, string: String) -> Array:
        return self._runtime.replay(string)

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
