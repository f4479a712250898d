"""A machine's table of transitions, for proofs whose views show its configurations whole."""

from functools import cache

from hardwire.automata.semantics.interpreter import Configs, Interpreter
from hardwire.verify.specification import Question

Point = tuple[Configs, Configs]  # those of the machine, and those of `within` if there is one


class Transitions:
    """Numbers points as they are met. Only the interpreter fills it, so provers may share it."""

    def __init__(self, question: Question, symbols: list[str], doomed: frozenset[str]) -> None:
        self._machine, self._symbols, self._doomed = Interpreter(question.machine), symbols, doomed
        self._within = Interpreter(question.within) if question.within else None
        self.points: list[Point] = []
        self.number, self.row = cache(self._number), cache(self._row)

    def _number(self, configs: Configs, scope: Configs) -> int:
        self.points.append((configs, scope))
        return len(self.points) - 1

    def _row(self, number: int) -> tuple[int, ...]:
        """The point after each of the symbols."""
        (configs, scope), row = self.points[number], []
        for symbol in self._symbols:
            after = self._machine.step(configs, symbol)
            if after and self._doomed:
                after = frozenset([config for config in after if config.state not in self._doomed])
            within = self._within.step(scope, symbol) if self._within else scope
            row.append(self.number(after, within))
        return tuple(row)
