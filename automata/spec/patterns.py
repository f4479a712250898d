"""A regular expression in Python's syntax -> an nfa for the strings that it matches whole.

Python's own parser reads the pattern, and its matcher says which symbols each class holds, so
escapes and flags mean exactly what they mean to `re`. The structure is Thompson's construction.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

from hardwire.automata.analysis.determinization import explore, reverse
from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move
from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.names import quote
from hardwire.base.walks import walk

# `re` has no public way to show a parsed pattern. The property tests guard this use.
_PARSER, _COMPILER = import_module("re._parser"), import_module("re._compiler")

_CLASSES = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_REFUSED = {
    "GROUPREF": "a backreference is not regular",
    "GROUPREF_EXISTS": "a conditional group, (?(1)...), is not supported",
    "ATOMIC_GROUP": "an atomic group, (?>...), is not supported",
    "POSSESSIVE_REPEAT": "a possessive quantifier, such as *+, is not supported",
}
_BEGIN, _END = r"(?<![\s\S])", r"(?![\s\S])"
_ANCHORS = {
    "AT_BEGINNING": _BEGIN,
    "AT_BEGINNING_STRING": _BEGIN,
    "AT_END": rf"(?=\n?{_END})",
    "AT_END_STRING": _END,
    "AT_BOUNDARY": r"(?<=\w)(?!\w)|(?<!\w)(?=\w)",
    # Whether \B matches in the empty string depends on Python's version.
    "AT_NON_BOUNDARY": r"(?<=\w)(?=\w)|(?<=\W)(?!\w)|(?<!\w)(?=\W)"
    + (f"|{_BEGIN}{_END}" if re.match(r"\B", "") else ""),
}
_LINE_ANCHORS = _ANCHORS | {"AT_BEGINNING": r"(?<![^\n])", "AT_END": r"(?![^\n])"}

_Items = Sequence[tuple[Any, Any]]


class _Look(NamedTuple):
    """An empty move that asks about the rest of the string, or about the symbol just read."""

    source: int
    positive: bool
    ahead: int | None  # the state from which the rest must be accepted
    behind: frozenset[str]


def pattern_machine(pattern: str, name: str, alphabet: tuple[str, ...], place: Place) -> Machine:
    """`place` is where the pattern begins."""
    if long := [symbol for symbol in alphabet if len(symbol) != 1]:
        cause = f"a pattern reads single characters, and the alphabet has {quote(long[0])}"
        raise HardwireError(cause, place)
    like = Machine("nfa", name, alphabet, ("q0",), (), (), source=place.file)
    builder = _Builder(alphabet, place)
    try:
        parsed = _PARSER.parse(pattern)
        _COMPILER.compile(parsed)  # some mistakes show only here
        items = list(parsed)
        # A whole match makes these two idle, and without any assertion the nfa stays small.
        if items and str(items[0][1]) in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
            del items[0]
        if items and str(items[-1][1]) in ("AT_END", "AT_END_STRING"):
            del items[-1]
        builder.finals.append(builder.sequence(items, builder.state(), parsed.state.flags))
    except re.error as error:
        place = replace(place, column=place.column and place.column + (error.pos or 0))
        raise HardwireError(f"bad pattern: {error.msg}", place) from None
    except (OverflowError, ValueError) as error:
        raise HardwireError(f"bad pattern: {error}", place) from None
    except RecursionError:
        raise HardwireError("the pattern is nested too deeply", place) from None
    if builder.looks:
        return reverse(minimize(_backwards(builder, like)))
    entered = _reached(0, builder.arrows)
    arrows = (arrow for arrow in builder.arrows if arrow[0] in entered)
    moves = (Move(f"q{s}", f"q{t}", symbol, line=place.line) for s, t, symbol in arrows)
    accepting = (Accept(f"q{builder.finals[-1]}", line=place.line),)
    return replace(like, accepting=accepting, moves=tuple(dict.fromkeys(moves)))


class _Builder:
    """No part adds a move into the state that it begins at, so alternatives can share that."""

    def __init__(self, alphabet: tuple[str, ...], place: Place) -> None:
        self.alphabet, self.place = alphabet, place
        self.arrows: list[tuple[int, int, str | None]] = []
        self.looks: dict[int, _Look] = {}  # by target
        self.finals: list[int] = []  # the whole pattern's, and each lookahead's
        self.depths: list[int] = []  # for each state, how many lookaheads it lies in
        self._depth = 0
        self._classes: dict[tuple[str, int], list[str]] = {}

    def state(self) -> int:
        self.depths.append(self._depth)
        limits.STATES.check(len(self.depths), self.place)
        return len(self.depths) - 1

    def link(self, source: int, target: int, symbols: Iterable[str | None] = (None,)) -> int:
        self.arrows += [(source, target, symbol) for symbol in symbols]
        limits.MOVES.check(len(self.arrows), self.place)
        return target

    def sequence(self, items: _Items, state: int, flags: int) -> int:
        """Adds moves that match `items` from `state`, and gives the state where they end."""
        for item in items:
            state = self._item(item, state, flags)
        return state

    def _item(self, item: tuple[Any, Any], state: int, flags: int) -> int:
        kind, value = str(item[0]), item[1]
        if kind in _CLASSES:
            return self.link(state, self.state(), self._members(item, flags))
        if kind == "SUBPATTERN":
            _, added, removed, body = value
            flags &= ~(re.ASCII | re.UNICODE) if added & (re.ASCII | re.UNICODE) else ~0
            return self.sequence(body, state, (flags | added) & ~removed)
        if kind == "BRANCH":
            end = self.state()
            for branch in value[1]:
                self.link(self.sequence(branch, state, flags), end)
            return end
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._repeat(value, state, flags)
        if kind == "AT":
            anchors = _LINE_ANCHORS if flags & re.MULTILINE else _ANCHORS
            return self.sequence(_PARSER.parse(anchors[str(value)]), state, flags)
        if kind in ("ASSERT", "ASSERT_NOT"):
            return self._look(kind == "ASSERT", value, state, flags)
        if kind == "FAILURE":
            return self.state()
        raise HardwireError(_REFUSED.get(kind, f"{kind} is not supported"), self.place)

    def _repeat(self, value: tuple[int, int, _Items], state: int, flags: int) -> int:
        least, most, body = value
        unbounded, end = most == _PARSER.MAXREPEAT, self.state()
        copies = max(least, 1) if unbounded else most
        for done in range(copies):
            entry, arrows, looks = self.state(), len(self.arrows), len(self.looks)
            after = self.sequence(body, entry, flags)
            added = self.arrows[arrows:]
            reached = _reached(entry, (arrow for arrow in added if arrow[2] is None))
            firsts = [(t, symbol) for s, t, symbol in added if s in reached and symbol is not None]
            # Copies that match nothing can as well come last. Stepping over each would put all
            # the later ones in reach of empty moves, and so square the size of the network.
            may_be_empty = copies > 1 and after in reached and looks == len(self.looks)
            if done >= least or may_be_empty:
                self.link(state, end)
            for target, symbol in firsts if may_be_empty else [(entry, None)]:
                self.link(state, target, [symbol])
            state = after
        if unbounded:
            self.link(state, entry)
        return self.link(state, end)

    def _look(self, positive: bool, value: tuple[int, _Items], state: int, flags: int) -> int:
        direction, body = value
        if direction > 0:
            self._depth += 1
            start = self.state()
            rest = self.link(self.sequence(body, start, flags), self.state())
            self.finals.append(self.link(rest, rest, self.alphabet))
            self._depth -= 1
            look = _Look(state, positive, start, frozenset())
        elif len(body) == 1 and str(body[0][0]) in _CLASSES:
            look = _Look(state, positive, None, frozenset(self._members(body[0], flags)))
        else:
            cause = "a lookbehind at more than one character or class is not supported"
            raise HardwireError(cause, self.place)
        target = self.state()
        self.looks[target] = look
        return target

    def _members(self, item: tuple[Any, Any], flags: int) -> list[str]:
        key = repr(item), flags
        if key not in self._classes:
            matcher = _COMPILER.compile(_PARSER.SubPattern(_PARSER.State(), [item]), flags)
            self._classes[key] = list(filter(matcher.fullmatch, self.alphabet))
            if not self._classes[key] and str(item[0]) == "LITERAL" and chr(item[1]) != "\n":
                cause = f"the pattern has {quote(chr(item[1]))}, which is not in the alphabet"
                warnings.warn(f"{self.place}: {cause}", HardwireWarning, stacklevel=2)
        return self._classes[key]


def _reached(start: int, arrows: Iterable[tuple[int, int, str | None]]) -> set[int]:
    targets = defaultdict(list)
    for source, target, _ in arrows:
        targets[source].append(target)
    return set(walk([start], targets.__getitem__))


def _backwards(builder: _Builder, like: Machine) -> Machine:
    """A dfa for the reversed strings. Its state is the set of states that accept the suffix.

    Read this way, a lookahead is a question about that set, and a lookbehind is one about the
    symbol that comes next.
    """
    sources: dict[tuple[int, str | None], list[int]] = defaultdict(list)
    for source, target, symbol in builder.arrows:
        sources[target, symbol].append(source)
    deepest = max(builder.depths)

    def closure(kernel: frozenset[int], previous: str | None) -> set[int]:
        found: set[int] = set()
        for depth in range(deepest, -1, -1):  # a lookahead is settled before it is asked
            pending = [state for state in kernel if builder.depths[state] == depth]
            while pending:
                if (state := pending.pop()) not in found:
                    found.add(state)
                    pending += sources.get((state, None), ())
                    look = builder.looks.get(state)
                    if look and look.positive == (look.ahead in found or previous in look.behind):
                        pending.append(look.source)
        return found

    def successors(kernel: frozenset[int]) -> dict[str, frozenset[int]]:
        return {
            symbol: frozenset(
                source
                for state in closure(kernel, symbol)
                for source in sources.get((state, symbol), ())
            )
            for symbol in like.alphabet
        }

    return explore(like, frozenset(builder.finals), successors, lambda k: 0 in closure(k, None))
