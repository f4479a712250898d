"""The rule for trained networks: from each anchor, every continuation returns to an anchor.

An *anchor* is a position of the machine and a set of network states. From the start, and from each
anchor, a tree has a branch for every symbol. The claim is that every string that matters leads to
some fork of a tree, whose region holds the network's state, and whose root's `first` and
depth add up to no more than the string's length. A branch that lands in an anchor hands its strings
to the root of that anchor's tree. The answer is checked at every fork. A branch that is *cut* hands
each string to one of several pieces of its region, and reads no symbol.
"""

from typing import NamedTuple

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import NoRule
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import (
    CUT,
    FORK,
    MOST_PIECES,
    STOP,
    UNBOUNDED,
    Anchor,
    Anchors,
    Rejected,
    require,
)
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.ellipsoids import Dynamics, Regions, anchored, piece, within
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.setting import Setting

_BATCH = 2**18  # entries of the factors that are stepped at once


class Pair:
    """The machine and the network, in step. Positions are numbered as they are met."""

    def __init__(self, setting: Setting) -> None:
        self.question, self.network = setting.question, setting.network
        try:
            self.dynamics = Dynamics(self.network.graph(), setting.arithmetic)
        except NoRule as error:
            raise Rejected(str(error)) from None
        self.alphabet = setting.machine.alphabet
        tokens = dict(zip(self.network.alphabet, self.network.tokens, strict=True))
        self.tokens = np.array([tokens[symbol] for symbol in self.alphabet])
        self.rows = max(4, _BATCH // max(self.dynamics.width, 22) ** 2)
        self._positions, self._numbers = [self.question.start], {self.question.start: 0}
        self._after: dict[tuple[int, int], int] = {}
        self.matters = [self.question.matters(self.question.start)]
        self.demands = [self.question.demanded(self.question.start)]
        self.origins = [(0, 0)]  # the position and the symbol by which each was first met

    def after(self, number: int, symbol: int) -> int:
        if (number, symbol) not in self._after:
            position = self.question.step(self._positions[number], self.alphabet[symbol])
            if position not in self._numbers:
                self._numbers[position] = len(self._positions)
                self._positions.append(position)
                self.matters.append(self.question.matters(position))
                self.demands.append(self.question.demanded(position))
                self.origins.append((number, symbol))
            self._after[number, symbol] = self._numbers[position]
        return self._after[number, symbol]

    def is_right(self, regions: Regions, positions: Array) -> Array:
        logits = self.dynamics.logits(regions, self.network.decision.rival in ("best", "softmax"))
        return are_right(self.network, logits, np.array([self.demands[p] for p in positions]))


class _Branches(NamedTuple):
    numbers: Array  # in the proof's list
    positions: Array
    lengths: Array  # no shorter string is handed here
    early: Array  # and no longer one: it is in the start's tree

    def at(self, rows: Array) -> "_Branches":
        return _Branches(*(part[rows] for part in self))


class AnchorChecker(Checker[Anchors]):
    def __init__(self, proof: Anchors, setting: Setting) -> None:
        super().__init__(proof, setting)
        self.pair, anchors = Pair(setting), proof.anchors
        self.symbols, roots = len(self.pair.alphabet), 1 + len(anchors)
        self.ends = np.array(proof.branches, np.int64)
        forks, cuts, lands = self.ends == FORK, self.ends == CUT, self.ends >= 0
        require(len(proof.cuts) == cuts.sum(), "a cut has no pieces")
        for at, count in proof.cuts:
            valid = 0 <= at < self.pair.dynamics.width and 2 <= count <= MOST_PIECES
            require(valid, "a cut is ill formed")
        self.coordinates, self.counts = np.zeros(len(cuts), np.int64), self.symbols * forks
        self.coordinates[cuts], self.counts[cuts] = np.reshape(proof.cuts, (-1, 2)).T
        require(len(forks) == roots + self.counts.sum(), "a tree is not complete")
        require(len(proof.shares) == lands.sum(), "a branch that lands has no shares")
        require(((self.ends >= CUT) & (self.ends < len(anchors))).all(), "an anchor is missing")
        require(not lands[:roots].any(), "a tree lands before it has read a symbol")
        require(not cuts[:roots].any(), "a tree is cut before it has read a symbol")
        self.shares = np.ones((len(forks), 3))
        self.shares[lands] = np.reshape(proof.shares, (-1, 3))
        require((self.shares >= 1).all(), "a share is not positive")
        self.children = roots + self.counts.cumsum() - self.counts  # of each branch, the first

        numbers = [0]
        for before, symbol in proof.positions:
            tick()
            require(
                0 <= before < len(numbers) and 0 <= symbol < self.symbols, "a position is missing"
            )
            numbers.append(self.pair.after(numbers[before], symbol))
        require(all(0 <= a.position < len(numbers) for a in anchors), "a position is missing")
        self.positions = np.array([numbers[a.position] for a in anchors], np.int64)
        self.firsts = np.array([a.first for a in anchors], np.int64)
        self.anchors = regions_of(anchors, self.pair.dynamics.width)

    def check(self) -> None:
        zero, dynamics = np.zeros(1, np.int64), self.pair.dynamics
        anchors = np.arange(len(self.firsts))
        roots = _Branches(1 + anchors, self.positions, self.firsts, anchors < 0)
        try:
            if self._needed(start := _Branches(zero, zero, zero, zero == 0)).all():
                self._follow(start, dynamics.start())
            for rows in _batches(anchors[self._needed(roots)], self.pair.rows):
                self._follow(roots.at(rows), self.anchors.at(rows))
        except MayOverflow:
            raise Rejected(f"a sum may overflow {self.arithmetic.name}") from None
        except NoRule as error:
            raise Rejected(str(error)) from None

    def _needed(self, branches: _Branches) -> Array:
        """Whether anything is asked of each one's strings, or of those that begin with them."""
        needed = np.array([self.pair.matters[p] for p in branches.positions], bool)
        if self.proof.max_length is not None:
            needed &= branches.lengths <= self.proof.max_length
        require((self.ends[branches.numbers[needed]] != STOP).all(), "a tree stops short")
        return needed

    def _follow(self, branches: _Branches, regions: Regions) -> None:
        """Depth first, a batch at a time. Each branch has one parent, so this ends."""
        pending = self._judge(branches, regions)
        while pending:
            tick("checking the proof")
            branches, regions, edges = pending.pop()
            rows, ranks = edges.T  # a rank is the number of a symbol, or of a piece
            parents, positions, lengths, early = branches.at(rows)
            if not (cut := self.ends[parents[0]] == CUT):
                positions = np.array([*map(self.pair.after, positions.tolist(), ranks.tolist())])
                lengths = lengths + 1
            branches = _Branches(self.children[parents] + ranks, positions, lengths, early)
            if (needed := self._needed(branches)).any():
                regions, parents, ranks = regions.at(rows[needed]), parents[needed], ranks[needed]
                if cut:
                    regions = piece(regions, self.coordinates[parents], self.counts[parents], ranks)
                else:
                    regions = self.pair.dynamics.step(regions, self.pair.tokens[ranks])
                pending += self._judge(branches.at(needed), regions)

    def _judge(
        self, branches: _Branches, regions: Regions
    ) -> list[tuple[_Branches, Regions, Array]]:
        """Checks these branches, and gives the edges that leave them, in batches of one kind."""
        numbers, positions, lengths, early = branches
        forks, cuts = self.ends[numbers] == FORK, self.ends[numbers] == CUT
        if (lands := ~(forks | cuts)).any():
            targets, shares = self.ends[numbers[lands]], self.shares[numbers[lands]]
            same = self.positions[targets] == positions[lands]
            require(same.all(), "a branch lands in an anchor for another state of the machine")
            require((self.firsts[targets] <= lengths[lands]).all(), "the lengths do not add up")
            inside = within(regions.at(lands), self.anchors.at(targets), shares)
            require(inside.all(), "the network may leave an anchor")
        if (asked := forks & ~(early & (lengths < self.proof.min_length))).any():
            right = self.pair.is_right(regions.at(asked), positions[asked])
            require(right.all(), "the output may be wrong on a branch")
        exists = np.arange(max(self.symbols, MOST_PIECES)) < self.counts[numbers, None]
        return [
            (branches, regions, batch)
            for kind in (forks, cuts)
            for batch in _batches(np.argwhere(exists & kind[:, None]), self.pair.rows)
        ]


def _batches(items: Array, size: int) -> list[Array]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def regions_of(anchors: list[Anchor], n: int) -> Regions:
    """The set of network states, with n coordinates, that each anchor stands for."""
    for anchor in anchors:
        sizes = len(anchor.centre), len(anchor.factor)
        require(sizes == (n, n * (n + 1) // 2), "an anchor has the wrong size")
        require(all(0 <= at < n and lo <= hi for at, lo, hi in anchor.boxes), "a box is ill formed")
    centre, lo, hi = np.zeros((3, len(anchors), n))
    factor, boxed = np.zeros((len(anchors), n, n)), np.zeros(centre.shape, bool)
    triangle = np.tril_indices(n)
    for k, anchor in enumerate(anchors):
        centre[k], factor[k][triangle] = anchor.centre, anchor.factor
        for at, low, high in anchor.boxes:
            boxed[k, at], lo[k, at], hi[k, at] = True, low, high
    require(np.isfinite(centre).all() and np.isfinite(factor).all(), "an anchor is not finite")
    require((lo < UNBOUNDED).all() and (hi > -UNBOUNDED).all(), "a box is ill formed")
    box = Box(np.where(lo <= -UNBOUNDED, -np.inf, lo), np.where(hi >= UNBOUNDED, np.inf, hi))
    return anchored(centre, factor, box, boxed)
