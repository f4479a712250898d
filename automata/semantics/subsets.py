"""The subset construction, carried out only as far as it is asked for."""

from collections import defaultdict

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Interpreter
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote

DEAD = 0  # the empty set


class Subsets:
    """A deterministic view of a finite machine. Its states are numbers, in order of discovery."""

    def __init__(self, machine: Machine) -> None:
        if not machine.is_finite:
            cause = "this takes a finite automaton, and counters or a stack have no bound"
            raise HardwireError(cause, machine.place())
        machine = machine.moore
        self._machine, self._interpreter = machine, Interpreter(machine)
        self._symbols: dict[str, list[str | None]] = defaultdict(list)
        for state, symbol in machine.delta:
            self._symbols[state].append(symbol)
        self._configs: dict[Config, int] = {}
        self._config_list: list[Config] = []
        self._arrows: dict[int, tuple[bool | str, dict[str | None, list[int]]]] = {}
        self._numbers: dict[frozenset[int], int] = {frozenset(): DEAD}
        self._members: list[frozenset[int]] = [frozenset()]
        self._rows: dict[int, tuple[bool | str, dict[str, int]]] = {}
        self._size = 0
        self.start = self._subset({self._config(c) for c in sorted(self._interpreter.start)})

    def accepting(self, subset: int) -> bool:
        return bool(self._row(subset)[0])

    def answer(self, subset: int) -> bool | str:
        """Its output, or else whether it accepts."""
        return self._row(subset)[0]

    def successors(self, subset: int) -> dict[str, int]:
        """A symbol that is not listed leads to `DEAD`."""
        return self._row(subset)[1]

    def name(self, subset: int) -> str:
        configs = (self._config_list[member] for member in self._members[subset])
        return ", ".join(sorted(" ".join(map(quote, (c.state, *c.stack.word()))) for c in configs))

    def _row(self, subset: int) -> tuple[bool | str, dict[str, int]]:
        if subset not in self._rows:
            closure, seen = list(self._members[subset]), set(self._members[subset])
            answer: bool | str = False
            after: dict[str, set[int]] = defaultdict(set)
            for member in closure:
                given, arrows = self._arrows.get(member) or self._explore(member)
                answer = answer or given
                for symbol, targets in arrows.items():
                    if symbol is not None:
                        after[symbol].update(targets)
                    else:
                        closure += [target for target in targets if target not in seen]
                        seen.update(targets)
            self._rows[subset] = answer, {s: self._subset(found) for s, found in after.items()}
        return self._rows[subset]

    def _explore(self, member: int) -> tuple[bool | str, dict[str | None, list[int]]]:
        config, arrows = self._config_list[member], {}
        for symbol in self._symbols[config.state]:
            if targets := [self._config(c) for _, c in self._interpreter.moves(config, symbol)]:
                arrows[symbol] = targets
        self._arrows[member] = self._interpreter.answer(config), arrows
        return self._arrows[member]

    def _config(self, config: Config) -> int:
        number = self._configs.setdefault(config, len(self._configs))
        if number == len(self._config_list):
            self._config_list.append(config)
            limits.STATES.check(len(self._configs), self._machine.place())
        return number

    def _subset(self, found: set[int]) -> int:
        members = frozenset(found)
        number = self._numbers.setdefault(members, len(self._numbers))
        if number == len(self._members):
            self._members.append(members)
            self._size += len(members)
            limits.STATES.check(number, self._machine.place())
            limits.SUBSET_MEMBERS.check(self._size, self._machine.place())
        return number
