"""Conditions on the signs of counters, as unions of boxes with one set of signs a counter."""

from collections.abc import Collection, Iterable
from itertools import combinations, product

from hardwire.automata.machine import ALL_SIGNS, Guard, allowed_signs
from hardwire.base import limits
from hardwire.compiler.circuit import Signs

NONZERO = frozenset({-1, 1})


def union_of(conjunctions: Collection[tuple[Guard, ...]]) -> tuple[Signs, ...]:
    """Few boxes for "one of these conjunctions holds": those that differ in one counter merge."""
    if () in conjunctions:
        return ((),)
    boxes = [box for box in map(allowed_signs, conjunctions) if all(box.values())]
    merging = True
    while merging:
        merging = False
        for first, second in combinations(boxes, 2):
            both = {n: (first.get(n, ALL_SIGNS), second.get(n, ALL_SIGNS)) for n in first | second}
            if (
                sum(a != b for a, b in both.values()) <= 1
                or all(a <= b for a, b in both.values())
                or all(a >= b for a, b in both.values())
            ):
                boxes = [box for box in boxes if box is not first and box is not second]
                boxes.append({n: a | b for n, (a, b) in both.items() if a | b != ALL_SIGNS})
                merging = True
                break
    return tuple(tuple(sorted(box.items())) for box in boxes)


def thresholds(box: Signs) -> list[Signs]:
    """Disjoint boxes that one threshold each can test: beside other tests, `!= 0` is two cases."""
    if len(box) < 2:
        return [box]
    limits.UNITS.check(2 ** sum(signs == NONZERO for _, signs in box))
    cases = [
        [(name, frozenset({s})) for s in (-1, 1)] if signs == NONZERO else [(name, signs)]
        for name, signs in box
    ]
    return list(product(*cases))


def complement(union: Iterable[Signs]) -> Signs | None:
    """Everything outside `union`, if one threshold can test that."""
    boxes = list(union)
    if any(len(box) != 1 for box in boxes):
        return None
    outside = tuple(sorted((name, ALL_SIGNS - signs) for ((name, signs),) in boxes))
    distinct = len(dict(outside)) == len(outside)
    return outside if distinct and len(thresholds(outside)) == 1 else None
