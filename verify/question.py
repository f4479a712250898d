"""What is asked of a subject on each string: the machine's answers, where they are to count."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from hardwire.automata.engines import Engine, engine
from hardwire.automata.interpreter import Interpreter
from hardwire.automata.machine import Machine
from hardwire.automata.viability import Viability, viability

Errors = Literal["both", "false-accepts", "false-rejects"]
# The machine's state and that of `within`. Either is falsy once it can accept nothing more.
Position = tuple[Any, Any]


@dataclass(frozen=True)
class Question:
    machine: Machine
    within: Machine | None = None
    errors: Errors = "both"
    outputs: tuple[str, ...] | None = None  # what a `next` or `lm` head scores; "" is the end
    listed: bool = False  # positions must hold plain sets of configurations, whatever the machine

    @cached_property
    def _key(self) -> Engine:
        return Interpreter(self.machine) if self.listed or self.outputs else engine(self.machine)

    @cached_property
    def _scope(self) -> Interpreter | None:
        return Interpreter(self.within) if self.within else None

    @cached_property
    def _viable(self) -> Viability:
        return viability(self.machine)

    @property
    def start(self) -> Position:
        return self._key.start, self._scope.start if self._scope else True

    def step(self, position: Position, symbol: str) -> Position:
        state, scope = position
        return self._key.step(state, symbol), self._scope.step(
            scope, symbol
        ) if self._scope else True

    def matters(self, position: Position) -> bool:
        """False only if nothing is asked of this string or of any that begins with it."""
        state, scope = position
        if self.outputs is not None:
            return bool(scope) and self._legality(state) != -1
        return bool(scope) and (bool(state) or self.errors != "false-rejects")

    def expected(self, position: Position) -> tuple[float, ...]:
        """For each score: 1 if it must say yes, -1 if no, 0 if either will do, NaN if undecided."""
        state, scope = position
        if self._scope and not self._scope.accepting(scope):
            return (0,) * len(self.outputs or [""])
        end = 1 if self._key.accepting(state) else -1
        answers: list[float] = [end]
        if self.outputs is not None:
            if (prefix := self._legality(state)) != 1:
                return (0 if prefix == -1 else math.nan,) * len(self.outputs)
            answers = [self._legality(self._key.step(state, s)) if s else end for s in self.outputs]
        free = {"both": 0, "false-accepts": 1, "false-rejects": -1}[self.errors]
        return tuple(0 if answer == free else answer for answer in answers)

    def _legality(self, configs: Iterable[Any]) -> float:
        answers = {self._viable(config) for config in configs}
        return 1 if True in answers else math.nan if None in answers else -1
