"""Grows every tree until its branches land, and replaces the anchors whose trees fail."""

import heapq
from itertools import count

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.ellipsoids import Regions
from hardwire.verify.prover.anchors import shapes
from hardwire.verify.prover.anchors.cover import Cover, Patch, Shares, packed, sizes, unpacked
from hardwire.verify.prover.anchors.samples import Samples
from hardwire.verify.prover.anchors.trees import Branch, Forest, Tree
from hardwire.verify.prover.anchors.trials import Trials

_MOST_FORKS, _PATIENCE = 600, 1.4  # in the tree of one anchor
_MOST_TRIES = 3
_ASTRAY = 0.85  # a centre this far out in every anchor is not about to land
_NARROW, _ROOM = 0.3, 0.7  # of the nearest anchor's size: a branch that gets its own, and that
_DEEP = 48

_Visit = tuple[Tree, Branch]


class Growth:
    def __init__(self, samples: Samples) -> None:
        self.samples, self.pair = samples, samples.pair
        self.limit = samples.max_length  # no longer string is followed
        self.cover, self.forest = Cover(), Forest()
        self.trials = Trials(samples, self.cover)
        self._numbers = count()
        self._forks: list[tuple[float, int, Tree, Branch, Array]] = []  # the widest first
        self._waiting: list[tuple[float, int, Tree]] = []  # the earliest first
        self._begun: set[Tree] = set()
        self._failed: list[Tree] = []

    def advance(self) -> bool:
        """Does about one batch of work, and gives whether there was any to do."""
        tick(f"looking for anchors: {len(self.cover):,}")
        if self.trials.untried:
            self.trials.probe()
        elif len(self._forks) * len(self.pair.alphabet) >= self.pair.rows:
            self._fork()
        elif self._failed:
            self._replace()
        elif self._waiting or self._forks:
            self._begin()
            self._fork()
        else:
            self._begun.clear()
            for tree in self.forest.survey():
                self._queue(tree)
            return bool(self._waiting)
        return True

    def _queue(self, tree: Tree) -> None:
        if tree not in self._begun and any(tree.first + b.depth <= self.limit for b in tree.open):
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
        self._land(visits, regions, may_land, images + errors)
        rows = packed(regions)
        for k, (tree, branch) in enumerate(visits):
            if branch.target or tree.failure is not None:
                continue
            if not right[k]:
                self.trials.failures.append(tree.word + branch.word)
            if patch := tree.patch:
                good = right[k] and errors[k] <= self.trials.allowed(patch)
                good, width = (
                    good and tree.forks < _MOST_FORKS * patch.patience,
                    (images[k] + errors[k]) / patch.size,
                )
            else:
                good, width = right[k] or branch.depth < self.samples.min_length, -branch.depth
            if not good:
                self._fail(tree, branch)
                continue
            if branch.children is None:
                tree.fork(branch, self.pair)
            heapq.heappush(self._forks, (-width, next(self._numbers), tree, branch, rows[k].copy()))

    def _land(self, visits: list[_Visit], regions: Regions, rows: Array, widths: Array) -> None:
        """A branch that is narrow and near no anchor, or very deep, gets an anchor of its own."""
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
        self.forest.fell(set(patches))
        for patch, word in patches.items():
            self.cover.remove(patch)
            self.trials.split(patch, word)
