"""Which configurations of a counter machine can still accept, for counters of any size.

Counters are clipped, so that the largest value stands for itself and all beyond it. A step inwards
from there may arrive anywhere within its reach, or stay. That gives a finite graph which holds
every real run. A node with no path to acceptance is surely doomed.

A node is surely viable if symbols can be chosen that lead to acceptance whichever of its targets
each step takes. One more argument lets such a plan loop: if it keeps shrinking one counter and
never grows it, it cannot do so for ever. A node may be neither, as it must be: with two counters
the question is undecidable.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from hardwire.automata.analysis.clipping import Clipping
from hardwire.automata.analysis.graph import reached
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Interpreter
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.walks import walk


class Step(NamedTuple):
    source: Config
    symbol: str
    # Of each counter's size. Its sign holds for all that `source` stands for.
    growth: tuple[int, ...]
    targets: frozenset[Config]


class Countdown:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._interpreter = machine, Interpreter(machine)
        amounts = [[abs(move.effect(n)[1]) for move in machine.moves] for n in machine.counters]
        # Every value is a multiple of the counter's unit, and no one step gets from its clip to 0.
        units = [math.gcd(*row) or 1 for row in amounts]
        clips = [
            max(row, default=0) + unit if name in machine.tested_counters else 0
            for name, row, unit in zip(machine.counters, amounts, units, strict=True)
        ]
        self.clipping = Clipping(machine.counters, clips, units)
        self.steps: dict[Config, list[Step]] = defaultdict(list)
        size, start = 0, self._interpreter.start
        for config in walk(start, lambda c: (t for step in self.steps[c] for t in step.targets)):
            tick(f"working out the legal symbols: {len(self.steps):,} configurations")
            for step in self._steps(config):
                self.steps[config].append(step)
                limits.MOVES.check(size := size + len(step.targets), machine.place())
            limits.STATES.check(len(self.steps), machine.place())
        self.final = set(filter(self._interpreter.is_final, self.steps))

    def _steps(self, source: Config) -> Iterator[Step]:
        machine = self._machine
        for symbol in machine.alphabet:
            for move, after in self._interpreter.moves(source, symbol):
                ranges = self.clipping.arrivals(source.counters, move, after.counters)
                limits.STATES.check(math.prod(map(len, ranges)), machine.place())
                targets = frozenset(Config(after.state, values) for values in product(*ranges))
                values = zip(source.counters, after.counters, strict=True)
                yield Step(source, symbol, tuple(abs(b) - abs(a) for a, b in values), targets)

    def hopeful(self) -> set[Config]:
        """All nodes but the surely doomed."""
        steps = (step for row in self.steps.values() for step in row)
        return reached(((target, s.source) for s in steps for target in s.targets), self.final)

    def viable(self) -> set[Config]:
        """Nodes all of whose configurations can accept."""
        viable = self.final
        while True:
            steps = (step for row in self.steps.values() for step in row)
            viable = _forced(viable, ((step.source, step.targets) for step in steps))
            known = len(viable)
            for n in range(len(self._machine.counters)):
                viable |= self._counting_down(n, viable)
            if len(viable) == known:
                return viable

    def _counting_down(self, n: int, goal: set[Config]) -> set[Config]:
        """The nodes with a plan that stays among them, shrinking counter `n`, until `goal`."""
        clip = self.clipping.clips[n]
        loop = {c for c in self.steps.keys() - goal if abs(c.counters[n]) == clip > 0}
        while True:
            tick()
            steps, safe = [step for config in loop for step in self.steps[config]], loop | goal
            shrinking = {s.source for s in steps if s.growth[n] < 0 and s.targets <= safe}
            level = ((step.source, step.targets) for step in steps if step.growth[n] <= 0)
            kept = _forced(goal | shrinking, level) & loop
            if kept == loop:
                return loop
            loop = kept


def _forced(goal: set[Config], steps: Iterable[tuple[Config, Iterable[Config]]]) -> set[Config]:
    """`goal`, and each source of a step whose targets are all in the result."""
    waiting: dict[Config, list[tuple[Config, set[Config]]]] = defaultdict(list)
    for source, targets in steps:
        missing = set(targets)
        for target in missing:
            waiting[target].append((source, missing))
    found, forced = list(goal), set(goal)
    for config in found:
        for source, missing in waiting[config]:
            missing.remove(config)
            if not missing and source not in forced:
                forced.add(source)
                found.append(source)
    return forced
