"""Blocks of strings of one length, stepped through the machine and the subject together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.enumerate.judging import judge, sharpen
from hardwire.verify.findings import Findings, margins
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import Positions


@dataclass(frozen=True)
class Trail:
    """String i is string `rows[i]` of `parent`, then `symbols[i]`. It holds no states."""

    rows: Array
    symbols: Array
    parent: "Trail | None"


@dataclass(frozen=True)
class Block:
    findings: Findings
    subject: Subject  # the problem's, or its `measured` form
    length: int
    positions: Positions
    states: Any  # None where only the machine is stepped
    trail: Trail | None

    @staticmethod
    def empty_string(findings: Findings, subject: Subject | None) -> "Block":
        """Without a subject, only the machine is stepped."""
        key, states = findings.problem.key, subject.start() if subject else None
        return Block(findings, subject or key, 0, key.start(), states, None)

    @staticmethod
    def of(findings: Findings, subject: Subject | None, strings: Array) -> "Block":
        """For different strings (count, length). Neighbours share their common prefix's steps."""
        block, parents = Block.empty_string(findings, subject), np.zeros(len(strings), np.int64)
        for column in strings.T:
            new = np.diff(parents * len(findings.problem.alphabet) + column, prepend=-1) != 0
            block, parents = block.step(parents[new], column[new]), np.cumsum(new) - 1
        return block

    def __len__(self) -> int:
        return len(self.positions[1])

    def step(self, rows: Array, symbols: Array) -> "Block":
        tick()
        positions = self.findings.problem.key.step(self.positions, rows, symbols)
        states = None if self.states is None else self.subject.step(self.states, rows, symbols)
        trail = Trail(rows, symbols, self.trail)
        return Block(self.findings, self.subject, self.length + 1, positions, states, trail)

    def pared(self) -> "Block":
        """Without the measure of rounding, if it is past a crowded length and of no more use."""
        if self.length < self.findings.replays.crowded or self.states is None:
            return self
        states = self.subject.unmeasured(self.states)
        return replace(self, subject=self.findings.problem.subject, states=states)

    def children(self, size: int) -> Iterator["Block"]:
        """In order, `size` at a time. A prefix after which nothing is asked is not extended."""
        parents = self.findings.problem.key.mattering(self.positions)
        symbols = len(self.findings.problem.alphabet)
        for begin in range(0, count := len(parents) * symbols, size):
            rows, chosen = np.divmod(np.arange(begin, min(begin + size, count)), symbols)
            yield self.step(parents[rows], chosen)

    def descendants(self, last: int, size: int) -> Iterator["Block"]:
        """Itself, and then depth first to that length, or to where `Findings.sought` ends."""
        path: list[Iterator[Block]] = [iter([self])]
        while path:
            wanted = self.length + len(path) - 1 <= min(last, self.findings.sought)
            if wanted and (block := next(path[-1], None)) is not None:
                yield block
                path.append(block.pared().children(size))
            else:
                path.pop()

    def strings(self, rows: Array) -> Array:
        """(rows, length)."""
        strings, trail = np.empty((len(rows), self.length), np.int64), self.trail
        for column in strings.T[::-1] if len(rows) else ():
            assert trail
            column[:], rows, trail = trail.symbols[rows], trail.rows[rows], trail.parent
        return strings

    def judge(self, doubts: bool = True) -> Array:
        """Submits its mistakes, replays its `doubts`, and gives each string's margin."""
        findings = self.findings
        expected = findings.problem.key.scores(self.positions)
        scores = self.subject.scores(self.states)
        if self.length < findings.problem.min_length:
            return margins(expected, scores)
        slack = np.full(len(self), -np.inf)
        if doubts and findings.replays.covered < self.length < findings.replays.crowded:
            slack = self._slack(margins(expected, scores))
        return judge(findings, self.strings, expected, scores, slack)

    def has_doubts(self) -> bool:
        """Whether it takes a replay or a proof to settle some string that is asked about."""
        problem = self.findings.problem
        if not problem.min_length <= self.length < self.findings.replays.crowded:
            return False
        margin = margins(problem.key.scores(self.positions), self.subject.scores(self.states))
        return bool((~(margin > self._slack(margin)) & (margin < np.inf)).any())

    def _slack(self, margin: Array) -> Array:
        slack = np.broadcast_to(self.subject.slack(self.states), len(self))
        return sharpen(
            margin, slack, lambda rows: self.subject.sharpened(self.strings(rows), slack[rows])
        )

    def walk(self, first: int, last: int, size: int) -> None:
        """Judges every extension whose length is from `first` to `last`."""
        for block in self.descendants(last, size):
            tick(f"enumerating to length {last:,}")
            if block.length >= first:
                block.judge()
