"""Finite control -> units: covers the arrows into each state with few rectangles."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.base.names import quote
from hardwire.compiler.circuit import START, Clause, Signs

_A = TypeVar("_A", bound=Hashable)
_B = TypeVar("_B", bound=Hashable)
_RELATIONS = {(-1,): "<", (0,): "==", (1,): ">", (-1, 0): "<=", (0, 1): ">=", (-1, 1): "!="}


class Label(NamedTuple):
    """What arrows must have in common to share a unit. Its names are ready to print."""

    target: str
    signs: Signs = ()
    tops: tuple[str | None, ...] | None = None
    push: str | None = None
    accepting: bool = False
    stack_text: str = ""  # `tops` and `push`, as a unit's name says them


@dataclass(frozen=True)
class Control:
    units: dict[str, Clause]
    labels: dict[str, Label]
    into: dict[str, list[str]]  # the units that lead into each state


def cover(arrows: Mapping[Label, list[tuple[str, str]]], start: str, place: Place) -> Control:
    """`arrows` has the (source state, symbol) pairs under each label."""
    rectangles: dict[str, tuple[Label, tuple[str, ...], tuple[str, ...]]] = {}
    into: dict[str, list[str]] = defaultdict(list, {start: [START]})
    for label, pairs in arrows.items():
        for sources, symbols in _rectangles(pairs):
            name = f"{' '.join(sources)} -> {label.target} on {' '.join(map(quote, symbols))}"
            name += _describe(label)
            rectangles[name] = label, sources, symbols
            into[label.target].append(name)
    limits.UNITS.check(len(rectangles), place)
    units = {
        name: Clause(tuple(u for s in sources for u in into[s]), symbols, label.tops, label.signs)
        for name, (label, sources, symbols) in rectangles.items()
    }
    return Control(units, {name: parts[0] for name, parts in rectangles.items()}, into)


def _rectangles(pairs: list[tuple[str, str]]) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Disjoint sources x symbols rectangles: equal rows merged, or equal columns if fewer."""
    if len(pairs) == 1:
        return [((pairs[0][0],), (pairs[0][1],))]
    by_rows = merge_equal_rows(pairs)
    if len(by_rows) == 1:
        return by_rows
    by_columns = [(rows, columns) for columns, rows in merge_equal_rows((b, a) for a, b in pairs)]
    return min(by_rows, by_columns, key=len)


def merge_equal_rows(pairs: Iterable[tuple[_A, _B]]) -> list[tuple[tuple[_A, ...], tuple[_B, ...]]]:
    rows: dict[_A, list[_B]] = defaultdict(list)
    for row, column in pairs:
        rows[row].append(column)
    merged: dict[frozenset[_B], list[_A]] = defaultdict(list)
    for row, columns in rows.items():
        merged[frozenset(columns)].append(row)
    return [(tuple(group), tuple(rows[group[0]])) for group in merged.values()]


def _describe(label: Label) -> str:
    tests = [f"{quote(name)} {_RELATIONS[tuple(sorted(signs))]} 0" for name, signs in label.signs]
    return (f" if {' and '.join(tests)}" if tests else "") + label.stack_text
