"""Finds the DFA of a counter machine or a PDA that has no real use for its unbounded memory.

A *view* knows counters up to a bound, and the top few cells of the stack. It guesses whatever else
a move needs, so the views make an NFA that has every real run. That NFA is exact if it accepts no
more with guesses than without, or if no string has both a run that accepts and one that does not.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import NamedTuple

from hardwire.automata.analysis.clipping import Clipping
from hardwire.automata.analysis.determinization import explore
from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move
from hardwire.automata.semantics.interpreter import EMPTY, HIDDEN, Config, Interpreter, OutOfSight
from hardwire.base.limits import Limit
from hardwire.base.strings import String
from hardwire.base.walks import walk

WORK = Limit(200_000, "steps of views of the memory")


class _View(NamedTuple):
    state: str | None  # None once the run has died
    counters: tuple[int, ...] = ()  # the bound stands for itself and all that lies beyond it
    top: String = ()
    whole: bool = True  # whether nothing lies under `top`


_Run = tuple[_View, bool]  # and whether it got there without a guess
_Runs = frozenset[_Run]
_Arrows = dict[str | None, list[_Run]]


class _Inexact(Exception):
    pass


def equivalent_dfa(machine: Machine, bound: int) -> Machine | None:
    """The minimal DFA, if views of this size show the language to be regular."""
    views, counters = _Views(machine, bound), (0,) * len(machine.counters)
    start = views.closed((_View(state, counters), True) for state in machine.starts)
    try:
        return minimize(explore(machine, start, views.successors, views.accepting))
    except _Inexact:
        return None


class _Views:
    def __init__(self, machine: Machine, bound: int) -> None:
        self._machine, self._interpreter, self._bound = machine, Interpreter(machine), bound
        self._clipping = Clipping(machine.counters, [bound] * len(machine.counters))
        self._row = cache(self._new_row)
        self._work, self._needs_guesses, self._disagrees = 0, False, False

    def accepting(self, runs: _Runs) -> bool:
        ends = {(self._row(view)[0], sure) for view, sure in runs}
        accepts = (True, True) in ends or (True, False) in ends
        self._needs_guesses |= accepts and (True, True) not in ends
        self._disagrees |= accepts and any(end is False for end, _ in ends)
        if self._needs_guesses and self._disagrees:
            raise _Inexact
        return accepts

    def successors(self, runs: _Runs) -> dict[str, _Runs]:
        self.accepting(runs)  # to give up early
        return {
            symbol: self.closed(after for run in runs for after in self._step(run, symbol))
            for symbol in self._machine.alphabet
        }

    def closed(self, runs: Iterable[_Run]) -> _Runs:
        return frozenset(walk(runs, lambda run: self._step(run, None)))

    def _spend(self, work: int) -> None:
        self._work += work
        WORK.check(self._work, self._machine.place())

    def _step(self, run: _Run, symbol: str | None) -> list[_Run]:
        arrows = self._row(run[0])[1][symbol]
        self._spend(1 + len(arrows))
        return [(view, sure and run[1]) for view, sure in arrows]

    def _new_row(self, view: _View) -> tuple[bool | None, _Arrows]:
        """Whether it accepts, and its moves. If it must see deeper, it only guesses a cell."""
        arrows: _Arrows = defaultdict(list)
        stack = (EMPTY if view.whole else HIDDEN).extended(view.top)
        config = Config(view.state or "", view.counters, stack)
        alive = view.state is not None
        self._spend(len(view.top))
        try:
            for symbol in (None, *self._machine.alphabet):
                for move, after in self._interpreter.moves(config, symbol) if alive else ():
                    arrows[symbol] += self._seen(view, move, after)
                if symbol is not None and not arrows[symbol]:
                    arrows[symbol] = [(_View(None), False)]
            return alive and self._interpreter.is_final(config), arrows
        except OutOfSight:
            deeper = [view._replace(top=(cell, *view.top)) for cell in self._machine.stack_symbols]
            guesses = [(guess, False) for guess in (view._replace(whole=True), *deeper)]
            return None, defaultdict(list, {None: guesses})

    def _seen(self, view: _View, move: Move, after: Config) -> list[_Run]:
        """The views that may follow `move`, which takes the least memory in `view` to `after`."""
        ranges, bound = self._clipping.arrivals(view.counters, move, after.counters), self._bound
        self._spend(count := math.prod(map(len, ranges)))
        word = after.stack.word()
        top, whole = word[-bound:], view.whole and len(word) <= bound
        return [(_View(after.state, values, top, whole), count == 1) for values in product(*ranges)]
