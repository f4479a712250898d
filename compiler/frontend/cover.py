"""Finite control -> units: covers the arrows into each state with few staircases.

A rectangle is some states times some symbols. One threshold can test more than that: any
*staircase*, a set of rectangles whose symbols are nested. Give each of its h rectangles' states a
level, h for the widest down to 1, and each symbol the number of rectangles that have it. Then an
arrow is in the staircase exactly if the two levels add up to more than h.

Where several states can hold at once, each level must outweigh all the units of the levels below.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.compiler.ir.circuit import START, Clause, Signs
from hardwire.compiler.ir.expressions import Linear, Signal
from hardwire.compiler.ir.signs import describe

_A = TypeVar("_A", bound=Hashable)
_B = TypeVar("_B", bound=Hashable)
Rectangle = tuple[tuple[str, ...], tuple[str, ...]]


class Label(NamedTuple):
    """What arrows must have in common to share a unit. Its names are ready to print."""

    target: str
    signs: Signs = ()
    tops: tuple[str | None, ...] | None = None
    push: str | None = None
    answer: frozenset[str] = frozenset()  # the outputs that then say yes, where the stack decides
    note: str = ""  # ends a unit's name: what it asks of the stack and does to it, for one


@dataclass(frozen=True)
class Control:
    units: dict[str, Clause]
    labels: dict[str, Label]
    into: dict[str, list[str]]  # the units that lead into each state


def cover(
    arrows: Mapping[Label, list[tuple[str, str]]],
    starts: Iterable[str],
    height: int,
    place: Place,
    overlap: bool = False,
) -> Control:
    """`arrows` has each label's (source, symbol) pairs. A staircase has at most `height` steps."""
    stairs: dict[str, tuple[Label, list[Rectangle]]] = {}
    into: dict[str, list[str]] = defaultdict(list, {start: [START] for start in starts})
    for label, pairs in arrows.items():
        tick(f"covering moves: {len(stairs):,} units")
        for steps in (_by_symbol if overlap else staircases)(pairs, 1 if label.signs else height):
            name = spell(steps, f" -> {label.target}") + describe(label.signs) + label.note
            stairs[name] = label, steps
            into[label.target].append(name)
        limits.UNITS.check(len(stairs), place)
    units = {
        name: _in_any(steps, into) if overlap else in_staircase(steps, into, label.signs)
        for name, (label, steps) in stairs.items()
    }
    return Control(units, {name: label for name, (label, _) in stairs.items()}, into)


def spell(steps: Iterable[Rectangle], arrow: str) -> str:
    return ", ".join(
        f"{' '.join(sources)}{arrow} on {' '.join(map(quote, symbols))}"
        for sources, symbols in steps
    )


def in_staircase(
    steps: Sequence[Rectangle], into: Mapping[str, list[str]], signs: Signs = ()
) -> Clause:
    terms: dict[Signal, float] = {}
    for level, (sources, symbols) in enumerate(reversed(steps), 1):
        terms |= {("unit", unit): level for source in sources for unit in into[source]}
        for symbol in symbols:
            terms["symbol", symbol] = terms.get(("symbol", symbol), 0) + 1
    return Clause(Linear(terms, -len(steps)), len(steps), signs)


def _in_any(steps: Sequence[Rectangle], into: Mapping[str, list[str]]) -> Clause:
    """For nested sources, the most first, of which several may hold."""
    levels = {u: n for n, (sources, _) in enumerate(steps) for s in sources for u in into[s]}
    needs, peak = [], 0
    for level in range(len(steps)):
        needs.append(peak + 1)
        peak += needs[-1] * sum(n == level for n in levels.values())
    terms: dict[Signal, float] = {("unit", unit): needs[n] for unit, n in levels.items()}
    for need, (_, symbols) in zip(needs, steps, strict=True):
        terms |= {("symbol", symbol): peak - need + 1 for symbol in symbols}
    return Clause(Linear(terms, -peak), max(1, peak))


def _by_symbol(pairs: Sequence[tuple[str, str]], height: int) -> list[list[Rectangle]]:
    """Staircases that share no symbol, so which of them is on depends on the symbol alone."""
    chains = _chains([(symbol, source) for source, symbol in pairs], height)
    return [[(sources, symbols) for symbols, sources in chain] for chain in chains]


def staircases(pairs: Sequence[tuple[str, str]], height: int) -> list[list[Rectangle]]:
    """Disjoint staircases, widest step first: of whole rows, or of whole columns if fewer."""
    if len(pairs) == 1:
        return [[((pairs[0][0],), (pairs[0][1],))]]
    by_rows = _chains(pairs, height)
    if len(by_rows) == 1:
        return by_rows
    by_columns = _chains([(symbol, source) for source, symbol in pairs], height)
    return by_rows if len(by_rows) <= len(by_columns) else list(map(_transposed, by_columns))


def _chains(pairs: Iterable[tuple[str, str]], height: int) -> list[list[Rectangle]]:
    """Each row, from the longest down, joins the first chain whose last row contains it."""
    chains: list[list[Rectangle]] = []
    ends: dict[str, set[int]] = defaultdict(set)  # the open chains whose last row has each column
    for rows, columns in sorted(merge_equal_rows(pairs), key=lambda step: -len(step[1])):
        number = min(set.intersection(*(ends[column] for column in columns)), default=len(chains))
        if number == len(chains):
            chains.append([])
        for _, before in chains[number][-1:]:
            for column in before:
                ends[column].remove(number)
        chains[number].append((rows, columns))
        for column in columns if len(chains[number]) < height else ():
            ends[column].add(number)
    return chains


def _transposed(chain: list[Rectangle]) -> list[Rectangle]:
    steps = merge_equal_rows((b, a) for rows, columns in chain for a in rows for b in columns)
    return sorted(steps, key=lambda step: -len(step[1]))


def merge_equal_rows(pairs: Iterable[tuple[_A, _B]]) -> list[tuple[tuple[_A, ...], tuple[_B, ...]]]:
    rows: dict[_A, list[_B]] = defaultdict(list)
    for row, column in pairs:
        rows[row].append(column)
    merged: dict[frozenset[_B], list[_A]] = defaultdict(list)
    for row, columns in rows.items():
        merged[frozenset(columns)].append(row)
    return [(tuple(group), tuple(rows[group[0]])) for group in merged.values()]
