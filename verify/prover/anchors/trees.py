"""The trees of continuations, as far as they have grown, and the proof that they make."""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from hardwire.verify.checker.certificate import CUT, FORK, STOP, UNBOUNDED, Anchor, Anchors
from hardwire.verify.checker.rules.anchors import Pair
from hardwire.verify.prover.anchors.cover import Patch, Shares, unpacked
from hardwire.verify.prover.anchors.samples import Word


@dataclass(eq=False, slots=True)
class Branch:
    """It is *open* until it lands in a target or, with the right output, forks or is cut."""

    position: int
    parent: "Branch | None" = None
    symbol: int = 0  # or the number of a piece
    depth: int = 0
    tries: int = 0  # how many anchors that were made for it, or for a branch above, have failed
    target: Patch | None = None
    shares: Shares = (1, 1, 1)
    children: "list[Branch] | None" = None  # for the symbols after which anything matters
    cut: tuple[int, int] | None = None  # a coordinate, and how many pieces its children are
    width: float = math.inf  # of the anchor's image
    due: bool = False  # it is open, or on the way to one that is, and is about to be visited

    @property
    def word(self) -> Word:
        symbols, branch = [], self
        while branch.parent:
            symbols += [] if branch.parent.cut else [branch.symbol]
            branch = branch.parent
        return tuple(reversed(symbols))


@dataclass(eq=False)
class Tree:
    root: Branch
    patch: Patch | None  # the start has none
    first: float = math.inf
    forks: int = 0
    open: dict[Branch, None] = field(default_factory=dict)
    landed: dict[Patch, list[Branch]] = field(default_factory=lambda: defaultdict(list))
    failure: Word | None = None

    @property
    def word(self) -> Word:
        return self.patch.word if self.patch else ()

    def mark(self, limit: float) -> None:
        """Makes due each open branch within that length, and the way to it."""
        marked = set()
        for branch in self.open:
            above = branch if self.first + branch.depth <= limit else None
            while above and above not in marked:
                marked.add(above)
                above.due, above = True, above.parent

    def fork(self, branch: Branch, pair: Pair) -> None:
        del self.open[branch]
        self.forks, branch.children = self.forks + 1, []
        for symbol in range(len(pair.alphabet)):
            if pair.matters[position := pair.after(branch.position, symbol)]:
                child = Branch(position, branch, symbol, branch.depth + 1, branch.tries, due=True)
                branch.children.append(child)
                self.open[child] = None

    def cut(self, branch: Branch, coordinate: int, count: int) -> None:
        del self.open[branch]
        branch.cut = coordinate, count
        branch.children = [
            Branch(branch.position, branch, number, branch.depth, branch.tries, due=True)
            for number in range(count)
        ]
        self.open |= dict.fromkeys(branch.children)


class Forest:
    def __init__(self) -> None:
        self.start = self._planted(0, None)
        self.trees: dict[Patch, Tree] = {}

    def _planted(self, position: int, patch: Patch | None) -> Tree:
        root = Branch(position)
        return Tree(root, patch, open={root: None})

    def tree(self, patch: Patch) -> Tree:
        if patch not in self.trees:
            self.trees[patch] = self._planted(patch.position, patch)
        return self.trees[patch]

    def land(self, tree: Tree, branch: Branch, patch: Patch, shares: Shares) -> Tree:
        """Gives the tree of the anchor."""
        del tree.open[branch]
        branch.target, branch.shares = patch, shares
        tree.landed[patch].append(branch)
        target = self.tree(patch)
        target.first = min(target.first, tree.first + branch.depth)
        return target

    def fell(self, patches: set[Patch]) -> None:
        """Opens the branches that had landed in these anchors. All else stands."""
        for patch in patches:
            self.trees.pop(patch, None)
        for tree in (self.start, *self.trees.values()):
            for patch in [patch for patch in tree.landed if patch in patches]:
                for branch in tree.landed.pop(patch):
                    branch.target, branch.tries = None, branch.tries + (not len(patch.members))
                    tree.open[branch] = None

    def survey(self) -> list[Tree]:
        """The trees that the start leads to, in order of `first`, which this sets."""
        order: dict[Tree, None] = {}
        numbers = count(1)
        pending = [(0, 0, self.start)]
        while pending:
            first, _, tree = heapq.heappop(pending)
            if tree not in order:
                order[tree], tree.first = None, first
                for patch, branches in tree.landed.items():
                    if (target := self.tree(patch)) not in order:
                        length = first + min(branch.depth for branch in branches)
                        heapq.heappush(pending, (length, next(numbers), target))
        return list(order)

    def reach(self) -> float:
        """No string of up to this length meets an open branch."""
        lengths = (tree.first + b.depth for tree in self.survey() for b in tree.open)
        return min(lengths, default=math.inf) - 1

    def proof(self, pair: Pair, min_length: int) -> Anchors:
        reach = self.reach()
        trees = [tree for tree in self.survey() if tree.first <= reach]
        numbers = {tree.patch: n for n, tree in enumerate(trees[1:])}
        listed: list[tuple[Branch | None, float]] = [(tree.root, tree.first) for tree in trees]
        ends, shares, cuts = [], [], []
        for branch, length in listed:
            if branch is None or length > reach:
                ends.append(STOP)
            elif branch.target:
                ends.append(numbers[branch.target])
                shares.append(branch.shares)
            elif branch.cut:
                listed += ((child, length) for child in branch.children or ())
                ends.append(CUT)
                cuts.append(branch.cut)
            else:
                children = {child.symbol: child for child in branch.children or ()}
                listed += ((children.get(s), length + 1) for s in range(len(pair.alphabet)))
                ends.append(FORK)

        used = {0}
        for tree in trees:
            position = tree.root.position
            while position not in used:
                used.add(position)
                position = pair.origins[position][0]
        places = {position: n for n, position in enumerate(sorted(used))}
        positions = [(places[pair.origins[p][0]], pair.origins[p][1]) for p in places if p]
        anchors = [
            _stored(tree.patch, places[tree.root.position], int(tree.first))
            for tree in trees
            if tree.patch
        ]
        last = None if reach == math.inf else int(reach)
        return Anchors(min_length, last, positions, anchors, ends, shares, cuts)


def _stored(patch: Patch, position: int, first: int) -> Anchor:
    centre, factor, _, lo, hi, boxed = (part[0] for part in unpacked([patch.region]))
    lo, hi = (end.clip(-UNBOUNDED, UNBOUNDED).tolist() for end in (lo, hi))
    boxes = [(at, lo[at], hi[at]) for at in np.flatnonzero(boxed).tolist()]
    triangle = factor[np.tril_indices(len(centre))]
    return Anchor(position, first, centre.tolist(), triangle.tolist(), boxes)
