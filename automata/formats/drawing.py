"""What every reader fills in: states and arrows as another tool has them, made into a Machine."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

from hardwire.automata.machine import Kind, Machine
from hardwire.automata.moves import Accept, Action, Move, Pop, Push, StackTest
from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place, listing, suggestion
from hardwire.base.names import Names, quote, sorted_values
from hardwire.base.progress import tick
from hardwire.base.ranges import RANGE, spelled_out

LABELS = ("literal", "list")
ACCEPT_BY = ("final-state", "empty-stack")
IF_EMPTY = (StackTest(equal=True),)
QUOTED = re.compile(r'(?<!\\)"(?:[^"\\]|\\.)*+"')

Word = Sequence[str]


@dataclass(frozen=True)
class Reading:
    """What a user says where a file does not. docs/formats.md describes each."""

    alphabet: str | Sequence[str] | None = None
    start: str | Sequence[str] | None = None
    labels: str | None = None
    epsilon: str | None = None
    accept_by: str | None = None
    rescale: bool = False

    def __post_init__(self) -> None:
        for value, choices in ((self.labels, LABELS), (self.accept_by, ACCEPT_BY)):
            if value is not None and value not in choices:
                raise HardwireError(f"expected {' or '.join(choices)}, not {value}")

    @property
    def starts(self) -> list[str]:
        return [self.start] if isinstance(self.start, str) else list(self.start or ())


def split_symbols(text: str, place: Place) -> list[str]:
    """Symbols with blanks between them, in double quotes if they hold a blank or a quote."""
    try:
        symbols = []
        for token in re.finditer(rf"{RANGE.pattern}|{QUOTED.pattern}|\S+", text):
            symbols += spelled_out(token[0], place)
            limits.SYMBOLS.check(len(symbols), place)
        return symbols
    except ValueError:
        raise HardwireError("a badly quoted symbol in the alphabet", place) from None


def with_alphabet(machine: Machine, alphabet: str | Sequence[str]) -> Machine:
    symbols = split_symbols(alphabet, machine.place()) if isinstance(alphabet, str) else alphabet
    if missing := {move.symbol for move in machine.moves}.difference(symbols, [None]):
        cause = f"the alphabet given lacks {listing(sorted(map(str, missing)))}"
        hint = "--alphabet lists every symbol, with spaces between: --alphabet 'a b c'"
        raise HardwireError(cause, machine.place(), hint=hint)
    return replace(machine, alphabet=tuple(symbols))


def not_an_acceptor(what: str, place: Place, hint: str = "") -> HardwireError:
    hint = hint or "docs/formats.md lists the kinds of machine that Hardwire takes"
    return HardwireError(f"this is {what}", place, hint=hint)


class Drawing:
    """Add the states first, so that those made along the way take other names."""

    def __init__(self, source: str, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.name = PurePath(source).stem.encode(errors="replace").decode()
        self.states: list[str] = []
        self.starts: list[str] = []
        self.accepting: list[Accept] = []
        self.moves: list[Move] = []
        self.symbols: list[str] = []  # the alphabet in order, or those of it that the file lists
        self.kind: Kind | None = None  # moore or mealy; an acceptor's follows from its moves
        self.outputs: list[str] = []  # in order, if the file lists them
        self.has_stack = False
        self.bottom: str | None = None  # what the stack starts with
        self._names, self._warned = Names(), set[str]()
        self._between: dict[Move, str] = {}

    @cached_property
    def declared(self) -> set[str]:
        """Labels that are surely symbols, since the file or else the user lists them."""
        if self.symbols:  # `write_dot` quotes a symbol of this name, and not an empty move
            return set(self.symbols) - {"\u03b5"}
        given = self.reading.alphabet or ()
        return set(split_symbols(given, self.place()) if isinstance(given, str) else given)

    def place(self, line: int = 0) -> Place:
        return Place(self.source, line)

    def warn(self, line: int, cause: str, hint: str) -> None:
        """Says each hint once a file."""
        if hint not in self._warned:
            self._warned.add(hint)
            warnings.warn(f"{self.place(line)}: {cause}; {hint}", HardwireWarning, stacklevel=2)

    def state(self, name: str) -> str:
        """Adds a state, under another name if this one is taken."""
        self.states.append(self._names.fresh(name))
        if len(self.states) > limits.STATES.most:
            limits.STATES.check(len(self.states), self.place())
        return self.states[-1]

    def add(self, move: Move) -> None:
        self.moves.append(move)
        if len(self.moves) % 4096 == 0:
            tick(f"reading {self.source}: {len(self.moves):,} moves")
            limits.MOVES.check(len(self.moves), self.place(move.line))
            limits.STATES.check(len(self._between), self.place(move.line))

    def arrow(
        self,
        source: str,
        target: str,
        read: Word,
        pop: Word = (),
        push: Word = (),
        line: int = 0,
        output: str = "",
    ) -> None:
        """A textbook's transition. The first symbol of `pop` and of `push` is the top.

        Long reads and pops pass through states of their own. Arrows that begin alike share those,
        and the last symbol is read only once all pops are sure, so that no choice is added.
        """
        if len(read) == 1 and not (pop or push):
            self.add(Move(source, target, read[0], line=line, output=output or None))
            return
        if len(read) + len(pop) > limits.STATES.most:
            limits.STATES.check(len(read) + len(pop), self.place(line))
        tests: list[tuple[StackTest, ...]] = [(StackTest(True, symbol),) for symbol in pop] or [()]
        stem = source
        steps = [Move("", "", symbol, tests[0]) for symbol in read[:-1]]
        steps += [Move("", "", None, test, (Pop(),)) for test in tests[:-1]]
        for step in steps:
            step = replace(step, source=source, line=line)
            if step not in self._between:
                self._between[step] = self._names.fresh(stem)
                self.add(replace(step, target=self._between[step]))
            source = self._between[step]
        actions: tuple[Action, ...] = (Pop(),) if pop else ()
        actions += tuple(map(Push, reversed(push)))
        symbol = read[-1] if read else None
        self.add(Move(source, target, symbol, tests[-1], actions, line, output=output or None))

    def machine(self) -> Machine:
        # Hashing every move is slow, and none can be repeated if no two even begin alike.
        alike = len({(move.source, move.symbol) for move in self.moves}) < len(self.moves)
        moves = list(dict.fromkeys(self.moves) if alike else self.moves)
        starts = self.chosen_starts((move.source, move.target) for move in moves)
        if self.has_stack and (self.bottom is not None or len(starts) > 1):
            first = self._names.fresh("start")
            actions = () if self.bottom is None else (Push(self.bottom),)
            moves[:0] = [Move(first, start, None, (), actions) for start in starts]
            starts = [first]
        used = {move.symbol for move in moves if move.symbol is not None}
        alphabet = tuple(dict.fromkeys([*self.symbols, *sorted(used)]))
        chooses = alike and len({(move.source, move.symbol) for move in moves}) < len(moves)
        kind: Kind = "nfa" if chooses or starts[1:] or any(not m.symbol for m in moves) else "dfa"
        return Machine(
            self.kind or ("pda" if self.has_stack else kind), self.name, alphabet, tuple(starts),
            tuple(self.accepting), tuple(moves), source=self.source,
            outputs=self._outputs(starts) if self.kind else (),
        )  # fmt: skip

    def _outputs(self, starts: list[str]) -> tuple[str, ...]:
        """Sorted, unless the file lists them."""
        what = f"a {str(self.kind).title()} machine"
        for move in (move for move in self.moves if move.symbol is None):
            raise HardwireError(f"{what} cannot move without reading", self.place(move.line))
        if starts[1:]:
            raise HardwireError(f"{what} has one start, not {listing(starts)}", self.place())
        parts: list[Move | Accept] = [*self.moves, *self.accepting]
        if not (found := self.outputs or sorted_values({p.output for p in parts if p.output})):
            raise HardwireError(f"this is {what} with no output", self.place())
        return tuple(found)

    def chosen_starts(self, arrows: Iterable[tuple[str, str]]) -> list[str]:
        """The file's, or else the user's. `arrows` serve to suggest one."""
        if not self.states:
            raise HardwireError("there are no states in this file", self.place())
        if self.starts:
            if self.reading.starts and set(self.reading.starts) != set(self.starts):
                cause = f"the file starts at {listing(self.starts)}"
                self.warn(0, cause, "--start serves only files that mark no start")
            return list(dict.fromkeys(self.starts))
        if not self.reading.starts:
            entered = {target for source, target in arrows if target != source}
            likely = next((state for state in self.states if state not in entered), self.states[0])
            hint = f"name it with --start, such as --start {quote(likely)}"
            raise HardwireError("no start state is marked", self.place(), hint=hint)
        for state in self.reading.starts:
            if state not in self.states:
                hint = suggestion(state, self.states, "states")
                raise HardwireError(f"unknown state {quote(state)}", self.place(), hint=hint)
        return list(dict.fromkeys(self.reading.starts))
