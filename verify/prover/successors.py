"""Guesses the view that follows a step, given what the network did with its memory."""

from functools import cache

from hardwire.automata.semantics.interpreter import Config, Configs, OutOfSight
from hardwire.verify.checker.certificate import ConfigView, Invariant, View
from hardwire.verify.checker.views import Case, Updates, Views, updated
from hardwire.verify.prover.plan import Goal, Plan, Stuck
from hardwire.verify.specification import Demand

Word = tuple[str, ...]

_MOST_IN_HAND = 24
_DEEPER = "the machine looks deeper into its stack than the network shows"


def _in_hand(configs: Configs) -> tuple[ConfigView, ...]:
    return tuple(sorted([ConfigView(c.state, c.stack.word(), ()) for c in configs]))


class Successors:
    """Keeps the invariant's list of views, and answers by their numbers."""

    def __init__(self, goal: Goal, invariant: Invariant, plan: Plan) -> None:
        machine = goal.machine
        self.views, self.plan, self._all = Views(goal, invariant), plan, invariant.views
        self._numbers: dict[View, int] = {}
        self._scales = [plan.scales.get(counter, 1) for counter in machine.counters]
        # With no stack to mirror it, the machine's is unrolled: a few levels are all that can help.
        self._most_in_hand = _MOST_IN_HAND if goal.equations.stack else 3
        self.expected = cache(self._expected)
        self.matters = cache(self.views.matters)
        self.cases = cache(lambda view, updates: self.views.cases(self._all[view], updates))
        self.effects, self.word = cache(self._effects), cache(self._word)
        self.after, self.survives = cache(self._after), cache(self._survives)
        self.row, self._view_at = cache(self._row), cache(self._view_of_point)

    def start(self) -> int:
        counters = tuple((scale, 0) for scale in self._scales)
        alive = self.views.alive(self.views.interpreter.start)
        configs = tuple(sorted(ConfigView(config.state, (), counters) for config in alive))
        scope = _in_hand(self.views.within.start) if self.views.within else ()
        return self._number(View(configs, (0,) * len(counters), 0, scope))

    def _number(self, view: View) -> int:
        if (number := self._numbers.get(view)) is None:
            if not self.views.is_definite(view):
                raise Stuck("a counter's sign is not settled by the cell that mirrors it")
            number = self._numbers[view] = len(self._all)
            self._all.append(view)
        return number

    def _row(self, number: int) -> tuple[int, ...]:
        """The view after each class of symbols, where views are points of the machine's table."""
        row = self.views.transitions.row(self.views.point(number))
        return tuple(map(self._view_at, row))

    def _view_of_point(self, point: int) -> int:
        configs, scope = self.views.transitions.points[point]
        view = View(_in_hand(configs), (), 0, _in_hand(scope) if self.views.within else ())
        for held in view.configs:
            self._require_room(held.hand)
        self.views.points[number := self._number(view)] = point
        return number

    def _require_room(self, hand: Word) -> None:
        if len(hand) > self._most_in_hand and not self.views.machine.is_finite:
            raise Stuck("the network's stack does not keep up with the machine's")

    def _expected(self, view: int) -> Demand:
        try:
            expected = self.views.expected(view)
        except OutOfSight:
            raise Stuck(_DEEPER) from None
        if any(demand != demand for demand in expected):  # a NaN
            raise Stuck("the legal symbols are not known to follow from the state and the tests")
        return expected

    def _stepped(self, view: View, registers: tuple[int, ...], symbol: str) -> list[Config]:
        try:
            return list(self.views.stepped(view, registers, symbol))
        except OutOfSight:
            raise Stuck(_DEEPER) from None

    def _survives(self, number: int, symbol: str) -> bool:
        return bool(self._stepped(self._all[number], self._all[number].registers, symbol))

    def _effects(self, number: int, symbol: str) -> Updates:
        """What the machine does to its counters: the updates of registers that no cell mirrors."""
        view, machine = self._all[number], self.views.machine
        for config in self.views.configs(view.configs, view.registers, self.views.cells(view)):
            for move, _ in self.views.interpreter.moves(config, symbol):
                return tuple(
                    (int(not resets), add) for resets, add in map(move.effect, machine.counters)
                )
        return ((0, 0),) * len(machine.counters)

    def _word(self, number: int, symbol: str) -> Word:
        """What a cell that is pushed now stands for: a block of what lies above the top cell."""
        view = self._all[number]
        after = self._stepped(view, view.registers, symbol)
        if self.views.machine.is_finite or not after:
            return ()
        words = (config.stack.word()[self.views.cells(view).depth :] for config in after)
        return min(words)[: self.plan.block]

    def _after(
        self,
        number: int,
        case: Case,
        symbol: str,
        updates: Updates,
        push: int,
        tops: tuple[int, ...],
    ) -> tuple[int, ...]:
        """The view for each of the kinds of cell that may then be on top."""
        view = self._all[number]
        word = self.views.invariant.kinds[push].word
        cells = self.views.cells(view).word() + word if push else ()
        registers = updated(case.near, updates)
        configs = []
        for config in self._stepped(view, case.near, symbol):
            stack = config.stack.word()
            if stack[: len(cells)] != cells:
                raise Stuck("the network's stack does not mirror the machine's")
            self._require_room(stack[len(cells) :])
            counters = self._counters(number, symbol, updates, config.counters, registers)
            configs.append(ConfigView(config.state, stack[len(cells) :], counters))
        within = self.views.within
        scope = _in_hand(within.step(self.views.scope(view.scope), symbol)) if within else ()
        held, clipped = tuple(sorted(configs)), self.views.clipped(registers)
        if any(case.away) and not self.views.follows(
            view, case, symbol, updates, push, held, scope
        ):
            raise Stuck("a cell forgets a count that the machine keeps")
        return tuple([self._number(View(held, clipped, top, scope)) for top in tops])

    def _counters(
        self,
        number: int,
        symbol: str,
        updates: Updates,
        values: tuple[int, ...],
        registers: tuple[int, ...],
    ) -> tuple[tuple[int, int], ...]:
        """A counter that was reset does not depend on its register until that is reset too."""
        counters = []
        for n, value in enumerate(values):
            depends = (
                self._all[number].configs[0].counters[n][0] and self.effects(number, symbol)[n][0]
            )
            scale = self._scales[n] if depends or not updates[n][0] else 0
            if self.plan.marker is not None:
                scale = self._scales[n] * (-1 if value < 0 else 1)  # a stack holds only the size
            shift = value - scale * registers[n]
            if abs(shift) > 4 * self._scales[n] + self.views.invariant.stride:
                raise Stuck("a cell does not keep up with the counter that it mirrors")
            counters.append((scale, shift))
        return tuple(counters)
