"""The circuit: the one form between machines and weights.

At most one unit is on at a time. It names the move that the machine has just made, so a state is
the sum of the units that lead into it, and a machine that has no move left has every unit off.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Stands for the unit that is on before the first symbol. Every real unit's name has an arrow.
START = "start"

# The signs (-1, 0, 1) that each of some counters may have, in the order of their names.
Signs = tuple[tuple[str, frozenset[int]], ...]


@dataclass(frozen=True)
class Clause:
    """True when one of `units` is on and each other part holds; None asks nothing."""

    units: tuple[str, ...]
    symbols: tuple[str, ...] | None = None
    tops: tuple[str | None, ...] | None = None  # the stack's top cell; None is the empty stack
    signs: Signs = ()


@dataclass(frozen=True)
class Counter:
    name: str
    steps: Mapping[str, int]  # what each symbol adds: -1 or 1, and 0 where it is not listed
    resets: frozenset[str]  # the symbols that set it to zero


@dataclass(frozen=True)
class Circuit:
    alphabet: tuple[str, ...]
    units: Mapping[str, Clause]  # each comes on when its clause held before the step
    accept: tuple[Clause, ...]  # the string is accepted when one of these holds after it
    counters: tuple[Counter, ...] = ()
    cells: tuple[str, ...] = ()  # what the stack can hold
    pushes: Mapping[str, str] = field(default_factory=dict)  # unit -> cell; every other unit pops
    block: int = 1  # machine stack symbols in one cell
