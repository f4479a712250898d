"""Affine forms: each operation's form holds every result that a runtime could give.

A value is `centre + linear @ (u, v, e) + r`. All values of a step share u and v, each at most 1 in
the 2-norm, and e, with each |e_k| <= 1. Each use of a value has its own r, with |r_i| <= rest_i.
The value also lies in a box, which the interval kernel keeps, along with the watch for overflow.

Our own arithmetic is float64. No sum here has more than `MOST_TERMS` terms, so each errs by less
than 2^-39 of the sizes of its terms, and `OWN` of those sizes is added to `rest`. `FLOOR` covers
underflow. A form that overflows, or holds a NaN, gives way to its box.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.graph import NoRule
from hardwire.networks.sparse import Sparse
from hardwire.verify.checker.domains.boxes import Box, side_by_side
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow

MOST_TERMS = 2**13
OWN = 2.0**-36
FLOOR = 2.0**-100
_LOOSE = 3  # a form that is this many times as wide as its box is not worth keeping


@dataclass
class Form:
    """A batch of vectors. `linear` is (rows, size, columns), and the others are (rows, size)."""

    centre: Array
    linear: Array  # any columns that it lacks, at the end, are zero
    rest: Array
    box: Box
    norm: Array  # the most that u moves it
    radius: Array  # the most that it is from its centre
    computed: bool = True  # by this step, so that `rest` is worth sharing

    @property
    def size(self) -> Array:
        return np.asarray(np.abs(self.centre) + self.radius)


Terms = Sequence[tuple[Array | float, Form]]
Dense = Callable[[Sparse], Array]  # gives a matrix of the graph in float64


class Forms:
    """The domain, for one evaluation of a graph on `rows` sets. u and v have `ball` entries."""

    def __init__(self, arithmetic: Arithmetic, rows: int, ball: int, dense: Dense) -> None:
        self.arithmetic, self.kernel = arithmetic, Intervals(arithmetic)
        self.rows, self.ball, self.columns = rows, ball, 2 * ball
        self._tiny, self._dense = max(arithmetic.tiny, FLOOR), dense

    def form(self, centre: Array, linear: Array, rest: Array, box: Box | None = None) -> Form:
        """Narrows the box to the form, and puts the box in place of a form that is much wider."""
        n = self.ball
        norm = norms(linear[..., :n])
        spread = norm + norms(linear[..., n : 2 * n])
        if linear.shape[2] > 2 * n:
            spread += np.abs(linear[..., 2 * n :]).sum(2)
        rest = rest + OWN * (np.abs(centre) + spread + rest) + FLOOR
        radius = spread + rest
        lo, hi = centre - radius, centre + radius
        finite = np.isfinite(hi - lo)
        lo, hi = np.where(finite, lo, -np.inf), np.where(finite, hi, np.inf)
        if box is not None:
            lo, hi = np.maximum(lo, box.lo), np.minimum(hi, box.hi)
        if (loose := ~(finite & (2 * radius <= _LOOSE * (hi - lo)))).any():
            middle = np.where(np.isfinite(hi - lo), lo / 2 + hi / 2, 0)
            half = np.maximum(hi - middle, middle - lo) * (1 + OWN)
            centre, norm = np.where(loose, middle, centre), np.where(loose, 0, norm)
            rest, radius = np.where(loose, half, rest), np.where(loose, half, radius)
            linear[loose] = 0
        return Form(centre, linear, rest, Box(lo, hi), norm, radius)

    def rounding(self, size: Array) -> Array:
        """The most that one rounding, or a flush to zero, moves a value of at most this size."""
        return np.asarray(self.arithmetic.roundoff * size + self._tiny)

    def constant(self, values: Array) -> Form:
        x = np.broadcast_to(values.astype(np.float64), (self.rows, values.shape[-1]))
        zero = np.zeros(x.shape)
        return Form(x, np.zeros((*x.shape, 0)), zero, Box(x, x), zero, zero)

    def slice(self, x: Form, start: int, stop: int) -> Form:
        at = np.s_[:, start:stop]
        return self.form(x.centre[at], x.linear[at].copy(), x.rest[at], x.box.at(*at))

    def sum(self, *xs: Form, weights: Sequence[Sparse]) -> Form:
        pairs = zip(weights, xs, strict=True)
        return self._sum([self._dense(w).reshape(-1, x.centre.shape[1]) for w, x in pairs], xs)

    lookup = sum  # a bound on a sum of one term holds for a copy of that term too

    def select(self, token: Form, x: Form, weights: Sparse) -> Form:
        tokens, count = token.centre.argmax(1), token.centre.shape[1]
        if any((end != np.equal.outer(tokens, range(count))).any() for end in token.box):
            raise NoRule("there is no rule for `select` unless the token is known")
        return self._sum([self._dense(weights).reshape(count, -1, x.centre.shape[1])[tokens]], [x])

    def tanh(self, x: Form) -> Form:
        return self._squashed(x, 1, self.kernel.tanh(x.box))

    def sigmoid(self, x: Form) -> Form:
        return self._squashed(x, 0.5, self.kernel.sigmoid(x.box))

    def relu(self, x: Form) -> Form:
        slope, middle, gap = _chord(lambda v: np.maximum(v, 0), x.box, np.zeros_like)
        return self._combined([(slope, x)], middle, gap + self._tiny, self.kernel.relu(x.box))

    def silu(self, x: Form) -> Form:
        return self._ramp(x, lambda v: v * expit(v), -0.04, 0.5, self.kernel.silu(x.box))

    def softplus(self, x: Form) -> Form:
        shortcut = 2.1e-9 * (x.box.hi > 20)  # as in the interval kernel
        box = self.kernel.softplus(x.box)
        return self._ramp(x, lambda v: np.logaddexp(v, 0), 0, 0.25, box, shortcut)

    def exp(self, x: Form) -> Form:
        return self._ramp(x, np.exp, 0, np.exp(x.box.hi), self.kernel.exp(x.box))

    def softmax(self, mine: Form, other: Form) -> Form:
        return self._boxed(self.kernel.softmax(mine.box, other.box))

    def multiply(self, a: Form, b: Form) -> Form:
        box = self.kernel.multiply(a.box, b.box)
        return self._product(a, b, [(a.centre, b)], self.rounding(box.size), box)

    def accumulate(self, forget: Form, cell: Form, step: Form) -> Form:
        box = self.kernel.accumulate(forget.box, cell.box, step.box)
        error = self.rounding(forget.box.size * cell.box.size)
        error += self.rounding(forget.box.size * cell.box.size + error + step.box.size)
        return self._product(forget, cell, [(forget.centre, cell), (1, step)], error, box)

    def blend(self, gate: Form, old: Form, new: Form) -> Form:
        box = self.kernel.blend(gate.box, old.box, new.box)
        error = 5 * self.rounding(old.box.size + new.box.size)  # as in the interval kernel
        gap = self._combined([(1, old), (-1, new)], 0, 0, None)
        return self._product(gate, gap, [(gate.centre, old), (1 - gate.centre, new)], error, box)

    def _boxed(self, box: Box) -> Form:
        zero = np.zeros(box.lo.shape)
        return self.form(zero, np.zeros((*zero.shape, 0)), zero + np.inf, box)

    def _combined(
        self, terms: Terms, offset: Array | float, error: Array | float, box: Box | None
    ) -> Form:
        """The sum of each factor times its form, and `offset`, give or take `error`."""
        centre, rest = np.asarray(offset), error + OWN * np.abs(offset)
        for factor, x in terms:
            centre = centre + factor * x.centre
            rest = rest + np.abs(factor) * (x.rest + OWN * x.size)
        linear = added([np.asarray(factor)[..., None] * x.linear for factor, x in terms])
        return self.form(centre, linear, rest, box)

    def _product(self, a: Form, b: Form, terms: Terms, error: Array, box: Box) -> Form:
        """(a - a.centre) * b, and `terms`.

        For the rows p and q of the two, (p @ u)(q @ u) is within |p| |q| / 2 of p @ q / 2.
        """
        shared = min(self.ball, a.linear.shape[2], b.linear.shape[2])
        dot = np.vecdot(a.linear[..., :shared], b.linear[..., :shared])
        error = error + a.radius * b.radius * (1 + OWN) - a.norm * b.norm / 2
        return self._combined([(b.centre, a), *terms], dot / 2 - a.centre * b.centre, error, box)

    def _squashed(self, x: Form, scale: float, box: Box) -> Form:
        """1 - scale + scale * tanh(scale * x), which is tanh for 1 and the sigmoid for 1/2."""
        scaled = Box(scale * x.box.lo, scale * x.box.hi)
        slope, middle, gap = _chord(np.tanh, scaled, lambda k: np.arccosh(k**-0.5))
        error = self.arithmetic.activations.error + self.rounding(box.size) + OWN
        offset = 1 - scale + scale * middle
        return self._combined([(slope * scale**2, x)], offset, scale * gap + error, box)

    def _ramp(
        self,
        x: Form,
        f: Callable[[Array], Array],
        least: float,
        most: Array | float,
        box: Box,
        error: Array | float = 0,
    ) -> Form:
        """An unbounded function, whose second derivative is from `least` <= 0 to `most` >= 0.

        Over a range of width w, it sags below its chord by at most w^2 / 8 times that derivative.
        """
        (lo, hi), ends = x.box, np.array([f(end) for end in x.box])
        slope = np.where(hi > lo, (ends[1] - ends[0]) / (hi - lo), 0)
        gaps, sag = ends - slope * np.array([lo, hi]), (hi - lo) ** 2 / 8 * (1 + OWN)
        low, high = gaps.min(0) - most * sag, gaps.max(0) - least * sag
        size = np.maximum(np.abs(ends).max(0), 1) * (1 + OWN)
        error = error + self.arithmetic.activations.error * size + self.rounding(box.size)
        error += OWN * (size + np.abs(slope) * x.box.size + np.abs(low) + np.abs(high))
        return self._combined([(slope, x)], (low + high) / 2, (high - low) / 2 + error, box)

    def _sum(self, matrices: Sequence[Array], xs: Sequence[Form]) -> Form:
        """Each matrix is (sums, inputs), or has one of those for each row."""
        for matrix, x in zip(matrices, xs, strict=True):
            if x.linear.shape[2] and x.computed and np.count_nonzero(matrix) > matrix.shape[-1]:
                self._share(x)
        weights = np.concatenate(matrices, axis=-1)
        sizes, inputs = np.abs(weights), side_by_side(*(x.box for x in xs)).size
        if not inputs.max() <= self.arithmetic.largest:
            raise MayOverflow
        centre = _times(weights, np.hstack([x.centre for x in xs]))
        rest = _times(sizes, np.hstack([x.rest + OWN * x.size for x in xs]))
        linear = added([matrix @ x.linear for matrix, x in zip(matrices, xs, strict=True)])
        exact = self.form(centre, linear, rest)

        # The positive terms and the negative ones add up to `total`, and differ by the sum.
        total, terms = _times(sizes, inputs), _times(np.sign(sizes), np.sign(inputs))
        partial, u = np.minimum((total + exact.box.size) / 2, total), self.arithmetic.roundoff
        error = u * (total + np.maximum(terms - 1, 0) * partial * np.exp(u * terms))
        flushed = terms * (2 + inputs.max(1, keepdims=True)) + sizes.sum(-1)
        error += 2 * self.arithmetic.tiny * flushed + OWN * (total + error + exact.size) + FLOOR
        if not (partial + error <= self.arithmetic.largest).all():
            raise MayOverflow
        box = Box(exact.box.lo - error, exact.box.hi + error)
        rest, radius = exact.rest + error, exact.radius + error
        return Form(exact.centre, exact.linear, rest, box, exact.norm, radius)

    def _share(self, x: Form) -> None:
        """Gives `rest` coordinates of e, so that all the sums that read x see the same error.

        One use may see x rounded to the dtype and another not, so a rounding stays behind.
        """
        rows, size, width = x.linear.shape
        if self.columns + size <= MOST_TERMS:
            linear = np.zeros((rows, size, self.columns + size))
            linear[..., :width] = x.linear
            linear[:, range(size), range(self.columns, self.columns + size)] = x.rest
            self.columns += size
            rest = 2 * self.rounding(x.box.size)
            vars(x).update(vars(self.form(x.centre, linear, rest, x.box)), computed=False)


def norms(x: Array) -> Array:
    """Along the last axis."""
    return np.asarray(np.sqrt(np.vecdot(x, x)))


def added(parts: list[Array]) -> Array:
    """The sum of linear parts of any widths. It overwrites the widest."""
    total, *others = sorted(parts, key=lambda part: -part.shape[2])
    for part in others:
        total[..., : part.shape[2]] += part
    return total


def _times(matrix: Array, x: Array) -> Array:
    return np.asarray(x @ matrix.T if matrix.ndim == 2 else (matrix @ x[..., None])[..., 0])


def _chord(
    f: Callable[[Array], Array], x: Box, turn: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    """A slope, a middle and a gap, such that f(v) is within the gap of slope * v + middle.

    Any slope is sound: f(v) - slope * v is extreme at an end, or at plus or minus `turn(slope)`.
    For tanh it is flat there, so an error of 2^-24 in that place costs less than 2^-48.
    """
    ends = f(x.lo), f(x.hi)
    slope = np.where(x.hi > x.lo, (ends[1] - ends[0]) / (x.hi - x.lo), 0).clip(FLOOR, 1)
    place = turn(slope)
    points = x.lo, x.hi, place.clip(*x), (-place).clip(*x)
    values = [y - slope * v for y, v in zip((*ends, *map(f, points[2:])), points, strict=True)]
    least, most = np.min(values, 0), np.max(values, 0)
    own = OWN * (np.abs(ends[0]) + np.abs(ends[1]) + slope * x.size)
    return slope, (least + most) / 2, (most - least) / 2 + own
