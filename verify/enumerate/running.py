"""The runtime of the command `run`."""

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.verify.enumerate.screening import Screen

_FEWEST = 128  # strings at once; fewer, such as a counterexample, run on the stock module alone


class BulkRuntime(Runtime):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._screen = Screen(network, network.alphabet, super().prefixes)

    def prefixes(self, symbols: Array, lengths: Array) -> Array:
        along = self._screen.along if len(symbols) >= _FEWEST else super().prefixes
        return along(symbols, lengths)
