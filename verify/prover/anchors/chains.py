"""Anchors for states that grow without bound, and so never return to one that they have left.

Branches that lie near each other share a new anchor, whose own branches share the next, one for
each length. Any room to spare would compound along that chain, so each anchor fits tightly.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy.linalg import eigh

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.ellipsoids import Dynamics, Regions
from hardwire.verify.checker.domains.forms import norms
from hardwire.verify.prover.anchors.cover import Patch, unpacked
from hardwire.verify.prover.anchors.trees import Branch, Forest, Tree

_COARSEST, _FINEST = 1 / 2, 1 / 16  # of a state's size: branches that near share a link
_LARGEST = 2.0**500  # its square must fit in our own float64
_SHARES = 2**16 - 1
_THINNEST = 2.0**-22  # of the greatest variance, so that rounding cannot undo the fit


class Chains:
    """Its anchors are called links. No other branch lands in one, so they are in no cover."""

    def __init__(self, forest: Forest, dynamics: Dynamics, positions: set[int]) -> None:
        self.forest, self.dynamics, self.positions = forest, dynamics, sorted(positions)
        self.parked: dict[Branch, tuple[Tree, Array]] = {}  # open, until the next links are made
        self.links: set[Patch] = set()
        self.ended, self._tolerance = False, _COARSEST

    def extend(self) -> list[Tree]:
        """Lands every parked branch, and gives the trees of the new links."""
        used = set() if self.links else set(self.forest.survey())
        parked = [
            (tree, branch, row)
            for branch, (tree, row) in self.parked.items()
            if tree.failure is None and (self.links or tree in used)
        ]
        self.parked.clear()
        if not parked:
            return []
        regions, trees = unpacked([row for *_, row in parked]), []
        if not max(np.abs(regions.centre).max(), np.abs(regions.factors).max()) < _LARGEST:
            self.ended = True
            return []
        positions = np.array([branch.position for _, branch, _ in parked])
        for rows in _clusters(regions, positions, self._tolerance):
            link, shares = _hull(self.dynamics, regions.at(rows), int(positions[rows[0]]))
            self.links.add(link)
            for k, share in zip(rows.tolist(), shares.tolist(), strict=True):
                tree, branch, _ = parked[k]
                self.forest.land(tree, branch, link, tuple(share))
            link.word = tree.word + branch.word
            trees.append(self.forest.tree(link))
        return trees

    def fail(self, links: set[Patch]) -> None:
        """Chains end where they near overflow. If one fails sooner, all are made again, finer."""
        size = min(np.abs(link.centre).max() for link in links)
        self.ended = self._tolerance <= _FINEST or size > self.dynamics.arithmetic.largest**0.75
        if not self.ended:
            self._tolerance /= 2
            self.forest.fell(self.links)
            self.links.clear()
            self.parked.clear()


def _clusters(regions: Regions, positions: Array, tolerance: float) -> Iterator[Array]:
    """Rows of one position, whose distance from the first is within that share of its size."""
    left = np.argsort(-norms(regions.centre))
    while len(left):
        centres = regions.centre[left]
        near = norms(centres - centres[0]) <= tolerance * np.maximum(norms(centres[0]), 1)
        near &= positions[left] == positions[left[0]]
        yield left[near]
        left = left[~near]


def _hull(dynamics: Dynamics, regions: Regions, position: int) -> tuple[Patch, Array]:
    """An anchor that holds all these regions, and the shares of each."""
    rows, n = regions.centre.shape
    box, boxed = Box(regions.lo.min(0), regions.hi.max(0)), np.asarray(regions.boxed.any(0))
    centre = (regions.centre.min(0) + regions.centre.max(0)) / 2
    factors = regions.factors * ~boxed[:, None]
    parts = ((regions.centre - centre) * ~boxed)[..., None], factors[..., :n], factors[..., n:]
    sizes = np.stack([norms(part.reshape(rows, -1)) for part in parts], 1) + 1e-30
    shares = np.ceil(sizes / sizes.sum(1, keepdims=True) * _SHARES).astype(np.int64)
    gains = np.sqrt(shares.sum(1) / shares.T)[..., None, None]
    factors = np.concatenate([gain * part for gain, part in zip(gains, parts, strict=True)], 2)
    shapes = factors @ factors.transpose(0, 2, 1)
    shapes += np.eye(n) * (_THINNEST * shapes.max() + 1e-40)
    shape = reduce(_enclosing, shapes)
    return Patch.of(dynamics, position, centre, shape, box, boxed, rounded=False), shares


def _enclosing(a: Array, b: Array) -> Array:
    """In a basis where both shapes are diagonal, takes the larger of each pair of entries."""
    ratios, basis = eigh(b, a)
    excess = a @ basis * np.sqrt(np.maximum(ratios - 1, 0))
    return np.asarray(a + excess @ excess.T)
