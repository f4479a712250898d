"""Sets of network states that follow how units move together, and where a token takes them.

The ellipsoid with *factor* L is the points L @ u with |u| <= 1, and its *shape* is L @ L.T. For any
positive shares that add up to 1, a sum of ellipsoids lies in the one whose shape is the sum of each
shape over its share. An interval along one direction is an ellipsoid too.

A shape S that we compute, and the product of a Cholesky factor that we compute for it, are each off
by less than OWN / 4 * sqrt(S_ii S_jj) in entry (i, j). So adding n * OWN times the diagonal gives
a shape that is surely larger, and taking it away one that is surely smaller (Rump, 2006).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf

from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.graph import Graph, Node, NoRule, evaluate, in_order, rule_for
from hardwire.networks.sparse import Sparse
from hardwire.verify.checker.domains.boxes import Box, side_by_side
from hardwire.verify.checker.domains.forms import FLOOR, MOST_TERMS, OWN, Form, Forms, norms
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow

MOST_COORDINATES = 512


class Regions(NamedTuple):
    """For each row, the states from `lo` to `hi` that are within `rest` of `factors @ (u, v)`.

    That is a sum of two ellipsoids about `centre`. The first is the linear image of an anchor, and
    the second holds the errors since. To merge them would make the thin first one much thicker.
    """

    centre: Array
    factors: Array  # (rows, n, 2 n); the others are (rows, n)
    rest: Array
    lo: Array
    hi: Array
    boxed: Array  # coordinates whose errors stay in `rest`, and out of the ellipsoid

    def at(self, rows: Array | slice) -> "Regions":
        return Regions(*(part[rows] for part in self))


def anchored(centre: Array, factor: Array, box: Box, boxed: Array) -> Regions:
    """Ellipsoids on the coordinates that are not `boxed`, and boxes on those that are."""
    lo, hi = np.where(boxed, box.lo, -np.inf), np.where(boxed, box.hi, np.inf)
    factors = np.concatenate([np.where(boxed[..., None], 0, factor), np.zeros_like(factor)], 2)
    return Regions(centre, factors, np.where(boxed, np.inf, 0), lo, hi, boxed)


@np.errstate(all="ignore")
def piece(regions: Regions, coordinates: Array, counts: Array, numbers: Array) -> Regions:
    """One of `counts` regions that together hold each region, and are shorter along a coordinate.

    Let x be u's component in the direction that moves that coordinate. Where x is from `low` to
    `high`, |u|^2 - 1 + pull * (x - low) * (x - high) is at most 0, and that is an ellipsoid of u.
    Its axes are below 1.25, so our own rounding moves a coordinate by less than OWN of its width.
    """
    rows, n = regions.centre.shape
    low, high, pull = 2 * numbers / counts - 1, 2 * (numbers + 1) / counts - 1, counts**2 / 2
    middle = pull * (low + high) / (2 + 2 * pull)
    across = np.sqrt(1 - pull * low * high + (1 + pull) * middle**2)[:, None, None]
    along = across / np.sqrt(1 + pull)[:, None, None]

    image, errors = np.split(regions.factors, 2, axis=2)
    widths = norms(image)
    row, width = (part[range(rows), coordinates] for part in (image, widths[..., None]))
    direction = np.where((width > FLOOR) & (width < np.inf), row / width, np.arange(n) == 0)
    moved = image @ direction[..., None]
    image = across * image + (along - across) * moved * direction[:, None]
    centre = regions.centre + middle[:, None] * moved[..., 0]
    rest = regions.rest * (1 + OWN) + OWN * (np.abs(regions.centre) + 4 * widths) + FLOOR
    # A coordinate keeps its box or its form. With both, a piece could be empty.
    boxed = regions.boxed
    lo, hi = np.where(boxed, regions.lo, -np.inf), np.where(boxed, regions.hi, np.inf)
    factors = np.concatenate([image, errors], 2)
    return Regions(centre, factors, np.where(boxed, np.inf, rest), lo, hi, boxed)


def within(inner: Regions, anchors: Regions, shares: Array, room: float = 0) -> Array:
    """Whether each region surely lies in its anchor, which `anchored` made.

    `shares` is (rows, 3), of positive numbers in proportion to which the anchor is shared by the
    step from one centre to the other, the region's first ellipsoid, and its errors.
    """
    free, n = ~anchors.boxed, inner.centre.shape[1]
    with np.errstate(all="ignore"):
        step, rest = (np.where(free, x, 0) for x in (inner.centre - anchors.centre, inner.rest))
        factors = inner.factors * free[..., None]
        gains = (shares.sum(1, keepdims=True) / shares * (1 + OWN)).T[..., None, None]
        shape = gains[0] * _squared(step[..., None]) + gains[1] * _squared(factors[..., :n])
        shape += gains[2] * _shape(factors[..., n:], rest, 1.0)
        outer = _squared(anchors.factors[..., :n])
        shift = (n * OWN + room) * (_diagonal(shape) + _diagonal(outer)) + FLOOR**2
        outer -= shape
        _diagonal(outer)[:] += np.where(free, -shift, 1)
    inside = np.array(((anchors.lo <= inner.lo) & (inner.hi <= anchors.hi) | free).all(1))
    inside &= np.isfinite(outer).all((1, 2))
    for row in np.flatnonzero(inside).tolist():
        factor, failed = dpotrf(outer[row])
        inside[row] = not failed and np.isfinite(factor.trace())
    return np.asarray(inside)


def _squared(factors: Array) -> Array:
    return np.asarray(factors @ factors.transpose(0, 2, 1))


def _diagonal(matrices: Array) -> Array:
    """A view that can be written to."""
    return np.asarray(np.einsum("bii->bi", matrices))


def _shape(linear: Array, rest: Array, scale: Array | float) -> Array:
    """Of an ellipsoid round `linear @ (v, e) + r`. Each part's share is its size, times `scale`."""
    n = rest.shape[1]
    squares = (np.broadcast_to(scale, rest.shape)[:, None] ** 2 @ linear**2)[:, 0]
    parts = np.hstack([squares[:, :n].sum(1, keepdims=True), squares[:, n:], (rest * scale) ** 2])
    parts = np.sqrt(parts) + FLOOR
    gains = parts.sum(1, keepdims=True) / parts * (1 + OWN)
    columns = np.hstack([gains[:, :1].repeat(n, 1), gains[:, 1:-n]])
    shape = _squared(linear * np.sqrt(columns)[:, None])
    _diagonal(shape)[:] += rest**2 * gains[:, -n:]
    return np.asarray(shape)


class Dynamics:
    """A graph on regions. Raises `NoRule` unless forms can bound each of its operations."""

    def __init__(self, graph: Graph, arithmetic: Arithmetic) -> None:
        self.graph, self.arithmetic = graph, arithmetic
        self.values, self.nexts = [p.value for p in graph.state], [p.next for p in graph.state]
        self.initial = np.concatenate([part.initial.astype(np.float64) for part in graph.state])
        self.width = len(self.initial)
        gated = [x.op == "accumulate" for x in self.nexts]
        self.cells = np.repeat(gated, [x.size for x in self.nexts])
        nodes = in_order([*self.nexts, graph.logits], [*self.values, graph.token])
        for node in nodes:
            rule_for(Forms, node.op)
        if self.width > MOST_COORDINATES or any(
            sum(x.size for x in node.args) > MOST_TERMS for node in nodes
        ):
            raise NoRule(f"ellipsoids take a state of at most {MOST_COORDINATES} coordinates")
        self._matrices: dict[int, Array] = {}
        # Once glibc has freed a block this large, it stops handing each step's arrays back to the
        # system, and fetching them again took a third of the time.
        np.empty(2**25 - 2**16, np.uint8)

    def dense(self, weights: Sparse) -> Array:
        if id(weights) not in self._matrices:  # the graph keeps them alive
            self._matrices[id(weights)] = weights.dense.astype(np.float64)
        return self._matrices[id(weights)]

    def scale(self, centre: Array) -> Array:
        """How much a change in each coordinate is taken to matter. Any positive scale is sound.

        A large gated cell matters little, as a tanh reads it. Other units grow together.
        """
        size = np.abs(centre)
        common = np.where(self.cells, 0, size).max(-1, keepdims=True) / 8
        return np.asarray(1 / np.maximum(np.where(self.cells, size, common), 1))

    def start(self) -> Regions:
        point, n = self.initial[None], self.width
        box = Intervals(self.arithmetic).rounded(Box(point, point))
        start = Regions(
            point, np.zeros((1, n, 2 * n)), box.hi - box.lo, *box, np.zeros((1, n), bool)
        )
        return self._fed(start, self.graph.before)

    @np.errstate(all="ignore")
    def step(self, regions: Regions, tokens: Array) -> Regions:
        forms, known = self._read(regions)
        one_hot = np.equal.outer(tokens, range(self.graph.token.size))
        results = evaluate(forms, self.nexts, known | {self.graph.token: forms.constant(one_hot)})
        n, first = self.width, 0
        linear = np.zeros((len(tokens), n, forms.columns))
        for x in results:
            linear[:, first : (first := first + x.centre.shape[1]), : x.linear.shape[2]] = x.linear
        centre, rest = np.hstack([x.centre for x in results]), np.hstack([x.rest for x in results])
        boxed = regions.boxed | np.isinf(rest)
        shape = _shape(linear[..., n:], np.where(boxed, 0, rest), self.scale(centre))
        _diagonal(shape)[:] += n * OWN * _diagonal(shape) + FLOOR**2
        try:
            linear[..., n : 2 * n] = factor = np.linalg.cholesky(shape)
        except np.linalg.LinAlgError:
            raise MayOverflow from None
        if not np.isfinite(_diagonal(factor)).all():
            raise MayOverflow
        box = side_by_side(*(x.box for x in results))
        return Regions(centre, linear[..., : 2 * n], np.where(boxed, rest, 0), *box, boxed)

    @np.errstate(all="ignore")
    def logits(self, regions: Regions, relative: bool) -> Box:
        """If `relative`, the box holds each row's logits only after some common shift."""
        forms, known = self._read(self._fed(regions, self.graph.after))
        (x,) = evaluate(forms, [self.graph.logits], known)
        if not relative:
            return Box(*x.box)
        common = x.linear[range(len(x.centre)), x.centre.argmax(1)][:, None]
        return forms.form(x.centre, x.linear - common, x.rest).box

    def _fed(self, regions: Regions, tokens: Sequence[int]) -> Regions:
        for token in tokens:
            regions = self.step(regions, np.full(len(regions.centre), token))
        return regions

    def _read(self, regions: Regions) -> tuple[Forms, dict[Node, Form]]:
        """A runtime that keeps its state in a wider type may round it at any use."""
        forms = Forms(self.arithmetic, len(regions.centre), self.width, self.dense)
        centre, factors, rest, lo, hi, _ = regions
        whole = forms.form(centre, factors.copy(), rest, Box(lo, hi))
        error, box = forms.rounding(whole.box.size), forms.kernel.rounded(whole.box)
        error = np.where(np.isinf(whole.rest), 0, error * (1 + OWN) + OWN * whole.radius)
        parts = whole.centre, whole.linear, whole.rest + error, whole.norm, whole.radius + error
        known, first = {}, 0
        for value in self.values:
            at = np.s_[:, first : (first := first + value.size)]
            centre, linear, rest, norm, radius = (part[at] for part in parts)
            known[value] = Form(centre, linear, rest, box.at(*at), norm, radius, computed=False)
        return forms, known
