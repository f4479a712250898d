"""What is asked of a subject on each string: the machine's answers, where they are to count."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, cast

from hardwire.automata.analysis.coreachability import Viability, viability
from hardwire.automata.analysis.legality import CounterLegality, Legal, StackLegality
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.base.errors import HardwireError
from hardwire.networks.heads import Head, Outputs, head_named, require_suited

Errors = Literal["both", "false-accepts", "false-rejects"]
# The machine's state and that of `within`. Either is falsy once it can accept nothing more.
Position = tuple[Any, Any]
# For a position that stands for many: the direction in which each counter may lie further out.
# Its stacks may then rest on HIDDEN too.
Away = tuple[int, ...] | None
# What a proof must show of each output: a sign as in `expected`, or the ends of a probability.
Demand = tuple[float, ...] | tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Question:
    machine: Machine
    within: Machine | None = None  # only its strings are judged, be they whole strings or prefixes
    errors: Errors = "both"
    outputs: tuple[str, ...] | None = None  # what the head's scores stand for, if they have names
    head: str = "accept"  # whose demands the subject must meet
    # What runs the machine. Proofs and legal symbols need the interpreter's sets of configurations.
    runner: Callable[[Machine], Any] = Interpreter
    # If set, each output is held to a pdfa's probability, after every prefix that is possible.
    tolerance: float | None = None
    named: Machine | None = None  # what the user gave, if `within` is for its prefixes

    def __post_init__(self) -> None:
        object.__setattr__(self, "machine", self.machine.moore)
        require_suited(self.head, self.machine)
        if self.machine.outputs and self.errors != "both":
            raise HardwireError(f"outputs are compared here, so there are no {self.errors}")

    @cached_property
    def engine(self) -> Any:
        return Interpreter(self.machine) if self.outputs else self.runner(self.machine)

    @cached_property
    def _scope(self) -> Interpreter | None:
        return Interpreter(self.within) if self.within else None

    @cached_property
    def _viable(self) -> Viability:
        return viability(self.machine)

    @cached_property
    def _legal(self) -> Callable[[Any, tuple[int, ...]], Legal]:
        return (CounterLegality if self.machine.counters else StackLegality)(self.machine).legal

    @cached_property
    def head_type(self) -> Head:
        return head_named(self.head)

    @property
    def start(self) -> Position:
        return self.engine.start, self._scope.start if self._scope else True

    def step(self, position: Position, symbol: str) -> Position:
        state, scope = position
        scope = self._scope.step(scope, symbol) if self._scope else True
        return self.engine.step(state, symbol), scope

    def matters(self, position: Position, away: Away = None) -> bool:
        """False only if nothing is asked of this string or of any that begins with it."""
        state, scope = position
        hopeful = state or self.errors != "false-rejects"  # a dead machine demands no yes
        return bool(scope and hopeful) and self.head_type.matters(self, state, away)

    def expected(self, position: Position, away: Away = None) -> tuple[float, ...]:
        """For each score: 1 if it must say yes, -1 if no, 0 if either will do, NaN if undecided."""
        state, scope = position
        if self._scope and not self._scope.accepting(scope):
            return (0,) * len(self.outputs or [""])
        free = {"both": 0, "false-accepts": 1, "false-rejects": -1}[self.errors]
        demand = self.head_type.demand(self, state, away, self.outputs or ())
        return tuple(0 if answer == free else answer for answer in demand)

    def probabilities(self, position: Position) -> tuple[float, ...]:
        """A pdfa's, for each output. All are 0 after a prefix that is impossible."""
        row = next((self.machine.distributions[config.state] for config in position[0]), {})
        return tuple([row.get(symbol, 0.0) for symbol in self.outputs or ()])

    def demanded(self, position: Position, away: Away = None) -> Demand:
        expected = self.expected(position, away)
        if not self.tolerance:
            return expected
        room = self.tolerance - 2.0**-51  # for the rounding of the probability, and of these ends
        pairs = zip(self.probabilities(position), expected, strict=True)
        return tuple((p - room, p + room) if asked else (-math.inf, math.inf) for p, asked in pairs)

    # The rest is what a head may ask of the machine: see `Oracle`.

    def accepts(self, state: Any) -> bool:
        return bool(self.engine.accepting(state))

    def output(self, state: Any) -> str | None:
        return cast(Interpreter, self.engine).output(state)

    def is_viable(self, state: Any, away: Away) -> bool:
        if away is None or self.machine.is_finite:
            return self._legality(state) != -1
        return bool(self._legal(state, away).possible)

    def legal(self, state: Any, away: Away, outputs: Outputs) -> list[float]:
        if away is not None and not self.machine.is_finite:
            sure, possible = self._legal(state, away)
            illegal = -1 if possible else 0
            return [1 if s in sure else math.nan if s in possible else illegal for s in outputs]
        if (prefix := self._legality(state)) != 1:
            return [0 if prefix == -1 else math.nan] * len(outputs)
        end = 1 if self.accepts(state) else -1
        return [self._legality(self.engine.step(state, s)) if s else end for s in outputs]

    def _legality(self, configs: Iterable[Any]) -> float:
        answers = {self._viable(config) for config in configs}
        return 1 if True in answers else math.nan if None in answers else -1
