"""Runs a network's stored weights on the stock module: whole strings, or a step at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.recognizer import State

_BATCH_SYMBOLS = 2**20


class Runtime:
    """Symbols are indices into the network's alphabet, and logits come back as float64."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._module = network.to_torch()
        self._index = {symbol: index for index, symbol in enumerate(network.alphabet)}

    def encode(self, string: Sequence[str]) -> Array:
        return np.fromiter(map(self._index.__getitem__, string), np.int64, len(string))

    def start(self, batch: int = 1) -> State:
        return self._module._initial(batch)

    @torch.no_grad()
    def step(self, state: State, rows: Array, symbols: Array) -> State:
        """The states that `rows` of `state` reach, each by its one symbol."""
        chosen = tuple(part.index_select(1, torch.from_numpy(rows)) for part in state)
        return self._module._step(torch.from_numpy(symbols), chosen)

    @torch.no_grad()
    def logits(self, state: State) -> Array:
        return self._module._logits(state[0][-1]).double().numpy()

    @torch.no_grad()
    def along(self, symbols: Array) -> Iterator[Array]:
        """The logits (batch, some lengths) of all prefixes of (batch, length), the empty first."""
        yield self.logits(self.start(len(symbols)))[:, None]
        for outputs in self._module._unroll(torch.from_numpy(symbols)):
            yield self._module._logits(outputs).double().numpy()

    @torch.no_grad()
    def replay(self, string: String) -> Array:
        """One string's logit, from the very call that a user would make."""
        logits: torch.Tensor = self._module(torch.from_numpy(self.encode(string))[None])
        return logits[0].double().numpy()

    def accepts(self, strings: Sequence[String]) -> list[bool]:
        """Runs strings of like length together."""
        accepted = [False] * len(strings)
        waiting = sorted(range(len(strings)), key=lambda i: len(strings[i]))
        while waiting:
            longest = len(strings[waiting[-1]])
            batch = waiting[-max(1, _BATCH_SYMBOLS // (longest + self.network.hidden)) :]
            del waiting[-len(batch) :]
            symbols = np.zeros((len(batch), longest), np.int64)
            for row, i in enumerate(batch):
                symbols[row, : len(strings[i])] = self.encode(strings[i])
            logits = np.concatenate(list(self.along(symbols)), axis=1)
            for row, i in enumerate(batch):
                accepted[i] = bool(logits[row, len(strings[i])] > 0)
        return accepted
