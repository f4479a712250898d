"""Conditions on counters, as unions of boxes with one set of clipped values a counter."""

from collections.abc import Iterable
from itertools import combinations, product
from math import prod

from hardwire.base import limits
from hardwire.compiler.ir.circuit import Signs

ANY = frozenset(range(-2, 3))


def union_of(conjunctions: Iterable[Signs]) -> tuple[Signs, ...]:
    """Few boxes for "one of these conjunctions holds": those that differ in one counter merge."""
    boxes = [dict(box) for box in conjunctions]
    merging = True
    while merging:
        merging = False
        for first, second in combinations(boxes, 2):
            both = {n: (first.get(n, ANY), second.get(n, ANY)) for n in first | second}
            if (
                sum(a != b for a, b in both.values()) <= 1
                or all(a <= b for a, b in both.values())
                or all(a >= b for a, b in both.values())
            ):
                boxes = [box for box in boxes if box is not first and box is not second]
                boxes.append({n: a | b for n, (a, b) in both.items() if a | b != ANY})
                merging = True
                break
    return tuple(tuple(sorted(box.items())) for box in boxes)


def thresholds(box: Signs) -> list[Signs]:
    """Disjoint boxes that one threshold each can test: beside other tests, `!= 0` is two cases."""
    if len(box) < 2:
        return [box]
    cases = [[(name, piece) for piece in _pieces(values)] for name, values in box]
    limits.UNITS.check(prod(map(len, cases)))
    return list(product(*cases))


def _pieces(values: frozenset[int]) -> list[frozenset[int]]:
    """All values but one are cut at the gap; `>= -1` and `<= 1` are cut beside 0."""
    if len(values) != len(ANY) - 1:
        return [values]
    (gap,) = ANY - values
    cut = {-2: -0.5, 2: 0.5}.get(gap, gap)
    return [frozenset(v for v in values if v < cut), frozenset(v for v in values if v > cut)]


def complement(union: Iterable[Signs]) -> Signs | None:
    """Everything outside `union`, if one threshold can test that."""
    boxes = list(union)
    if any(len(box) != 1 for box in boxes):
        return None
    outside = tuple(sorted((name, ANY - values) for ((name, values),) in boxes))
    distinct = len(dict(outside)) == len(outside)
    return outside if distinct and len(thresholds(outside)) == 1 else None


def relation(values: frozenset[int]) -> tuple[str, int]:
    """A point, all but a point, or a half-line, as a comparison with a number."""
    low, high = min(values), max(values)
    if (low, high) == (-2, 2):
        return "!=", min(ANY - values)
    if high == 2:
        return (">", low - 1) if low > 0 else (">=", low)
    if low == -2:
        return ("<", high + 1) if high < 0 else ("<=", high)
    return "==", low


def describe(box: Signs) -> str:
    tests = ["{} {} {}".format(name, *relation(values)) for name, values in box]
    return f" if {' and '.join(tests)}" if tests else ""
