"""The legal next symbols of infinitely many configurations at once.

A proof, like a network, sees memory only in part: a counter as "this or more", a stack as its top
over `HIDDEN`. A symbol is legal if some accepted string continues that way, which may depend on
the rest. So the answer is a pair of bounds, and it is settled where the two meet.
"""

from collections.abc import Iterable
from typing import NamedTuple

from hardwire.automata.analysis.coreachability import PushdownViability
from hardwire.automata.analysis.counter_reachability import Countdown
from hardwire.automata.machine import END, Machine
from hardwire.automata.semantics.interpreter import Config, Configs, Interpreter, OutOfSight


class Legal(NamedTuple):
    """Among the configurations that can still accept: legal in all, and perhaps legal in some."""

    sure: frozenset[str]
    possible: frozenset[str]  # empty if none can


def common(cases: Iterable[Legal]) -> Legal:
    viable = [case for case in cases if case.possible] or [Legal(frozenset(), frozenset())]
    sure, possible = zip(*viable, strict=True)
    return Legal(frozenset.intersection(*sure), frozenset.union(*possible))


class CounterLegality:
    def __init__(self, machine: Machine) -> None:
        countdown = Countdown(machine)
        self._clipping = countdown.clipping
        viable, hopeful = countdown.viable(), countdown.hopeful()
        self.cases: dict[Config, Legal] = {}  # for each clipped configuration that may be reached
        self._by_state: dict[str, list[Config]] = {}
        for config, steps in countdown.steps.items():
            end = [END] * (config in countdown.final)
            sure = [step.symbol for step in steps if step.targets <= viable]
            possible = [step.symbol for step in steps if step.targets & hopeful]
            self.cases[config] = Legal(frozenset(sure + end), frozenset(possible + end))
            self._by_state.setdefault(config.state, []).append(config)

    def legal(self, configs: Configs, away: tuple[int, ...] = ()) -> Legal:
        """The counters may also be anything further on, in the directions `away`."""
        cases = []
        for config in configs:
            nearest = self._clipping.clipped(config.counters)
            for case in self._by_state.get(config.state, ()):
                triples = zip(case.counters, nearest, away, strict=True)
                if all(value == near or (value - near) * way > 0 for value, near, way in triples):
                    cases.append(self.cases[case])
        return common(cases)


class StackLegality:
    def __init__(self, machine: Machine) -> None:
        self._interpreter, self._viability = Interpreter(machine), PushdownViability(machine)
        self._alphabet, self._hidden = machine.alphabet, self._viability.all_stacks()

    def legal(self, configs: Configs, away: tuple[int, ...] = ()) -> Legal:
        """Whatever stack `HIDDEN` stands for."""
        try:
            after = {symbol: self._interpreter.step(configs, symbol) for symbol in self._alphabet}
            end, cases = [END] * self._interpreter.accepting(configs), []
        except OutOfSight:
            return Legal(frozenset(), frozenset([*self._alphabet, END]))
        for hidden in self._hidden:
            legal = frozenset(
                symbol
                for symbol, reached in after.items()
                if any(self._viability.is_viable_over(hidden, config) for config in reached)
            ).union(end)
            cases.append(Legal(legal, legal))
        return common(cases)
