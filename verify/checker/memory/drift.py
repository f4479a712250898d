"""How long linked cells follow their registers, and stack cells keep their values.

A step moves such a value v away from its ideal by at most `constant + factor * |v|`, and after t
steps |v| is at most `base + growth * t`. Where every gate is exact nothing moves at all, and the
only limit is how far the dtype can count. All of this is in exact fractions.
"""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from hardwire.networks.dtypes import Arithmetic
from hardwire.verify.checker.certificate import Invariant


class Leak(NamedTuple):
    constant: Fraction
    factor: Fraction


def distance(ends: Iterable[Fraction], ideal: Fraction) -> Fraction:
    return max(abs(end - ideal) for end in ends)


def with_rounding(leak: Leak, arithmetic: Arithmetic) -> Leak:
    """A step rounds at most two products and a sum, with gates and additions of at most 1."""
    u, tiny = Fraction(arithmetic.roundoff), Fraction(arithmetic.tiny)
    return Leak(leak.constant + u + 5 * tiny, leak.factor + 5 * u)


def magnitude(invariant: Invariant) -> tuple[Fraction, Fraction]:
    """`base` and `growth`. A stack's values are pushed between 0 and 1."""
    base = max((abs(Fraction(link.offset)) for link in invariant.links), default=Fraction(1))
    slope = max((abs(Fraction(link.slope)) for link in invariant.links), default=Fraction(0))
    return base + Fraction(invariant.tolerance), slope * invariant.stride


def is_exact(found: Iterable[Leak]) -> bool:
    return not any(map(any, found))


def exact_length(invariant: Invariant, arithmetic: Arithmetic) -> int | None:
    """The most steps after which the dtype still holds every linked cell exactly; None is all."""
    lengths = []
    for link in invariant.links:
        slope, offset = abs(Fraction(link.slope)), abs(Fraction(link.offset))
        quantum = Fraction(1, max(slope.denominator, offset.denominator))
        room = min(quantum * 2**arithmetic.bits, Fraction(arithmetic.largest)) - offset
        lengths.append(room // (slope * invariant.stride) if quantum >= arithmetic.tiny else 0)
    return min(lengths, default=None)


def holds(found: set[Leak], invariant: Invariant, arithmetic: Arithmetic) -> bool:
    """Whether the drift stays within the tolerance for `max_length` steps."""
    length = invariant.max_length
    if is_exact(found) and invariant.tolerance == 0:
        limit = exact_length(invariant, arithmetic)
        return limit is None or (length is not None and length <= limit)
    if length is None:
        return False
    constant, factor = with_rounding(worst(found), arithmetic)
    base, growth = magnitude(invariant)
    drift = length * (constant + factor * base) + factor * growth * length * (length - 1) / 2
    return drift <= invariant.tolerance


def worst(found: set[Leak]) -> Leak:
    return Leak(*map(max, zip(Leak(Fraction(0), Fraction(0)), *found, strict=True)))
