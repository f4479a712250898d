"""What a machine means: its configurations, and how a symbol changes them. All exact."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Add, CounterTest, Guard, Move, Pop, Push
from hardwire.base import limits
from hardwire.base.progress import tick


class OutOfSight(Exception):
    """A machine looked at the part of its stack that `HIDDEN` stands for."""


class Stack:
    """An immutable stack that shares its tail, so that a move costs the same at any depth."""

    __slots__ = ("_hash", "_top", "below", "depth")

    def __init__(self, top: str | None = None, below: "Stack | None" = None) -> None:
        self._top, self.below = top, below
        self.depth: int = below.depth + 1 if below else 0
        self._hash: int = hash((top, below._hash)) if below else 0

    @property
    def top(self) -> str | None:
        if self is HIDDEN:
            raise OutOfSight
        return self._top

    def extended(self, word: Iterable[str]) -> "Stack":
        stack = self
        for symbol in word:
            stack = Stack(symbol, stack)
        return stack

    def word(self) -> tuple[str, ...]:
        """The symbols in sight, bottom first."""
        symbols, stack = [], self
        while stack.below and stack._top is not None:
            symbols.append(stack._top)
            stack = stack.below
        return tuple(reversed(symbols))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        mine: Stack | None = self
        while mine is not other:
            if not (mine and mine.below and isinstance(other, Stack)) or mine._top != other._top:
                return False
            mine, other = mine.below, other.below
        return True


EMPTY = Stack()
HIDDEN = Stack()  # stands for any stack, where only what lies above it is known


class Config(NamedTuple):
    state: str
    counters: tuple[int, ...] = ()
    stack: Stack = EMPTY


Configs = frozenset[Config]


class Interpreter:
    """Steps sets of configurations. Empty moves are taken before a symbol and before accepting."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine = machine.moore
        self.start: Configs = frozenset(
            Config(state, (0,) * len(machine.counters)) for state in machine.starts
        )
        self._index = {counter: index for index, counter in enumerate(machine.counters)}
        self._has_empty_moves = any(symbol is None for _, symbol in machine.delta)
        self._accepting: dict[str, list[Accept]] = {}
        for accept in machine.accepting:
            self._accepting.setdefault(accept.state, []).append(accept)

    def moves(self, config: Config, symbol: str | None) -> Iterator[tuple[Move, Config]]:
        """Each move on `symbol` that applies, and where it leads."""
        for move in self.machine.delta.get((config.state, symbol), ()):
            if self._hold(move.guards, config) and (after := self._apply(move, config)):
                yield move, after

    def closure(self, configs: Iterable[Config]) -> Iterable[Config]:
        """`configs`, and all that empty moves lead to."""
        if not self._has_empty_moves:
            return configs
        found = list(configs)
        seen = set(found)
        for config in found:
            for _, after in self.moves(config, None):
                if after not in seen:
                    seen.add(after)
                    found.append(after)
                    if len(found) > limits.CONFIGURATIONS.most:
                        limits.CONFIGURATIONS.check(len(found), self.machine.place())
        return found

    def step(self, configs: Configs, symbol: str) -> Configs:
        after = frozenset(
            [after for config in self.closure(configs) for _, after in self.moves(config, symbol)]
        )
        if len(after) > limits.CONFIGURATIONS.most:
            limits.CONFIGURATIONS.check(len(after), self.machine.place())
        return after

    def answer(self, config: Config) -> bool | str:
        """The output of `config` as it stands, or else whether it accepts."""
        for accept in self._accepting.get(config.state, ()):
            if self._hold(accept.guards, config):
                return accept.output or True
        return False

    def is_final(self, config: Config) -> bool:
        """Whether `config` accepts as it stands, before any empty move."""
        return bool(self.answer(config))

    def accepting(self, configs: Iterable[Config]) -> bool:
        return any(map(self.is_final, self.closure(configs)))

    def output(self, configs: Iterable[Config]) -> str | None:
        return next(
            (a for a in map(self.answer, self.closure(configs)) if isinstance(a, str)), None
        )

    def accepts(self, string: Iterable[str]) -> bool:
        return self.accepting(self.run(string))

    def run(self, string: Iterable[str]) -> Configs:
        configs = self.start
        for position, symbol in enumerate(string, 1):
            configs = self.step(configs, symbol)
            if position % 2**14 == 0:
                tick(f"running the machine: symbol {position:,}")
        return configs

    def _hold(self, guards: tuple[Guard, ...], config: Config) -> bool:
        for guard in guards:
            if isinstance(guard, CounterTest):
                value = config.counters[self._index[guard.counter]]
                if (value > 0) - (value < 0) not in guard.signs:
                    return False
            elif not guard.holds(config.stack.top):
                return False
        return True

    def _apply(self, move: Move, config: Config) -> Config | None:
        if not move.actions:
            return Config(move.target, config.counters, config.stack)
        counters, stack = list(config.counters), config.stack
        for action in move.actions:
            if isinstance(action, Push):
                stack = Stack(action.symbol, stack)
            elif isinstance(action, Pop):
                if stack.top is None or stack.below is None:
                    return None
                stack = stack.below
            elif isinstance(action, Add):
                counters[self._index[action.counter]] += action.amount
            else:
                counters[self._index[action.counter]] = 0
        if self.machine.depth is not None and stack.depth > self.machine.depth:
            return None
        return Config(move.target, tuple(counters), stack)
