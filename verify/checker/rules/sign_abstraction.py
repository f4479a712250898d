"""The machine's side of the rule for Transformers: every situation that a position can be in.

Each register is the sum of a step for each symbol so far. The first registers are the machine's
counters, less a shift for the state that it is in, which is checked on every move that is taken.
Guards see only signs, so a *node* is the machine's configurations with each counter cut down to its
sign, and the signs of the other registers. A *situation* is a token, and a range for each register
once that token is read. Following every symbol from every node lists them all.
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Configs, Interpreter
from hardwire.base import limits
from hardwire.base.names import quote
from hardwire.base.walks import walk
from hardwire.verify.checker.certificate import Averages, Rejected, require
from hardwire.verify.checker.rules.wellformed import check_doomed

Range = tuple[float, float]
_Node = tuple[Configs, tuple[int, ...]]  # with the sign of each register
_SIGNS: dict[int, Range] = {-1: (-math.inf, -1), 0: (0, 0), 1: (1, math.inf)}
_LARGEST_STEP = 2**50  # so that float64 holds the ends of every range exactly


class Role(IntEnum):
    FOLLOWED = 0  # with a mask, the machine is alive here; without, this is the start token
    FATAL = 1  # with a mask: the position at which the machine dies
    OTHER = 2  # with a mask, any position after that one; without, any but the start token


class Situation(NamedTuple):
    token: str | None  # None is the start token
    ranges: tuple[Range, ...]
    role: Role
    expected: int  # 1 if the logit here must accept, -1 if it must reject, 0 if neither
    output: str | None = None  # the one whose logit must be the largest here


def situations(invariant: Averages, machine: Machine, causal: bool) -> list[Situation]:
    """Without a mask, the registers are those of the whole string at every position."""
    _check_form(invariant, machine)
    found = _Follower(invariant, machine, causal).follow()
    if not causal or any(situation.role == Role.FATAL for situation in found):
        anything = ((-math.inf, math.inf),) * len(invariant.registers)
        found |= {Situation(s, anything, Role.OTHER, -causal): None for s in machine.alphabet}
    return [situation._replace(expected=0) for situation in found] if machine.outputs else [*found]


def _check_form(invariant: Averages, machine: Machine) -> None:
    check_doomed(invariant.doomed, machine)
    registers, counters = invariant.registers, len(machine.counters)
    require(counters <= len(registers) <= counters + 64, "it has the wrong number of registers")
    eager = all(move.symbol is not None for move in machine.moves) and len(machine.starts) == 1
    require(machine.is_finite or (counters and eager), "the machine is neither finite nor counts")
    for n, register in enumerate(registers):
        numbers = [*register.steps, *register.shifts.values()]
        require(len(register.steps) == len(machine.alphabet), "a register has the wrong steps")
        require(all(abs(number) <= _LARGEST_STEP for number in numbers), "a step is too long")
        require(n < counters or not register.shifts, "only a counter's register has shifts")
        require(not any(map(register.shifts.get, machine.starts)), "a register is shifted at first")


class _Follower:
    def __init__(self, invariant: Averages, machine: Machine, causal: bool) -> None:
        self.registers, self.doomed = invariant.registers, set(invariant.doomed)
        self.machine, self.interpreter, self.causal = machine, Interpreter(machine), causal
        self.found: dict[Situation, None] = {}

    def follow(self) -> dict[Situation, None]:
        start, zeros = self.interpreter.start, (0,) * len(self.registers)
        self._note(self._followed(None, ((0, 0),) * len(zeros), start))
        nodes = walk([(start, zeros)], self._successors, progress="checking the proof: {:,} nodes")
        for count, _ in enumerate(nodes):
            require(count < limits.SITUATIONS.most, "the machine has too many nodes")
        return self.found

    def _successors(self, node: _Node) -> Iterator[_Node]:
        """Notes the situation of each step as well."""
        configs, signs = node
        for column, symbol in enumerate(self.machine.alphabet):
            steps = [register.steps[column] for register in self.registers]
            after = self._step(configs, symbol, steps)
            moved = [
                (_SIGNS[sign][0] - shift + step, _SIGNS[sign][1] - shift + step)
                for sign, shift, step in zip(signs, self._shifts(configs), steps, strict=True)
            ]
            if self.causal and not after:
                self._note(Situation(symbol, tuple(moved), Role.FATAL, -1))
                continue
            for cases in product(*map(_cases, moved, self._shifts(after))):
                new, ranges = tuple(c[0] for c in cases), tuple(c[1] for c in cases)
                counters = new[: len(self.machine.counters)]
                target = frozenset(Config(c.state, counters, c.stack) for c in after)
                self._note(self._followed(symbol if self.causal else None, ranges, target))
                yield target, new

    def _note(self, situation: Situation) -> None:
        self.found[situation] = None
        if len(self.found) > limits.SITUATIONS.most:
            raise Rejected(f"there are more than {limits.SITUATIONS.most:,} situations")

    def _followed(
        self, token: str | None, ranges: tuple[Range, ...], configs: Configs
    ) -> Situation:
        accepts, output = self.interpreter.accepting(configs), self.interpreter.output(configs)
        return Situation(token, ranges, Role.FOLLOWED, 1 if accepts else -1, output)

    def _shifts(self, configs: Configs) -> list[int]:
        """Only a counter machine has any, and it has at most one configuration."""
        return [sum(r.shifts.get(config.state, 0) for config in configs) for r in self.registers]

    def _step(self, configs: Configs, symbol: str, steps: list[int]) -> Configs:
        for config in configs if self.machine.counters else ():
            for move, _ in self.interpreter.moves(config, symbol):
                for n, counter in enumerate(self.machine.counters):
                    shifts = self.registers[n].shifts
                    amount = steps[n] + shifts.get(move.target, 0) - shifts.get(move.source, 0)
                    if move.target not in self.doomed and move.effect(counter) != (False, amount):
                        raise Rejected(f"no register follows {quote(counter)} in {move.text()}")
        after = self.interpreter.step(configs, symbol)
        after = frozenset(config for config in after if config.state not in self.doomed)
        require(len(after) <= 1 or not self.machine.counters, "a counter machine has a choice")
        return after


def _cases(whole: Range, shift: int) -> Iterator[tuple[int, Range]]:
    """Each sign that register + shift may have, with the part of `whole` that gives it."""
    for sign, (least, most) in _SIGNS.items():
        lo, hi = max(whole[0], least - shift), min(whole[1], most - shift)
        if lo <= hi:
            yield sign, (lo, hi)
