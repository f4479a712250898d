"""The machine's side of a proof: what a view stands for, by the machine's own interpreter."""

from itertools import product
from typing import NamedTuple

from hardwire.automata.semantics.interpreter import (
    EMPTY,
    HIDDEN,
    Config,
    Configs,
    Interpreter,
    Stack,
)
from hardwire.base.errors import listing
from hardwire.base.names import quote
from hardwire.verify.checker.certificate import ConfigView, Invariant, View
from hardwire.verify.checker.setting import Setting
from hardwire.verify.specification import Demand, Position

Updates = tuple[tuple[int, int], ...]
Held = tuple[ConfigView, ...]


class Case(NamedTuple):
    """Values of the registers: each is `near`, or any from there on in the direction `away`."""

    near: tuple[int, ...]
    away: tuple[int, ...]

    def probes(self) -> list[tuple[int, ...]]:
        """Two points settle a claim that is affine in each register."""
        if not any(self.away):
            return [self.near]
        return [self.near, tuple(r + away for r, away in zip(self.near, self.away, strict=True))]


NO_REGISTERS = Case((), ())


def updated(registers: tuple[int, ...], updates: Updates) -> tuple[int, ...]:
    return tuple([keep * registers[n] + add for n, (keep, add) in enumerate(updates)])


class Views:
    def __init__(self, setting: Setting, invariant: Invariant) -> None:
        question = setting.question
        self.question, self.machine, self.invariant = question, question.machine, invariant
        self.interpreter, self._doomed = Interpreter(self.machine), frozenset(invariant.doomed)
        if question.tolerance:  # a state that cannot stop still has probabilities to meet
            self._doomed = frozenset()
        self.within = Interpreter(question.within) if question.within else None
        self.transitions = setting.transitions(self._doomed)
        # With no register and no cell, a view stands for one point of the machine's table.
        self.are_points = not (self.machine.counters or setting.equations.stack)
        self.points: dict[int, int] = {}  # by the views' numbers

    def point(self, view: int) -> int:
        if view not in self.points:
            self.points[view] = self.transitions.number(*self._position(view))
        return self.points[view]

    def clipped(self, registers: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(max(-self.invariant.clip, min(self.invariant.clip, r)) for r in registers)

    def whole(self, view: View) -> Case:
        if not view.registers:
            return NO_REGISTERS
        return Case(view.registers, tuple(int(r / self.invariant.clip) for r in view.registers))

    def cases(self, view: View, updates: Updates) -> list[Case]:
        """Splits the view's registers so that each case has one clipped value after `updates`."""
        if not updates:
            return [NO_REGISTERS]
        choices = []
        for near, away, (keep, add) in zip(*self.whole(view), updates, strict=True):
            inwards = max(0, -away * add * keep)
            points = [(near + away * n, 0) for n in range(inwards)]
            choices.append([*points, (near + away * inwards, away)])
        return [
            Case(tuple(near for near, _ in choice), tuple(away for _, away in choice))
            for choice in product(*choices)
        ]

    def is_definite(self, view: View) -> bool:
        """Whether each counter has one sign throughout the view, so that guards have one answer."""
        return not view.registers or all(
            away * scale * (scale * near + shift) > 0
            for held in view.configs
            for near, away, (scale, shift) in zip(*self.whole(view), held.counters, strict=True)
            if away and scale
        )

    def floor(self, view: View) -> Stack:
        """The machine's stack below the top cell's word. A finite machine keeps it all in hand."""
        return HIDDEN if view.top and not self.machine.is_finite else EMPTY

    def cells(self, view: View) -> Stack:
        return self.floor(view).extended(self.invariant.kinds[view.top].word)

    def configs(self, described: Held, registers: tuple[int, ...], cells: Stack) -> Configs:
        configs = []
        for held in described:
            values = [a * registers[n] + b for n, (a, b) in enumerate(held.counters)]
            configs.append(Config(held.state, tuple(values), cells.extended(held.hand)))
        return frozenset(configs)

    def alive(self, configs: Configs) -> Configs:
        return frozenset([config for config in configs if config.state not in self._doomed])

    def stepped(self, view: View, registers: tuple[int, ...], symbol: str) -> Configs:
        configs = self.configs(view.configs, registers, self.cells(view))
        return self.alive(self.interpreter.step(configs, symbol))

    def follows(
        self,
        view: View,
        case: Case,
        symbol: str,
        updates: Updates,
        push: int,
        configs: Held,
        scope: Held,
    ) -> bool:
        """Whether a view with `configs` and `scope` is right after `symbol`, throughout `case`."""
        word = self.invariant.kinds[push].word
        cells = self.cells(view).extended(word) if push else self.floor(view)
        if self.within and self.within.step(self.scope(view.scope), symbol) != self.scope(scope):
            return False
        return all(
            self.stepped(view, registers, symbol)
            == self.configs(configs, updated(registers, updates), cells)
            for registers in case.probes()
        )

    def scope(self, scope: Held) -> Configs:
        return frozenset(Config(held.state, (), EMPTY.extended(held.hand)) for held in scope)

    # These take a view's number.

    def expected(self, view: int) -> Demand:
        if self.are_points:
            return self.transitions.expected(self.point(view))
        return self.question.demanded(self._position(view), self._away(view))

    def matters(self, view: int) -> bool:
        if self.are_points:
            return bool(self.transitions.matters(self.point(view)))
        return self.question.matters(self._position(view), self._away(view))

    def _away(self, number: int) -> tuple[int, ...]:
        """Which way each counter goes with its register."""
        view = self.invariant.views[number]
        counters = view.configs[0].counters if view.configs else ()
        return tuple(a * b for (a, _), b in zip(counters, self.whole(view).away, strict=False))

    def _position(self, number: int) -> Position:
        view = self.invariant.views[number]
        configs = self.configs(view.configs, view.registers, self.cells(view))
        return configs, self.scope(view.scope) if self.within else True

    def describe(self, view: View) -> str:
        if not view.configs:
            return "the dead state"
        held, parts = view.configs[0], []
        for name, near, away, (scale, shift) in zip(
            self.machine.counters, *self.whole(view), held.counters, strict=True
        ):
            relation = "==" if not away * scale else ">=" if away * scale > 0 else "<="
            parts.append(f"{quote(name)} {relation} {scale * near + shift}")
        if word := self.invariant.kinds[view.top].word + held.hand:
            parts.append(f"top == {quote(word[-1])}")
        memory = f" with {' and '.join(parts)}" if parts else ""
        return f"state {listing(held.state for held in view.configs)}{memory}"
