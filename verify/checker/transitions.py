"""A machine's table of transitions, for proofs whose views show its configurations whole."""

from collections.abc import Hashable
from functools import cache
from itertools import repeat, starmap

from hardwire.automata.semantics.interpreter import Configs, Interpreter
from hardwire.verify.specification import Position, Question


class Transitions:
    """Numbers the machine's positions as they are met, as *points*. It has no counters.

    Only the interpreter and the question fill the table, so provers may share it.
    """

    def __init__(self, question: Question, symbols: list[str], doomed: frozenset[str]) -> None:
        self._machine, self._symbols, self._doomed = Interpreter(question.machine), symbols, doomed
        self._within = Interpreter(question.within) if question.within else None
        self._readable: dict[Hashable, list[str]] = {}
        self.points: list[Position] = []
        self.number, self.row = cache(self._number), cache(self._row)
        self.expected = cache(lambda point: question.demanded(self.points[point], ()))
        self.matters = cache(lambda point: question.matters(self.points[point], ()))

    def _number(self, configs: Configs, scope: Configs | bool) -> int:
        self.points.append((configs, scope))
        return len(self.points) - 1

    def _row(self, point: int) -> tuple[int, ...]:
        """The point after each of the symbols."""
        configs, scope = self.points[point]
        after = self._after(configs)
        if self._doomed:
            for symbol, found in after.items():
                after[symbol] = frozenset([c for c in found if c.state not in self._doomed])
        if within := self._within:
            steps = ((after.get(s, frozenset()), within.step(scope, s)) for s in self._symbols)
            return tuple(starmap(self.number, steps))
        points = {symbol: self.number(found, scope) for symbol, found in after.items()}
        return tuple(map(points.get, self._symbols, repeat(self.number(frozenset(), scope))))

    def _after(self, configs: Configs) -> dict[str, Configs]:
        """Where each symbol leads, though one on which no move applies may be left out.

        Whether a move applies depends only on the state, the top of the stack and its depth.
        """
        machine = self._machine
        seen = frozenset([(c.state, c.stack.top, c.stack.depth) for c in machine.closure(configs)])
        after = {s: machine.step(configs, s) for s in self._readable.get(seen, self._symbols)}
        if seen not in self._readable:
            self._readable[seen] = [symbol for symbol, found in after.items() if found]
        return after
