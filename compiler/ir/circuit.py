"""The circuit: the one form between machines and weights.

A unit is on or off. A control unit names the move that the machine has just made, so a state is
the sum of the units that lead into it, and a machine that has no move left has them all off. The
control of a deterministic machine has at most one on at a time.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from hardwire.compiler.ir.expressions import Linear, total

# Stands for the unit that is on before the first symbol. No real unit's name is one word.
START = "start"

# The values that each of some counters may have, in the order of their labels. They are clipped:
# 2 stands for any value from there up, and -2 for any from there down.
Signs = tuple[tuple[str, frozenset[int]], ...]


@dataclass(frozen=True)
class Clause:
    """True when `form` is positive and the counters have `signs`.

    `form` has whole weights on the truth values of units, symbols and tops of the stack.
    """

    form: Linear
    peak: int = 1  # `form` is never more than this; 1 wherever there are `signs`
    signs: Signs = ()

    def also(self, truth: Linear) -> "Clause":
        """The conjunction with something that is 0 or 1."""
        return replace(self, form=self.form + (truth - 1) * self.peak)


def one_of(units: Iterable[str], signs: Signs = ()) -> Clause:
    """For units of which at most one is on."""
    return Clause(total("unit", units), signs=signs)


def any_of(units: Iterable[str]) -> Clause:
    """For units that may be on together."""
    form = total("unit", units)
    return Clause(form, max(1, len(form.terms)))


@dataclass(frozen=True)
class Counter:
    name: str  # the machine's counter
    label: str  # what `Signs` and the names of units call the number that is stored for it
    step: Linear  # what is added to that number: -1, 0 or 1
    reset: Linear  # 1 where it is set to zero instead, else 0
    scale: int | None = None  # set if that number lags a step behind: the counts in each of its own


@dataclass(frozen=True)
class Circuit:
    alphabet: tuple[str, ...]
    units: Mapping[str, Clause]  # each comes on when its clause held before the step
    logits: tuple[tuple[Clause, ...], ...]  # each says yes when one of these holds after a string
    counters: tuple[Counter, ...] = ()
    cells: tuple[str, ...] = ()  # what the stack can hold
    pushes: Mapping[str, str] = field(default_factory=dict)  # unit -> cell; every other unit pops
    block: int = 1  # machine stack symbols in one cell
    tally: tuple[str, int] | None = None  # a counter, and how much of it each first cell holds
    members: Mapping[str, str] = field(default_factory=dict)  # unit -> state, if several can be on
    # For the head `lm`: what may follow each unit, and how probably. There are then no `logits`.
    predictions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
