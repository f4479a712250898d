"""The arithmetic kernel: each operation's box holds every result that a runtime could give.

A runtime may add in any order, fuse multiplies with adds, keep intermediate results in a wider
type, and flush tiny ones to zero. Our own arithmetic is float64, and is rounded outwards.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.verify.checker.domains import scaling
from hardwire.verify.checker.domains.boxes import Batch, Box

_OWN_ROUNDOFF = 2.0**-52
_OWN_TINY = 2.0**-1022
_OWN_FUNCTIONS = 2.0**-50  # the absolute error that we allow NumPy's tanh and SciPy's expit
_EXPONENT = 0x7FF << 52  # with only these bits, a float64 is the power of two at or below its size

Matrix: TypeAlias = "csr_array[Any]"


class MayOverflow(Exception):
    """Some order of evaluation might give an infinity, and then a NaN."""


class Sums:
    """A matrix, each of whose rows is one sum of products for a runtime to compute."""

    def __init__(self, matrix: Matrix, cuts: Iterable[int] = ()) -> None:
        """`cuts` part the columns into groups that tend to vary apart, which only saves work."""
        self.groups = [range(*ends) for ends in pairwise(sorted({0, *cuts, matrix.shape[1]}))]
        self.matrix, self.parts = matrix, _parts(matrix)
        self.small = (
            [part.toarray() for part in self.parts] if np.prod(matrix.shape) < 2**15 else []
        )
        self.used = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
        self.weight = abs(matrix) @ np.ones(matrix.shape[1])
        # The largest power of two that divides every weight in each row.
        self.quantum = np.full(matrix.shape[0], np.inf)
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        np.minimum.at(self.quantum, rows, quantum_of(matrix.data))

    def cut(self, rows: Array, columns: Array) -> list[Any]:
        """`parts`, for some sums and some inputs alone."""
        if self.small:
            return [part[rows][:, columns] for part in self.small]
        parts = _parts(cut := self.matrix[rows][:, columns])
        is_full = 8 * cut.nnz > len(rows) * len(columns)
        return [part.toarray() for part in parts] if is_full else parts


def quantum_of(x: Array) -> Array:
    """The largest power of two that divides each. Every one divides 0."""
    fraction, exponent = np.frexp(np.abs(x))
    digits = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(x == 0, np.inf, np.ldexp((digits & -digits) * 1.0, exponent - 53))


def _parts(matrix: Matrix) -> list[Matrix]:
    """The positive weights, the sizes of the negative ones, and a 1 for each weight."""
    parts = np.maximum(matrix.data, 0), np.maximum(-matrix.data, 0), np.ones(matrix.nnz)
    return [csr_array((data, matrix.indices, matrix.indptr), matrix.shape) for data in parts]


def _totals(parts: list[Any], x: Box) -> list[Array]:
    """Six totals for each sum and box, (boxes, sums), which add across sets of inputs.

    They are the most and the least that the positive terms come to, the same for the negative
    terms, how many terms may not be 0, and how many have an input that may not be an integer.
    """
    (positive, negative, present), lo, hi = parts, x.lo.T, x.hi.T
    up, down = np.maximum(np.hstack([hi, lo]), 0), np.maximum(-np.hstack([lo, hi]), 0)
    counted = np.hstack([(lo != 0) | (hi != 0), (lo != hi) | (lo != np.floor(lo))], dtype=float)
    pairs = positive @ up + negative @ down, positive @ down + negative @ up, present @ counted
    rows = [np.ascontiguousarray(pair.T) for pair in pairs]
    return [total for both in rows for total in (both[: len(x.lo)], both[len(x.lo) :])]


class Intervals:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic, self._exact = arithmetic, arithmetic.activations
        self._tiny = max(arithmetic.tiny, _OWN_TINY)

    def affine(self, sums: Sums, rows: Array, x: Batch) -> Box:
        """The sums at `rows` for each box of `x`, as (len(x), len(rows))."""
        shared = sums.used.copy()
        shared[x.columns] = False
        base = Box(*(np.where(shared, end, 0)[None] for end in x.base))
        if (whole := self._whole_sums(sums, rows, base, x)) is not None:
            return Box(whole, whole)
        largest = base.size.max()
        totals = _totals([part[rows] for part in sums.small] or _parts(sums.matrix[rows]), base)
        for group in sums.groups:
            used = sums.used[x.columns] & (group.start <= x.columns) & (x.columns < group.stop)
            if used.any():
                # Siblings share their state and cousins their symbol: each is summed once.
                part, copies = x.part.only(used).distinct()
                largest = np.maximum(largest, part.size.max())
                more = _totals(sums.cut(rows, x.columns[used]), part)
                totals = [total + new[copies] for total, new in zip(totals, more, strict=True)]
        if not largest <= self.arithmetic.largest:
            raise MayOverflow
        up, least_up, down, least_down, terms, fractions = totals

        # No partial sum is larger than all the positive terms, or all the negative ones. If they
        # are whole multiples of the quantum and few enough to fit the significand, none is rounded.
        partial, room = np.maximum(up, down), self._room(sums.quantum[rows])
        exact = (terms == 0) | ((fractions == 0) & (partial <= room))
        error: Array = np.zeros(1)
        if not exact.all():
            # Each product is rounded, and each partial sum, and any of them may be flushed.
            u = self.arithmetic.roundoff
            error = u * (up + down + (terms - 1) * partial * np.exp(u * terms))
            error += (terms + 8) * _OWN_ROUNDOFF * (up + down + error)
            error += self._tiny * (terms * (2 + largest) + sums.weight[rows]) * 2
            error[exact] = 0
        if not (partial + error <= self.arithmetic.largest).all():
            raise MayOverflow
        ends = least_up - down - error, up - least_down + error
        return Box(*(np.broadcast_to(end, (len(x), len(rows))) for end in ends))

    def _whole_sums(self, sums: Sums, rows: Array, base: Box, x: Batch) -> Array | None:
        """The sums, if the inputs are such small integers that no runtime rounds, and nor do we."""
        used = sums.used[x.columns]
        part = x.part if used.all() else x.part.only(used)
        if not all(
            np.array_equal(lo, hi) and (lo == np.floor(lo)).all() for lo, hi in (base, part)
        ):
            return None
        largest = max(np.abs(box.lo).max(initial=1) for box in (base, part))
        room = np.minimum(self._room(sums.quantum[rows]), self.arithmetic.largest)
        if not (largest <= self.arithmetic.largest and (sums.weight[rows] * largest <= room).all()):
            return None
        matrix = sums.small[0][rows] - sums.small[1][rows] if sums.small else sums.matrix[rows]
        return np.asarray(part.lo @ matrix[:, x.columns[used]].T + matrix @ base.lo[0], order="C")

    def _room(self, quantum: Array) -> Array:
        """How large a sum of whole multiples of `quantum` may grow with no rounding."""
        return np.asarray(quantum * 2.0 ** min(self.arithmetic.bits, 52) * (quantum >= self._tiny))

    def tanh(self, x: Box) -> Box:
        lo, hi = self._squash(np.tanh, x, -1, self._exact.tanh_one, self._exact.tanh_one)
        zero = (x.lo == 0) & (x.hi == 0)
        return Box(np.where(zero, 0, lo), np.where(zero, 0, hi))

    def sigmoid(self, x: Box) -> Box:
        return self._squash(expit, x, 0, self._exact.sigmoid_zero, self._exact.sigmoid_one)

    def softmax(self, mine: Box, other: Box) -> Box:
        """The first entry of a softmax of two."""
        gap = Box(_sum(mine.lo, -other.hi, -np.inf), _sum(mine.hi, -other.lo, np.inf))
        return self._squash(expit, gap, 0, self._exact.softmax_gap, self._exact.softmax_gap)

    def relu(self, x: Box) -> Box:
        return Box(np.maximum(x.lo, 0), np.maximum(x.hi, 0))

    def silu(self, x: Box) -> Box:
        ends = [end * expit(end) for end in self._finite(x)]
        dips = (x.lo < -1.27) & (x.hi > -1.29)  # it is least at -1.2785, where it is -0.27846
        true = Box(np.where(dips, -0.2785, np.minimum(*ends)), np.maximum(*ends))
        box = self._ramp(x, true, -np.inf, x.lo >= self._exact.vanishes)
        return Box(*(np.where(x.size == 0, 0, end) for end in box))

    def softplus(self, x: Box) -> Box:
        shortcut = 2.1e-9 * (x.hi > 20)  # above 20 torch returns x, which is this much too little
        true = Box(np.logaddexp(x.lo, 0) - shortcut, np.logaddexp(x.hi, 0))
        return self._ramp(x, true, 0, x.lo >= self._exact.vanishes)

    def exp(self, x: Box) -> Box:
        box = self._ramp(x, Box(*map(np.exp, x)), 0, np.False_)
        return Box(*(np.where(x.size == 0, 1, end) for end in box))

    def add(self, a: Box, b: Box) -> Box:
        return self._finite(self.rounded(Box(_sum(a.lo, b.lo, -np.inf), _sum(a.hi, b.hi, np.inf))))

    def power(self, x: Box, exponent: float) -> Box:
        return self.bounded(scaling.power(self.arithmetic, x, exponent))

    def bounded(self, x: Box) -> Box:
        return self._finite(self.rounded(self._finite(x)))

    def multiply(self, a: Box, b: Box) -> Box:
        return self._finite(self._multiply(a, b))

    def accumulate(self, forget: Box, cell: Box, step: Box) -> Box:
        """An LSTM's forget * cell + step. It cannot overflow: a large cell absorbs a step of 1."""
        kept = self._multiply(forget, cell)
        total = self.rounded(Box(_sum(kept.lo, step.lo, -np.inf), _sum(kept.hi, step.hi, np.inf)))
        if not self._exact.in_range:  # but a gate that passes 1 compounds
            self._finite(Box(*(np.where(forget.hi > 1, end, 0) for end in total)))
        return total

    def blend(self, gate: Box, old: Box, new: Box) -> Box:
        """A GRU's gate * old + (1 - gate) * new, computed so or as (old - new) * gate + new."""
        size = self._finite(Box(-old.size - new.size, old.size + new.size)).hi
        error = (5 * self.arithmetic.roundoff + 4 * _OWN_ROUNDOFF) * size + 5 * self._tiny
        # Either form copies `old` without rounding if the gate is 1 and both are -1, 0 or 1.
        signs = [(x.lo == x.hi) & (x.lo == np.sign(x.lo)) for x in (old, new)]
        error = np.where((gate.lo == 1) & signs[0] & signs[1], 0, error)
        lows, highs = [], []
        for z in gate:  # where it may leave [0, 1], one of the two shares is negative
            lows.append(z * np.where(z < 0, *old[::-1]) + (1 - z) * np.where(z > 1, *new[::-1]))
            highs.append(z * np.where(z < 0, *old) + (1 - z) * np.where(z > 1, *new))
        lo, hi = np.minimum(*lows) - error, np.maximum(*highs) + error
        return self._finite(
            Box(np.where(gate.hi == 0, new.lo, lo), np.where(gate.hi == 0, new.hi, hi))
        )

    def rounded(self, x: Box) -> Box:
        """Outwards to numbers of the dtype, which no rounding to it or to a wider type can pass."""
        if self.arithmetic.is_real:
            return x

        def down(end: Array) -> Array:
            power = (np.asarray(end, np.float64).view(np.int64) & _EXPONENT).view(np.float64)
            gap = (power * 2.0 ** (1 - self.arithmetic.bits)).clip(self._tiny, 2.0**1023)
            return np.asarray(np.floor(end / gap) * gap)

        return Box(down(x.lo), -down(-x.hi))

    def _squash(
        self, true: Callable[[Array], Array], x: Box, floor: float, low: float, high: float
    ) -> Box:
        """A rising function that a runtime gets nearly right, and exactly right far from 0."""
        box = Box(*(np.where(x.lo >= high, 1.0, floor) for _ in x))
        between = ~((x.lo >= high) | (x.hi <= -low))
        error = self._exact.error + _OWN_FUNCTIONS
        lo, hi = true(x.lo[between]) - error, true(x.hi[between]) + error
        if self._exact.in_range:
            lo, hi = lo.clip(floor, 1), hi.clip(floor, 1)
        box.lo[between], box.hi[between] = self.rounded(Box(lo, hi))
        return box

    def _ramp(self, x: Box, true: Box, floor: float, copies: Array | np.bool_) -> Box:
        """An unbounded function that is exactly 0 far below 0, and exactly x where it `copies`."""
        error = (self._exact.error + 8 * _OWN_FUNCTIONS) * np.maximum(true.size, 1)
        near = Box(np.maximum(true.lo - error, floor), true.hi + error)
        gone = x.hi <= -self._exact.vanishes
        ends = (np.where(gone, 0, np.where(copies, *pair)) for pair in zip(x, near, strict=True))
        return self._finite(self.rounded(Box(*ends)))

    def _multiply(self, a: Box, b: Box) -> Box:
        lows, highs = [], []
        for p in a[: 2 - np.array_equal(*a)]:  # a point has one end
            for q in b[: 2 - np.array_equal(*b)]:
                zero = (p == 0) | (q == 0)
                product = np.where(zero, 0, p) * np.where(zero, 0, q)
                low = high = product
                if not (exact := zero | (np.abs(p) == 1) | (np.abs(q) == 1)).all():
                    shifts = (np.abs(np.frexp(p)[0]) == 0.5) | (np.abs(np.frexp(q)[0]) == 0.5)
                    exact |= shifts & (np.abs(product) > _OWN_TINY) & np.isfinite(product)
                    low = np.where(exact, product, np.nextafter(product, -np.inf))
                    high = np.where(exact, product, np.nextafter(product, np.inf))
                lows.append(low)
                highs.append(high)
        return self.rounded(Box(reduce(np.minimum, lows), reduce(np.maximum, highs)))

    def _finite(self, x: Box) -> Box:
        if not (x.size <= self.arithmetic.largest).all():
            raise MayOverflow
        return x


def _sum(a: Array, b: Array, towards: float) -> Array:
    """a + b, rounded towards one infinity. Knuth's two-sum gives the rounding error exactly."""
    total = a + b
    virtual = total - a
    error = (a - (total - virtual)) + (b - virtual)
    return np.where(error * np.sign(towards) > 0, np.nextafter(total, towards), total)
