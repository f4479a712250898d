"""Interval rules for powers and for stock norm layers, whose errors are relative.

Each gives a box before its last rounding, with NaN or infinite ends where a result may be either.
"""

import numpy as np

from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.verify.checker.domains.boxes import Box

_OWN = 2.0**-52
_ROUNDINGS = 16  # a runtime's function errs by as much as this many roundings


def power(arithmetic: Arithmetic, x: Box, exponent: float) -> Box:
    """For 2, -1, and plus or minus 1/2. A runtime may take a tiny argument for 0."""
    tiny = arithmetic.tiny
    crosses = (x.lo <= tiny) & (x.hi >= -tiny)
    ends = np.power(x.lo, exponent), np.power(x.hi, exponent)
    lo = np.where(crosses, 0 if exponent > 0 else np.nan, np.minimum(*ends))
    box = _widened(arithmetic, lo, np.maximum(*ends))
    zero = (x.lo == 0) & (x.hi == 0) & (exponent > 0)
    return Box(box.lo if exponent == -1 else box.lo.clip(0), np.where(zero, 0, box.hi))


def _widened(arithmetic: Arithmetic, lo: Array, hi: Array) -> Box:
    share, tiny = _ROUNDINGS * arithmetic.roundoff + 8 * _OWN, max(arithmetic.tiny, 2.0**-1022)
    return Box(lo - share * np.abs(lo) - 4 * tiny, hi + share * np.abs(hi) + 4 * tiny)


def standardize(arithmetic: Arithmetic, x: Box, epsilon: float, centred: bool) -> Box:
    """Each row d, less its mean if `centred`, over s = sqrt(mean(d^2) + epsilon).

    For n entries of at most m, a runtime's result y is assumed to err by at most
    2 (n + 8) u (1 + |y|) (1 + m / s), however it takes the moments, while that is small.
    """
    n, largest = x.lo.shape[1], x.size.max(1, keepdims=True)
    own, d = 2 * (n + 8) * _OWN, x
    if centred:  # an entry is least where it is low and all the others are high
        ends = (a - (a + b.sum(1, keepdims=True) - b) / n for a, b in (x, x[::-1]))
        d = Box(next(ends) - own * largest, next(ends) + own * largest)
    least, most = np.maximum(np.maximum(d.lo, -d.hi), 0) ** 2, d.size**2
    low, high = (squares.sum(1, keepdims=True) for squares in (least, most))
    # A result rises with its own entry, and shrinks as the squares of the others grow.
    others = (low * (1 - own) - least).clip(0), high * (1 + own) - most
    lo, hi = (
        end / np.sqrt((end**2 + np.where(outwards, *others)) / n + epsilon)
        for end, outwards in ((d.lo, d.lo < 0), (d.hi, d.hi > 0))
    )
    square = low * (1 - own) / n + epsilon
    share = (2 * (n + 8) * arithmetic.roundoff + own) * (1 + largest / np.sqrt(square))
    safe = (share < 1 / 8) & (square > 2.0**60 * max(arithmetic.tiny, 2.0**-1022))
    safe &= 8 * n * largest**2 + 2 * epsilon <= arithmetic.largest
    share = np.where(safe, share, np.nan)
    return Box(lo - share * (1 + np.abs(lo)), hi + share * (1 + np.abs(hi)))
