"""Runs a counter machine or a PDA on a whole family of strings, such as a^(k+m) b^k, exactly.

Each variable is tried at its first few values, and then stands for all the rest at once. A word
that is repeated a variable number of times must be a loop, whose effect is summed in closed form.
Anything else is `Undecided`, and so is a choice between two moves that both survive.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hardwire.automata.classes.witness import Family
from hardwire.automata.moves import Guard, allowed_signs
from hardwire.automata.semantics.interpreter import EMPTY, HIDDEN, Config, Interpreter, OutOfSight
from hardwire.base.progress import tick
from hardwire.base.strings import String

_OPEN = 4  # from this value on, a variable is this plus an unknown that is at least 0

Linear = NDArray[np.object_]  # a constant, then the coefficient of each unknown


class Undecided(Exception):
    pass


class _Dead(Exception):
    pass


def answer(interpreter: Interpreter, strings: Family) -> bool | None:
    """What the machine says whenever each variable is at least 1; None if that is not shown."""
    if len(interpreter.start) > 1:
        return None
    answers, names = set(), strings.variables
    for values in product(range(_OPEN, 0, -1), repeat=len(names)):
        tick("running the machine on a family of strings")
        run = (_Counting if interpreter.machine.counters else _Stacking)(interpreter, len(names))
        try:
            for part in strings.parts:
                times = part.times(dict(zip(names, values, strict=True)))
                unknowns = [
                    int(v == _OPEN and n in part.power) for n, v in zip(names, values, strict=True)
                ]
                run.read(part.symbols * (times // 2))
                if any(unknowns):
                    run.repeat(part.symbols, np.array([0, *unknowns], object))
                run.read(part.symbols * (times - times // 2))
            answers.add(run.accepts())
        except _Dead:
            answers.add(False)
        except (Undecided, OutOfSight):
            return None
        if len(answers) > 1:
            return None
    return answers.pop()


class _Counting:
    """Each counter is linear in the unknowns."""

    def __init__(self, interpreter: Interpreter, unknowns: int) -> None:
        self._interpreter, self._machine = interpreter, interpreter.machine
        self._state = self._machine.starts[0]
        self._values: Linear = np.zeros((len(self._machine.counters), 1 + unknowns), object)

    def _config(self, guards: Iterable[Guard]) -> Config:
        """With the sign of each counter that `guards` test, which no unknown may change."""
        tested, signs = allowed_signs(guards), []
        for name, row in zip(self._machine.counters, self._values.tolist(), strict=True):
            sign = (row[0] > 0) - (row[0] < 0) if name in tested else 0
            if name in tested and any(slope and slope * sign <= 0 for slope in row[1:]):
                raise Undecided
            signs.append(sign)
        return Config(self._state, tuple(signs))

    def read(self, word: String) -> list[Config]:
        """Gives what the machine saw at each step."""
        seen = []
        for symbol in word:
            moves = self._machine.delta.get((self._state, symbol), ())
            seen.append(self._config(guard for move in moves for guard in move.guards))
            if not (found := next(self._interpreter.moves(seen[-1], symbol), None)):
                raise _Dead
            self._state, self._values = found[0].target, self._values.copy()
            for row, name in zip(self._values, self._machine.counters, strict=True):
                resets, amount = found[0].effect(name)
                row *= not resets
                row[0] += amount
        return seen

    def repeat(self, word: String, times: Linear) -> None:
        """A value is linear in the lap, so a sign that the first and last share holds in all."""
        state, before = self._state, self._values
        first = self.read(word)  # if this dies, so does the copy of `word` that always follows
        gain = self._values - before
        if self._state != state or gain[:, 1:].any():
            raise Undecided
        self._values = after = before + gain[:, :1] * times
        try:
            if self.read(word) != first or (self._values != after + gain).any():
                raise Undecided
        except _Dead:
            raise Undecided from None
        self._values = after

    def accepts(self) -> bool:
        accepts = (accept for accept in self._machine.accepting if accept.state == self._state)
        return self._interpreter.is_final(self._config(g for a in accepts for g in a.guards))


class _Stacking:
    """The stack is `_below`, then `_block` a variable number of `_times`, then `_top`."""

    def __init__(self, interpreter: Interpreter, unknowns: int) -> None:
        self._interpreter = interpreter
        self._state = interpreter.machine.starts[0]
        self._below: String = ()
        self._block: String = ()
        self._top: String = ()
        self._times: Linear = np.zeros(1 + unknowns, object)

    def _config(self) -> Config:
        return Config(self._state, (), (HIDDEN if self._block else EMPTY).extended(self._top))

    def _after(self, config: Config, word: String) -> set[tuple[str, String]]:
        configs = frozenset({config})
        for symbol in word:
            configs = self._interpreter.step(configs, symbol)
        return {(after.state, after.stack.word()) for after in configs}

    def read(self, word: String) -> None:
        if not (found := self._after(self._config(), word)):
            raise _Dead
        if len(found) > 1:
            raise Undecided
        ((self._state, self._top),) = found

    def _lap(self, top: String, word: String) -> String | None:
        """What `word` makes of `top`, if it looks no deeper and comes back to this state."""
        try:
            found = self._after(Config(self._state, (), HIDDEN.extended(top)), word)
        except OutOfSight:
            return None
        if not found:
            raise _Dead
        state, after = found.pop()
        return after if state == self._state and not found else None

    def repeat(self, word: String, times: Linear) -> None:
        top = self._top
        if self._lap(top, word) == top:
            return
        if self._block:
            self._times = self._times - times
            try:
                if (self._times < 0).any() or self._lap(self._block + top, word) != top:
                    raise Undecided
            except _Dead:  # there may be no block left to die on
                raise Undecided from None
            if not self._times.any():
                self._block, self._top = (), self._below + top
            return
        for cut in range(len(top) + 1):  # the deepest place at which a lap inserts a block
            after = self._lap(kept := top[cut:], word) or ()
            if (grown := len(after) - len(kept)) > 0 and after[grown:] == kept:
                self._below, self._block, self._top = top[:cut], after[:grown], kept
                self._times = times
                return
        raise Undecided

    def accepts(self) -> bool:
        return self._interpreter.accepting({self._config()})
