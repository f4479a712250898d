"""Grows every tree until its branches land, and replaces the anchors whose trees fail."""

import heapq
import math
from collections import defaultdict
from itertools import count

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.ellipsoids import Regions, piece
from hardwire.verify.checker.domains.forms import norms
from hardwire.verify.prover.anchors import shapes
from hardwire.verify.prover.anchors.chains import Chains
from hardwire.verify.prover.anchors.cover import Cover, Patch, Shares, packed, sizes, unpacked
from hardwire.verify.prover.anchors.samples import Samples
from hardwire.verify.prover.anchors.trees import Branch, Forest, Tree
from hardwire.verify.prover.anchors.trials import Trials

_MOST_FORKS, _PATIENCE = 600, 1.4  # in the tree of one anchor
_MOST_TRIES = 3
_ASTRAY = 0.85  # a centre this far out in every anchor is not about to land
_NARROW, _ROOM = 0.3, 0.7  # of the nearest anchor's size: a branch that gets its own, and that
_DEEP = 48
_CEILING = 0.6  # of the size of one that failed
_ERRORS_FIRST = 4  # the weight of its errors in choosing a branch, so that a tree fails early
_PIECES = 3
_SLOW = 0.5  # a branch is slow if it keeps more of its width than symbols^-_SLOW
_LONG, _CLEAN = 0.25, 2.5  # a cut needs an image this much of its target, and of its errors

_Visit = tuple[Tree, Branch]


class Growth:
    def __init__(self, samples: Samples, chained: set[int]) -> None:
        """The positions that are `chained` get new anchors for each length."""
        self.samples, self.pair = samples, samples.pair
        self.limit = samples.max_length  # no longer string is followed
        self.cover, self.forest = Cover(), Forest()
        self.trials = Trials(samples, self.cover, chained)
        self.chains = Chains(self.forest, self.pair.dynamics, chained)
        self._surveyed = False  # and no anchor has failed since
        self._numbers = count()
        self._forks: list[tuple[float, int, Tree, Branch, Array]] = []  # the worst first
        self._waiting: list[tuple[float, int, Tree]] = []  # the earliest first
        self._begun: set[Tree] = set()
        self._failed: list[Tree] = []
        self._lapsed: dict[int, list[Patch]] = defaultdict(list)  # made for a branch, and failed

    @property
    def anchors(self) -> int:
        return len(self.cover) + len(self.chains.links)

    def advance(self) -> bool:
        """Does about one batch of work, and gives whether there was any to do."""
        tick(f"looking for anchors: {self.anchors:,}")
        if self.chains.ended:
            return False
        if self.trials.untried:
            self.trials.probe()
        elif len(self._forks) * len(self.pair.alphabet) >= self.pair.rows:
            self._fork()
        elif self._failed:
            self._replace()
        elif self._waiting or self._forks:
            self._begin()
            self._fork()
        elif not self._surveyed:
            self._begun.clear()
            for tree in self.forest.survey():
                self._queue(tree)
            self._surveyed = not self._waiting
        elif self.chains.parked:
            for tree in self.chains.extend():
                self._queue(tree)
        else:
            return False
        return True

    def _queue(self, tree: Tree) -> None:
        depths = (branch.depth for branch in tree.open if branch not in self.chains.parked)
        if tree not in self._begun and any(tree.first + depth <= self.limit for depth in depths):
            self._begun.add(tree)
            heapq.heappush(self._waiting, (tree.first, next(self._numbers), tree))

    def _begin(self) -> None:
        """Regions are not kept, so the way to each open branch is stepped again."""
        wanted = min(len(self._waiting), max(1, self.pair.rows // 8))
        if trees := [heapq.heappop(self._waiting)[2] for _ in range(wanted)]:
            for tree in trees:
                tree.mark(self.limit)
            start = self.pair.dynamics.start
            rows = [tree.patch.region if tree.patch else packed(start())[0] for tree in trees]
            self._visit([(tree, tree.root) for tree in trees], unpacked(rows))

    def _fork(self) -> None:
        visits: list[_Visit] = []
        rows = []
        while self._forks and len(visits) < self.pair.rows:
            *_, tree, branch, row = heapq.heappop(self._forks)
            for child in branch.children or ():
                if child.due and tree.failure is None and tree.first + child.depth <= self.limit:
                    visits.append((tree, child))
                    rows.append(row)
                child.due = False
        if visits:
            symbols = np.array([branch.symbol for _, branch in visits])
            self._visit(visits, self.trials.step(unpacked(rows), symbols))

    def _visit(self, visits: list[_Visit], regions: Regions) -> None:
        """Lands what it can, and forks the rest."""
        positions = np.array([branch.position for _, branch in visits])
        new = np.array([branch.children is None for _, branch in visits])
        right, (images, errors) = ~new, sizes(regions, self.pair.dynamics).T
        if new.any():
            right[new] = self.trials.is_right(regions.at(new), positions[new])
        may_land = np.flatnonzero(right & new & [branch.depth > 0 for _, branch in visits])
        rows, chained = packed(regions), np.isin(positions[may_land], self.chains.positions)
        for k in may_land[chained]:
            self.chains.parked[visits[k][1]] = visits[k][0], rows[k].copy()
        targets = self._land(visits, regions, may_land[~chained], images + errors)
        long = np.flatnonzero((images > _LONG * targets) & (images > _CLEAN * errors))
        needles, coordinates = shapes.needles(regions.at(long), self.pair.dynamics)
        cuttable = dict(zip(long[needles].tolist(), coordinates[needles].tolist(), strict=True))
        pieces, cuts = [], []
        for k, (tree, branch) in enumerate(visits):
            if branch.target or branch in self.chains.parked or tree.failure is not None:
                continue
            if not right[k]:
                self.trials.failures.append(tree.word + branch.word)
            if patch := tree.patch:
                good = right[k] and errors[k] <= self.trials.allowed(patch)
                good = good and tree.forks < _MOST_FORKS * patch.patience
                danger = (images[k] + _ERRORS_FIRST * errors[k]) / patch.size
            else:
                good, danger = right[k] or branch.depth < self.samples.min_length, -branch.depth
            if not good:
                self._fail(tree, branch)
                continue
            if branch.children is None:
                branch.width = images[k]
                # Pieces overhang. Cutting the anchors that are made for them would creep outwards.
                if patch and len(patch.members) and k in cuttable and self._is_slow(branch):
                    tree.cut(branch, cuttable[k], _PIECES)
                else:
                    tree.fork(branch, self.pair)
            if branch.cut:
                for child in filter(lambda child: child.due, branch.children or ()):
                    child.due = False
                    pieces.append((tree, child))
                    cuts.append((k, *branch.cut, child.symbol))
            else:
                entry = -danger, next(self._numbers), tree, branch, rows[k].copy()
                heapq.heappush(self._forks, entry)
        if pieces:
            at, *how = np.array(cuts).T
            self._visit(pieces, piece(regions.at(at), *how))

    def _is_slow(self, branch: Branch) -> bool:
        """Whether it narrows so slowly that cutting it costs less than following every symbol."""
        before = branch.parent.width if branch.parent else math.inf
        return bool(branch.width > before * len(self.pair.alphabet) ** -_SLOW)

    def _land(self, visits: list[_Visit], regions: Regions, rows: Array, widths: Array) -> Array:
        """A branch that is narrow and near no anchor, or very deep, gets an anchor of its own.

        For each that does not land, gives the size of the anchors near it.
        """
        targets = np.full(len(visits), np.inf)
        while len(rows):
            positions = np.array([visits[k][1].position for k in rows])
            found = self.cover.land(regions.at(rows), positions, widths[rows])
            again, served = [], set()
            for k, (patch, shares, distance) in zip(rows.tolist(), found, strict=True):
                tree, branch = visits[k]
                if patch and shares:
                    self._arrive(tree, branch, patch, shares)
                    continue
                like = patch or tree.patch
                size = (like.size if like else 0.1) * 0.5**branch.tries
                if distance > _ASTRAY or branch.depth >= _DEEP:
                    size = min(size, self._ceiling(branch.position, regions.centre[k]))
                targets[k] = size
                astray = distance > _ASTRAY and widths[k] < _NARROW * size
                if not (astray or branch.depth >= _DEEP) or tree.failure is not None:
                    continue
                if branch.tries > _MOST_TRIES:
                    self._fail(tree, branch)
                elif branch.position in served:  # it may fit in the anchor that was just made
                    again.append(k)
                else:
                    served.add(branch.position)
                    region = regions.at(slice(k, k + 1))
                    patch = shapes.around(self.samples, region, branch.position, like, _ROOM * size)
                    patch.word = tree.word + branch.word
                    patch.patience = 4
                    self.cover.add(patch)
                    self._arrive(tree, branch, patch, (1, 40, 40))
            rows = np.array(again, np.int64)
        return targets

    def _ceiling(self, position: int, centre: Array) -> float:
        """An anchor that is made for a branch must be smaller than those that failed there."""
        near = (p for p in self._lapsed[position] if norms(p.inverse @ (centre - p.centre)) < 1)
        return _CEILING * min((patch.size for patch in near), default=math.inf)

    def _arrive(self, tree: Tree, branch: Branch, patch: Patch, shares: Shares) -> None:
        self._queue(self.forest.land(tree, branch, patch, shares))

    def _fail(self, tree: Tree, branch: Branch) -> None:
        if tree.patch:
            tree.failure = branch.word
            if tree.forks >= _MOST_FORKS * tree.patch.patience:
                tree.patch.patience *= _PATIENCE
            self._failed.append(tree)
        else:
            self.trials.stuck.append(branch.word)

    def _replace(self) -> None:
        patches = {tree.patch: tree.failure or () for tree in self._failed if tree.patch}
        self._failed.clear()
        self._surveyed = False
        if failed := self.chains.links.intersection(patches):
            patches = {patch: word for patch, word in patches.items() if patch not in failed}
            self.chains.fail(failed)
        self.forest.fell(set(patches))
        for patch, word in patches.items():
            self.cover.remove(patch)
            if not len(patch.members):
                self._lapsed[patch.position].append(patch)
            self.trials.split(patch, word)
