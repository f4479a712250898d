"""Blocks of strings of one length, stepped through the machine and the subject together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Inquiry, margins, mistakes
from hardwire.verify.subjects.interface import Positions

CLOSE_CALLS = 16


@dataclass(frozen=True)
class Trail:
    """String i is string `rows[i]` of `parent`, then `symbols[i]`. It holds no states."""

    rows: Array
    symbols: Array
    parent: "Trail | None"


@dataclass(frozen=True)
class Block:
    inquiry: Inquiry
    length: int
    positions: Positions
    states: Any  # None where only the machine is stepped
    trail: Trail | None

    @staticmethod
    def empty_string(inquiry: Inquiry, subject: bool = True) -> "Block":
        states = inquiry.subject.start() if subject else None
        return Block(inquiry, 0, inquiry.key.start(), states, None)

    @staticmethod
    def of(inquiry: Inquiry, strings: Array, subject: bool = True) -> "Block":
        """For different strings (count, length). Neighbours share their common prefix's steps."""
        block, parents = Block.empty_string(inquiry, subject), np.zeros(len(strings), np.int64)
        for column in strings.T:
            new = np.diff(parents * len(inquiry.alphabet) + column, prepend=-1) != 0
            block, parents = block.step(parents[new], column[new]), np.cumsum(new) - 1
        return block

    def __len__(self) -> int:
        return len(self.positions[1])

    def step(self, rows: Array, symbols: Array) -> "Block":
        tick()
        inquiry = self.inquiry
        positions = inquiry.key.step(self.positions, rows, symbols)
        states = None if self.states is None else inquiry.subject.step(self.states, rows, symbols)
        return Block(inquiry, self.length + 1, positions, states, Trail(rows, symbols, self.trail))

    def children(self, size: int) -> Iterator["Block"]:
        """In order, `size` at a time. A prefix after which nothing is asked is not extended."""
        parents, symbols = self.inquiry.key.mattering(self.positions), len(self.inquiry.alphabet)
        for begin in range(0, count := len(parents) * symbols, size):
            rows, chosen = np.divmod(np.arange(begin, min(begin + size, count)), symbols)
            yield self.step(parents[rows], chosen)

    def descendants(self, last: int, size: int) -> Iterator["Block"]:
        """Itself, and then depth first to that length, or to where `Inquiry.sought` ends."""
        path: list[Iterator[Block]] = [iter([self])]
        while path:
            wanted = self.length + len(path) - 1 <= min(last, self.inquiry.sought)
            if wanted and (block := next(path[-1], None)) is not None:
                yield block
                path.append(block.children(size))
            else:
                path.pop()

    def strings(self, rows: Array) -> Array:
        """(rows, length)."""
        strings, trail = np.empty((len(rows), self.length), np.int64), self.trail
        for column in strings.T[::-1]:
            assert trail
            column[:], rows, trail = trail.symbols[rows], trail.rows[rows], trail.parent
        return strings

    def string(self, row: int) -> String:
        return self.inquiry.spell(self.strings(np.array([row]))[0])

    def judge(self, alone: int = 0) -> Array:
        """Submits its mistakes, and gives each string's margin."""
        inquiry = self.inquiry
        expected, scores = inquiry.key.scores(self.positions), inquiry.subject.scores(self.states)
        if self.length < inquiry.min_length:
            return margins(expected, scores)
        return judge(inquiry, expected, scores, self.string, alone)

    def walk(self, first: int, last: int, size: int) -> None:
        """Judges every extension whose length is from `first` to `last`."""
        for block in self.descendants(last, size):
            tick(f"enumerating to length {last:,}")
            if block.length >= first:
                block.judge(CLOSE_CALLS)


def judge(
    inquiry: Inquiry, expected: Array, scores: Array, string: Callable[[int], String], alone: int
) -> Array:
    """Submits the mistakes in a batch (strings, scores) until there are enough; gives the margins.

    torch may add in another order for one string, so up to `alone` close calls are run alone,
    and with them every string that a heavy hidden sum leaves open.
    """
    for row in np.flatnonzero(np.isnan(expected).any(1))[:1].tolist():
        inquiry.doubt(string(row), "the legal next symbols are undecided")
    for row in np.flatnonzero(mistakes(expected, scores)).tolist():
        if inquiry.submit(string(row)) and inquiry.satisfied:
            break
    margin = margins(expected, scores)
    unsure = np.flatnonzero((margin >= 0) & (margin < inquiry.hidden_rounding))
    for row in unsure.tolist() if alone else ():
        tick("running strings alone")
        if inquiry.submit(string(row), seen_wrong=False) and inquiry.satisfied:
            break
    close = np.flatnonzero((margin >= inquiry.hidden_rounding) & (margin < inquiry.rounding))
    for row in close[np.argsort(margin[close], kind="stable")[:alone]].tolist():
        inquiry.submit(string(row), seen_wrong=False)
    return margin
