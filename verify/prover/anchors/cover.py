"""The anchors that branches may land in, and how a region finds one that holds it."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg.lapack import dtrtri

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.ellipsoids import Dynamics, Regions, anchored, within
from hardwire.verify.checker.domains.forms import norms
from hardwire.verify.prover.anchors.samples import Word

_NEAREST = 4  # anchors that are looked at closely for each region
_ROOM = 2.0**-26  # so that the checker agrees, though its batches may round differently


Shares = tuple[int, int, int]


def packed(regions: Regions) -> Array:
    """One array for each row, which is quicker to keep and to gather than six."""
    centre, factors, *others = regions
    return np.concatenate([factors, np.stack([centre, *others], 2)], 2)


def unpacked(rows: list[Array]) -> Regions:
    block = np.array(rows)
    centre, rest, lo, hi, boxed = np.ascontiguousarray(block[..., -5:].transpose(2, 0, 1))
    return Regions(centre, block[..., :-5], rest, lo, hi, boxed != 0)


def sizes(regions: Regions, dynamics: Dynamics) -> Array:
    """For each region, the size of the anchor's image and that of the errors."""
    (rows, n), scale = regions.centre.shape, dynamics.scale(regions.centre) * ~regions.boxed
    widths = norms(regions.factors.reshape(rows, n, 2, n)) * scale[..., None]
    return norms(widths.transpose(0, 2, 1))


@dataclass(eq=False)
class Patch:
    """An anchor, as the prover knows it."""

    position: int
    region: Array  # packed
    centre: Array
    inverse: Array  # of the factor, and 0 on the boxed coordinates
    size: float
    word: Word  # a string that leads into it, or near it
    patience: float = 1  # grows when a parent is split only because its tree is large
    members: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # its samples, if any

    @staticmethod
    def of(
        dynamics: Dynamics,
        position: int,
        centre: Array,
        shape: Array,
        box: Box,
        boxed: Array,
        rounded: bool = True,
    ) -> "Patch":
        shape = np.where(boxed | boxed[:, None], np.eye(len(centre)), shape)
        factor = np.linalg.cholesky(shape + np.diag(shape.diagonal()) * 2.0**-20)
        if rounded:  # few digits keep the proof file small
            unit = 10.0 ** np.minimum(22, 3 - np.floor(np.log10(factor.diagonal())).clip(max=3))
            centre, factor = np.round(centre * unit) / unit, (np.round(factor.T * unit) / unit).T
        region = anchored(centre[None], factor[None], box.at(None), boxed[None])
        inverse = dtrtri(factor, lower=True)[0] * ~boxed
        return Patch(
            position,
            packed(region)[0],
            centre,
            inverse.astype(np.float32),
            float(sizes(region, dynamics).sum()) + 1e-9,
            (),
        )


class Cover:
    def __init__(self) -> None:
        self._patches: dict[int, dict[Patch, Array]] = defaultdict(dict)
        self._tables: dict[int, tuple[list[Patch], Array]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._patches.values()))

    def add(self, patch: Patch) -> None:
        centre, factor, _, lo, hi, boxed = (part[0] for part in unpacked([patch.region]))
        weights = ~boxed / np.where(boxed, 1, (factor**2).sum(1))
        row = np.stack([weights, centre, lo, hi])
        self._patches[patch.position][patch] = row
        self._tables.pop(patch.position, None)

    def remove(self, patch: Patch) -> None:
        del self._patches[patch.position][patch]
        self._tables.pop(patch.position, None)

    def land(
        self, regions: Regions, positions: Array, widths: Array
    ) -> list[tuple[Patch | None, Shares | None, float]]:
        """For each region: its likeliest anchor, its shares if it fits, and its distance."""
        found: list[tuple[Patch | None, Shares | None, float]] = [(None, None, math.inf)] * len(
            positions
        )
        rows: list[int] = []
        patches: list[list[Patch]] = []
        fits: list[Array] = []
        for position in np.unique(positions).tolist():
            if self._patches[position]:
                here = np.flatnonzero(positions == position)
                near, fit = self._nearest(regions, here, position)
                rows += here.tolist()
                patches += near
                fits += list(fit)
        if not rows:
            return found
        at = np.array(rows)
        inverses = np.array([[patch.inverse for patch in near] for near in patches])
        centres = np.array([[patch.centre for patch in near] for near in patches])
        steps = (regions.centre[at, None] - centres).astype(np.float32)
        offsets = (inverses @ steps[..., None])[..., 0]
        distances = norms(offsets) + np.where(fits, 0, 1e6)
        ratios = widths[at, None] / [[patch.size for patch in near] for near in patches]
        order = (distances + ratios).argsort(1)
        for k, best in enumerate(distances.min(1).tolist()):
            found[rows[k]] = patches[k][order[k, 0]], None, best
        left = np.ones(len(rows), bool)
        for choice in order.T[:2]:
            each = np.arange(len(rows)), choice
            hopeful = np.flatnonzero(left & (distances[each] + ratios[each] / 2 < 1))
            each = hopeful, choice[hopeful]
            factors = inverses[each] @ regions.factors[at[hopeful]].astype(np.float32)
            reach, shares = _farthest(offsets[each], factors)
            hopeful, shares = hopeful[reach < 1], shares[reach < 1]
            if len(hopeful):
                anchors = unpacked([patches[k][choice[k]].region for k in hopeful])
                inside = within(regions.at(at[hopeful]), anchors, shares, _ROOM)
                left[hopeful[inside]] = False
                for k, share in zip(hopeful[inside].tolist(), shares[inside].tolist(), strict=True):
                    found[rows[k]] = patches[k][choice[k]], tuple(share), 0
        return found

    def _nearest(
        self, regions: Regions, rows: Array, position: int
    ) -> tuple[list[list[Patch]], Array]:
        """By each anchor's width along the axes alone, which takes one product for them all."""
        if position not in self._tables:
            patches = self._patches[position]
            self._tables[position] = list(patches), np.stack(list(patches.values()), 1)
        listed, (weights, centres, lo, hi) = self._tables[position]
        x = regions.centre[rows]
        scores = x**2 @ weights.T - 2 * x @ (weights * centres).T + (weights * centres**2).sum(1)
        fits = np.ones(scores.shape, bool)
        for at in np.flatnonzero((weights == 0).any(0)).tolist():
            fits &= (lo[:, at] <= regions.lo[rows, at, None]) & (
                regions.hi[rows, at, None] <= hi[:, at]
            )
        scores[~fits] += 1e6
        near = scores.argsort(1).take(range(_NEAREST), 1, mode="clip")
        return [[listed[k] for k in row] for row in near.tolist()], np.take_along_axis(
            fits, near, 1
        )


def _farthest(offset: Array, factors: Array) -> tuple[Array, Array]:
    """How far each region nearly reaches from 0, and the shares that show it best."""
    rows, n = offset.shape
    point = offset + 0.3 * factors.sum(2)
    for _ in range(4):
        u = (point[:, None] @ factors).reshape(rows, 2, n)
        lengths = norms(u) / (norms(point)[:, None] + 1e-30)
        u /= norms(u)[..., None] + 1e-30
        point = offset + (factors @ u.reshape(rows, 2 * n, 1))[..., 0]
    # In the farthest direction these are best. The rest of the room is for the other directions.
    reach, distance = norms(point), norms(offset)
    parts = np.c_[(offset * point).sum(1) / (reach + 1e-30), lengths].clip(0)
    most = np.c_[distance, norms(norms(factors.transpose(0, 2, 1)).reshape(rows, 2, n)) / 2]
    spare = (most - parts).clip(0) + 0.02
    parts += spare / spare.sum(1, keepdims=True) * (1 - reach[:, None]).clip(0)
    return reach, (np.nan_to_num(parts) * 99).clip(1, 99).round().astype(np.int64)
