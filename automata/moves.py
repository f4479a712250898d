"""The parts of a machine: its moves and accepting states, with their guards and actions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from hardwire.base.names import quote

Probability = Fraction | float  # as it was written: a ratio or a decimal

ALL_SIGNS = frozenset({-1, 0, 1})
_SIGNS = {"==": frozenset({0}), "!=": frozenset({-1, 1}), ">": frozenset({1}), "<": frozenset({-1})}


@dataclass(frozen=True)
class CounterTest:
    counter: str
    relation: str  # to zero: ==, !=, > or <

    @property
    def signs(self) -> frozenset[int]:
        return _SIGNS[self.relation]

    def __str__(self) -> str:
        return f"{quote(self.counter)} {self.relation} 0"


@dataclass(frozen=True)
class StackTest:
    """`top == symbol` or `top != symbol`; with no symbol, `empty` or `not empty`."""

    equal: bool
    symbol: str | None = None

    def holds(self, top: str | None) -> bool:
        if self.equal:
            return top == self.symbol
        return top is not None and top != self.symbol

    def __str__(self) -> str:
        if self.symbol is None:
            return "empty" if self.equal else "not empty"
        return f"top {'==' if self.equal else '!='} {quote(self.symbol)}"


@dataclass(frozen=True)
class Add:
    counter: str
    amount: int

    def __str__(self) -> str:
        return f"{quote(self.counter)} {'-=' if self.amount < 0 else '+='} {abs(self.amount)}"


@dataclass(frozen=True)
class Reset:
    counter: str

    def __str__(self) -> str:
        return f"{quote(self.counter)} = 0"


@dataclass(frozen=True)
class Push:
    symbol: str

    def __str__(self) -> str:
        return f"push {quote(self.symbol)}"


@dataclass(frozen=True)
class Pop:
    def __str__(self) -> str:
        return "pop"


Guard = CounterTest | StackTest
Action = Add | Reset | Push | Pop


@dataclass(frozen=True, slots=True)
class Move:
    source: str
    target: str
    symbol: str | None  # None reads nothing: `on eps`
    guards: tuple[Guard, ...] = ()
    actions: tuple[Action, ...] = ()
    line: int = field(default=0, compare=False)
    probability: Probability | None = None  # in a pdfa, and never 0
    output: str | None = None  # what it emits

    def text(self, symbols: Iterable[str] = ()) -> str:
        """The move's line in a machine file; `symbols`, if given, stand in for its own."""
        return f"{quote(self.source)} -> {quote(self.target)} on {self.clause(symbols)}"

    def clause(self, symbols: Iterable[str] = ()) -> str:
        """The part of that line after `on`."""
        read = "eps" if self.symbol is None else " ".join(map(quote, symbols or [self.symbol]))
        done = [*map(str, self.actions), *([f"emit {quote(self.output)}"] if self.output else [])]
        actions = " do " + ", ".join(done) if done else ""
        return f"{read}{_if(self.guards)}{_with(self.probability)}{actions}"

    def effect(self, counter: str) -> tuple[bool, int]:
        """Whether the move resets `counter`, and what it adds after the last reset."""
        resets, amount = False, 0
        for action in self.actions:
            if action == Reset(counter):
                resets, amount = True, 0
            elif isinstance(action, Add) and action.counter == counter:
                amount += action.amount
        return resets, amount

    def stack_effect(self) -> tuple[int, tuple[str, ...]]:
        """How many symbols the move pops, and what it then leaves on top, the top first."""
        pops, word = 0, []
        for action in self.actions:
            if isinstance(action, Push):
                word.append(action.symbol)
            elif word:
                word.pop()
            else:
                pops += 1
        return pops, tuple(reversed(word))


@dataclass(frozen=True, slots=True)
class Accept:
    """Where a machine accepts or, if it has outputs, where it gives one."""

    state: str
    guards: tuple[Guard, ...] = ()
    line: int = field(default=0, compare=False)
    probability: Probability | None = None  # in a pdfa, of stopping there
    output: str | None = None

    def text(self, states: Iterable[str] = ()) -> str:
        word = "accept" if self.probability is None else "stop"
        if self.output is not None:
            word = f"output {quote(self.output)}"
        return f"{word} {' '.join(map(quote, states or [self.state]))}{self.clause()}"

    def clause(self) -> str:
        """The part of that line after the states."""
        return _if(self.guards) + _with(self.probability)


def _with(probability: Probability | None) -> str:
    return "" if probability is None else f" with {probability}"


def _if(guards: tuple[Guard, ...]) -> str:
    return " if " + " and ".join(map(str, guards)) if guards else ""


def allowed_signs(guards: Iterable[Guard]) -> dict[str, frozenset[int]]:
    """For each counter that `guards` test, the signs that pass them all."""
    signs: dict[str, frozenset[int]] = {}
    for guard in guards:
        if isinstance(guard, CounterTest):
            signs[guard.counter] = signs.get(guard.counter, ALL_SIGNS) & guard.signs
    return signs


def allows_top(guards: Iterable[Guard], top: str | None) -> bool:
    """Whether the stack tests among `guards` all hold. None is the top of the empty stack."""
    return all(guard.holds(top) for guard in guards if isinstance(guard, StackTest))
