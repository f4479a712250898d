"""A network as a subject, on its stock module. A batch is a tuple of tensors (some, batch, ...)."""

import hashlib
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import torch

from hardwire.networks.dtypes import Array
from hardwire.networks.model import State
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.rounding import Rounding, sharper
from hardwire.verify.subjects.stepped import SteppedSubject
from hardwire.verify.subjects.twins import Twins

_WITH_GRADIENTS = 2**9  # the longest string that is also run that way, which keeps every step


class NetworkSubject(SteppedSubject):
    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        super().__init__(network, alphabet)
        self._arguments = network, alphabet
        self.block = max(64, 2**18 // (len(network.units) + len(alphabet)))
        self._rounding = Rounding(network)
        self.rounding = self._rounding.readout
        # Tokens in a state keep all strings apart, and other stacks have no zeros below them.
        numeric = all(part.is_floating_point() for part in self._runtime.start())
        self.merges = numeric and (network.is_recurrent or not network.stack_width)

    def runs(self, symbols: Array) -> Array:
        ways = [self.whole(symbols)]
        if self._runtime.network.runtime == "torch" and symbols.shape[1] <= _WITH_GRADIENTS:
            ways.append(self._runtime.whole(self._order[symbols], gradients=True))
        return np.stack(ways)

    @cached_property
    def measured(self) -> Subject:
        return _Measured(*self._arguments) if self._rounding.is_measured else self

    def sharpened(self, symbols: Array, slack: Array) -> Array:
        return sharper([copy.whole(self._order[symbols]) for copy in self._copies], slack)

    def nudged(self, symbols: Array) -> list[Array]:
        return [twin.whole(self._order[symbols]) for twin in self._nudged]

    @cached_property
    def _nudged(self) -> list[Runtime]:
        """None in 16 bits, where a nudge would make another network of it."""
        return list(map(Runtime, self._rounding.twins if self._rounding.nudge < 2**-8 else []))

    @cached_property
    def _copies(self) -> list[Runtime]:
        return list(map(Runtime, self._rounding.copies()))

    def fingerprints(self, batch: State) -> list[Hashable]:
        rows = torch.cat([part.transpose(0, 1).flatten(1) for part in batch], 1).view(torch.uint8)
        # A stack comes last, and only zeros lie below it, however many of them are stored.
        return [hashlib.sha256(row.tobytes().rstrip(b"\0")).digest() for row in rows.numpy()]

    def take(self, batch: State, rows: Array) -> State:
        return self._runtime.take(batch, rows)

    def join(self, batches: Sequence[State]) -> State:
        return tuple(torch.cat(parts, 1) for parts in zip(*batches, strict=True))

    def width(self, batch: State) -> int:
        return sum(part[:, 0].numel() for part in batch)


class _Measured(NetworkSubject):
    """A batch is the network's state, followed by that of its twins."""

    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        super().__init__(network, alphabet)
        self._twins, self._parts = Twins(self._rounding), len(super().start())

    def unmeasured(self, batch: State) -> State:
        return batch[: self._parts]

    def start(self) -> State:
        return *super().start(), *self._twins.start()

    def step(self, batch: State, rows: Array, symbols: Array) -> State:
        twins = self._twins.step(batch[self._parts :], rows, self._order[symbols])
        return *super().step(self.unmeasured(batch), rows, symbols), *twins

    def scores(self, batch: State) -> Array:
        return super().scores(self.unmeasured(batch))

    def slack(self, batch: State) -> Array:
        return self._twins.scores(batch[self._parts :])[1]

    def fingerprints(self, batch: State) -> list[Hashable]:
        """A prefix stands for another only if it does so in the twins too."""
        parts = self.unmeasured(batch), *self._twins.deciding(batch[self._parts :])
        return list(zip(*map(super().fingerprints, parts), strict=True))
