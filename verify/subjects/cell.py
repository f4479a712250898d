"""Someone's recurrent cell, as a subject. Prefixes share steps, but rounding is not measured."""

from collections.abc import Sequence

import torch

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.external.calling import twice
from hardwire.networks.network import Network
from hardwire.verify.subjects.stepped import SteppedSubject


class CellSubject(SteppedSubject):
    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        super().__init__(network, alphabet)
        self._source, self.unrolls = network.source, True
        self.block = max(64, 2**16 // (len(network.units) + len(alphabet)))

    def replay(self, string: String) -> Array:
        return twice(lambda: torch.tensor(self._runtime.replay(string)), self._source).numpy()
