"""Whether a configuration can still lead to acceptance: what makes a next symbol legal."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, product

from hardwire.automata.analysis.clipping import Clipping
from hardwire.automata.analysis.graph import reached, useful_states
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Action, Move, Pop, Push, allows_top
from hardwire.automata.semantics.interpreter import HIDDEN, Config, Interpreter, Stack
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.walks import walk

# None where it could not be decided, as with two counters it sometimes cannot be.
Viability = Callable[[Config], bool | None]

# All that matters of a stack: the points of control from which it can be accepted.
Points = frozenset[object]

# With this top, control passes from the first point to the second, by the action if there is one.
_Rule = tuple[object, str | None, object, Action | None]

_ACCEPTED = ("accepted",)
_REMEMBERED = 2**20


def viability(machine: Machine) -> Viability:
    if machine.kind == "pda" and machine.depth is None:
        return PushdownViability(machine).is_viable
    if machine.kind in ("dfa", "nfa", "pdfa", "moore"):
        useful = useful_states(machine)
        return lambda config: config.state in useful
    return _Searched(machine).is_viable


def _rules(machine: Machine, tops: list[str | None]) -> list[_Rule]:
    """A point of control is a state, `_ACCEPTED`, or (n, k): move n before its action k."""
    rules: list[_Rule] = []
    for n, part in enumerate(machine.parts):
        target: object
        if isinstance(part, Move):
            source, actions, target = part.source, part.actions, part.target
        else:
            source, actions, target = part.state, (), _ACCEPTED
        points = [*((n, k) for k in range(len(actions))), target]
        for top in tops:
            if allows_top(part.guards, top):
                rules.append((source, top, points[0], None))
            for k, action in enumerate(actions):
                if isinstance(action, Push) or top is not None:
                    rules.append((points[k], top, points[k + 1], action))
        limits.MOVES.check(len(rules), machine.place())
    return rules


class PushdownViability:
    """Exact. For a point of control and a top symbol, it finds where control can be once that
    symbol is popped, and whether acceptance can come first. A stack's answer follows bottom up.
    """

    def __init__(self, machine: Machine) -> None:
        self._symbols, self._place = machine.stack_symbols, machine.place()
        tops = [None, *self._symbols]
        rules = _rules(machine, tops)
        self._ends: dict[tuple[object, str | None], set[object]] = defaultdict(set)
        for top in tops:
            self._ends[_ACCEPTED, top].add(_ACCEPTED)
        growing = True
        while growing:
            tick("working out the legal symbols")
            growing = False
            for point, top, after, action in rules:
                if isinstance(action, Push):
                    ends = set().union(
                        *(self._ends[p, top] for p in list(self._ends[after, action.symbol]))
                    )
                else:
                    ends = {after} if isinstance(action, Pop) else self._ends[after, top]
                growing |= not ends <= self._ends[point, top]
                self._ends[point, top] |= ends
        self._known: dict[int, tuple[Stack, Points]] = {}
        self._above: dict[tuple[str | None, Points], Points] = {}
        self._empty = self._points(None, frozenset([_ACCEPTED]))

    def is_viable(self, config: Config) -> bool:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        unknown, stack = [], config.stack
        while id(stack) not in self._known and stack.below:
            unknown.append(stack)
            stack = stack.below
        points = self._known.get(id(stack), (stack, self._empty))[1]
        for stack in reversed(unknown):
            points = self._points(stack.top, points)
            self._known[id(stack)] = stack, points
        return config.state in points

    def all_stacks(self) -> list[Points]:
        def above(below: Points) -> Iterator[Points]:
            return (self._points(top, below) for top in self._symbols)

        bounds = limits.CONFIGURATIONS, self._place
        return list(walk([self._empty], above, *bounds, progress="working out the legal symbols"))

    def is_viable_over(self, hidden: Points, config: Config) -> bool:
        """If its stack rests on HIDDEN, and that stands for a stack with these points."""
        floor = config.stack
        while floor.below:
            floor = floor.below
        points = hidden if floor is HIDDEN else self._empty
        for top in config.stack.word():
            points = self._points(top, points)
        return config.state in points

    def _points(self, top: str | None, below: Points) -> Points:
        """The viable points with `top` on a stack whose own viable points are `below`."""
        if (top, below) not in self._above:
            ends = self._ends.items()
            self._above[top, below] = frozenset(p for (p, x), to in ends if x == top and to & below)
        return self._above[top, below]


class _Searched:
    """Yes by finding a path, smallest counters first. No by running out of configurations, after
    dropping those that cannot accept even if large counters may shrink at will.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine, self._interpreter = machine, Interpreter(machine)
        self._known: dict[Config, bool | None] = {}
        self._hopeful: dict[Config, bool] = {}
        self._clipping = Clipping(machine.counters, [2] * len(machine.counters))

    def is_viable(self, config: Config) -> bool | None:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if config not in self._known:
            self._search(config)
        return self._known[config]

    def _successors(self, config: Config) -> Iterator[Config]:
        for symbol in (None, *self._machine.alphabet):
            yield from (after for _, after in self._interpreter.moves(config, symbol))

    def _search(self, start: Config) -> None:
        order, parents = count(1), dict[Config, Config | None]({start: None})
        queue, budget = [(0, 0, start)], 20_000 + 50 * sum(map(abs, start.counters))
        while queue and len(parents) < budget:
            tick()
            config: Config | None = heapq.heappop(queue)[2]
            assert config
            if self._known.get(config) or self._interpreter.is_final(config):
                while config:
                    self._known[config], config = True, parents[config]
                return
            if self._known.get(config) is not False and self._is_hopeful(config):
                for after in self._successors(config):
                    if after not in parents:
                        parents[after] = config
                        size = -1 if self._known.get(after) else sum(map(abs, after.counters))
                        heapq.heappush(queue, (size + after.stack.depth, -next(order), after))
        self._known |= {start: None} if queue else dict.fromkeys(parents, False)

    def _is_hopeful(self, config: Config) -> bool:
        """Whether acceptance is reachable when counters are known only as <= -2, -1, 0, 1, >= 2."""
        if not config.counters:
            return True
        start = Config(config.state, self._clipping.clipped(config.counters))
        if start not in self._hopeful:
            after = cache(lambda c: () if c in self._hopeful else [*self._clipped_successors(c)])
            found = list(walk([start], after, limits.CONFIGURATIONS, self._machine.place()))
            goals = (c for c in found if self._hopeful.get(c) or self._interpreter.is_final(c))
            hopeful = reached(((target, c) for c in found for target in after(c)), goals)
            self._hopeful |= {source: source in hopeful for source in found}
        return self._hopeful[start]

    def _clipped_successors(self, config: Config) -> Iterator[Config]:
        for symbol in self._machine.alphabet:
            for move, after in self._interpreter.moves(config, symbol):
                ranges = self._clipping.arrivals(config.counters, move, after.counters)
                limits.CONFIGURATIONS.check(math.prod(map(len, ranges)), self._machine.place())
                yield from (Config(after.state, values) for values in product(*ranges))
