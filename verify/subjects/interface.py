"""Machines, networks and functions behind one interface: batches of strings that grow."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array


class Subject(ABC):
    """Symbols are indices into the alphabet of the problem. A score above 0 says yes.

    A black box need only define `whole` and `replay`. A batch is then the strings themselves, and
    since nothing is known of its rounding, enumeration also runs each of them alone.
    """

    block: int  # how many strings to step at once
    unrolls = False  # whether all the prefixes of a string cost no more than the string
    exact = False  # whether a string's scores are the same however it is run
    merges = False  # whether it defines `fingerprints`, `take` and `join`
    rounding = 0.0  # about how far the last sum's rounding alone can move a score

    @abstractmethod
    def whole(self, symbols: Array) -> Array:
        """The scores (batch, scores) of strings (batch, length), from one call on all of them."""

    @abstractmethod
    def replay(self, string: String) -> Array:
        """One string's scores, from a run of its own that shares nothing with a batch."""

    def runs(self, symbols: Array) -> Array:
        """(ways, batch, scores): `whole`, and any other way in which people make that call."""
        return self.whole(symbols)[None]

    def along(self, symbols: Array, lengths: Array) -> Array:
        """For strings (batch, length), the scores (batch, lengths, scores) of some prefixes."""
        return np.stack([self.whole(symbols[:, :n]) for n in lengths.tolist()], 1)

    def start(self) -> Any:
        """A batch that holds the empty string."""
        return np.zeros((1, 0), np.int64)

    def step(self, batch: Any, rows: Array, symbols: Array) -> Any:
        """The batch that `rows` of `batch` become, each by its one symbol."""
        return np.column_stack([batch[rows], symbols])

    def scores(self, batch: Any) -> Array:
        """(strings, scores)."""
        return self.whole(batch)

    def features(self, batch: Any) -> Array:
        """(strings, some): whatever can be seen of the state, to tell strings apart by."""
        return np.zeros((len(batch), 0))

    @property
    def measured(self) -> "Subject":
        """The same subject, with batches that carry whatever `slack` needs."""
        return self

    def unmeasured(self, batch: Any) -> Any:
        """A batch of `measured`, as one of the subject that it came from."""
        return batch

    def slack(self, batch: Any) -> Array | float:
        """(strings): how far another way of running each string might move its scores."""
        return -np.inf if self.exact else np.inf

    def sharpened(self, symbols: Array, slack: Array) -> Array:
        """A costlier and smaller slack for some strings (batch, length), whose own is finite."""
        return slack

    def nudged(self, symbols: Array) -> list[Array]:
        """The scores that its twins give some strings (batch, length), if it has twins."""
        return []

    def fingerprints(self, batch: Any) -> list[Hashable]:
        """Strings with one fingerprint get the same scores after every ending."""
        raise NotImplementedError

    def take(self, batch: Any, rows: Array) -> Any:
        raise NotImplementedError

    def join(self, batches: Sequence[Any]) -> Any:
        raise NotImplementedError

    def width(self, batch: Any) -> int:
        """The values that a batch holds for each string."""
        return 1
