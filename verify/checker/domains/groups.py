"""Interval rules for the operations that mix the coordinates of a value, (rows, size)."""

import numpy as np

from hardwire.networks.dtypes import DTYPES, Array
from hardwire.verify.checker.domains import scaling
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow, quantum_of

_SINGLE = DTYPES["float32"]  # a norm has its range and adds up in it, whatever the dtype
_ABSORBED = 2.0**-26  # a float32 is unchanged by adding less than this much of itself
_OWN_ROUNDOFF = 2.0**-52


def _grouped(x: Box, size: int) -> Box:
    return Box(*(end.reshape(len(end), -1, size) for end in x))


class Groups:
    def __init__(self, kernel: Intervals) -> None:
        self.kernel, self.arithmetic = kernel, kernel.arithmetic

    def gather(self, x: Box, indices: Array) -> Box:
        return x.at(slice(None), indices)

    def pool(self, x: Box, size: int) -> Box:
        """The sum of each run of `size`, in any order. It is exact as `Intervals.affine` says."""
        (lo, hi), u = (x := _grouped(x, size)), self.arithmetic.roundoff + _OWN_ROUNDOFF
        total, quantum = x.size.sum(2), quantum_of(lo).min(2)
        partial = np.maximum(hi.clip(0).sum(2), (-lo).clip(0).sum(2))
        tiny = max(self.arithmetic.tiny, 2.0**-1022)
        fits = (quantum >= tiny) & (partial <= quantum * 2.0 ** min(self.arithmetic.bits, 50))
        error = 2 * size * (u * np.exp(u * size) * total + tiny)
        error[(lo == hi).all(2) & fits] = 0
        if not (partial + error <= self.arithmetic.largest).all():
            raise MayOverflow
        return self.kernel.rounded(Box(lo.sum(2) - error, hi.sum(2) + error))

    def standardize(self, x: Box, epsilon: float, centred: bool) -> Box:
        return self.kernel.bounded(scaling.standardize(self.arithmetic, x, epsilon, centred))

    def normalize(self, x: Box, size: int, epsilon: float, mean: bool) -> Box:
        """Each run of `size`, times rsqrt of epsilon plus the sum, or the mean, of its squares."""
        groups, share = _grouped(x, size), size if mean else 1
        most, least = groups.size**2, np.maximum(groups.lo, -groups.hi).clip(0) ** 2
        # Each square, partial sum and quotient is rounded, and so is epsilon. Any may be flushed.
        error = np.expm1((size + 4) * 2 * _SINGLE.roundoff) + 2 * _SINGLE.activations.error
        if not mean:  # a key's squares, their total and its root may be rounded to bfloat16
            error += 4 * self.arithmetic.roundoff
        flushed = (2 * size + 4) * _SINGLE.tiny
        low, high = (squares.sum(2) / share + epsilon for squares in (least, most))
        if not (error < 0.5 and (low > 2 * flushed).all() and (high * share < 2.0**126).all()):
            raise MayOverflow
        factor = Box((1 - error) / np.sqrt(high + flushed), (1 + error) / np.sqrt(low - flushed))

        # The largest entries are one power of two, and absorb the rest: any order gives their sum.
        top = most.max(2)
        tops = (least == top[..., None]) & (groups.lo == groups.hi)
        rest = np.where(tops, 0, most).sum(2) + epsilon * share
        square = tops.sum(2) * top / share
        exact = (rest < top * _ABSORBED) & (top > 2.0**-64) & _is_power_of_four(square)
        exact &= (np.frexp(groups.size.max(2))[0] == 0.5) & (share & (share - 1) == 0)
        exact &= self.arithmetic.activations.vanishes < np.inf
        ends = (np.where(exact, 1 / np.sqrt(square), end).repeat(size, 1) for end in factor)
        return self.kernel.multiply(x, Box(*ends))


def _is_power_of_four(x: Array) -> Array:
    fraction, exponent = np.frexp(x)
    return np.asarray((fraction == 0.5) & (exponent % 2 == 1))
