"""Blocks of strings of one length, stepped through the machine and the subject together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.inquiry import Inquiry, mistakes
from hardwire.verify.subjects import Positions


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
    states: Any
    trail: Trail | None

    @staticmethod
    def empty_string(inquiry: Inquiry) -> "Block":
        return Block(inquiry, 0, inquiry.key.start(), inquiry.subject.start(), None)

    def __len__(self) -> int:
        return len(self.positions[1])

    def step(self, rows: Array, symbols: Array) -> "Block":
        tick()
        positions = self.inquiry.key.step(self.positions, rows, symbols)
        states = self.inquiry.subject.step(self.states, rows, symbols)
        return Block(
            self.inquiry, self.length + 1, positions, states, Trail(rows, symbols, self.trail)
        )

    def string(self, row: int) -> String:
        symbols, trail = [], self.trail
        while trail:
            symbols.append(trail.symbols[row])
            row, trail = trail.rows[row], trail.parent
        return self.inquiry.spell(np.array(symbols[::-1], np.int64))

    def judge(self) -> tuple[Array, Array]:
        """Submits its mistakes until there are enough. Gives the expected and the real scores."""
        inquiry = self.inquiry
        expected, scores = inquiry.key.scores(self.positions), inquiry.subject.scores(self.states)
        if self.length >= inquiry.min_length:
            for row in np.flatnonzero(np.isnan(expected).any(1))[:1].tolist():
                inquiry.doubt(self.string(row), "the legal next symbols are undecided")
            for row in np.flatnonzero(mistakes(expected, scores)).tolist():
                if inquiry.submit(self.string(row)) and inquiry.satisfied:
                    break
        return expected, scores
