"""The symbols that a Graphviz edge's label lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from hardwire.automata.formats.dot_states import label_of
from hardwire.automata.formats.dot_syntax import Edge
from hardwire.automata.formats.drawing import QUOTED, Drawing, Word, not_an_acceptor
from hardwire.automata.formats.labels import (
    RESERVED_EMPTY,
    TYPED_EMPTY,
    choices,
    require_clear_epsilon,
)
from hardwire.base.errors import HardwireError, Place
from hardwire.base.names import quote, unquote

LONGEST_PATTERNED = 1000  # longer labels are not tried against patterns that may backtrack
OUTPUT = re.compile(r"\S\s*+/\s*+\S")
_TEXTBOOK = re.compile(r"[^,]+,[^,]+?(->|\u2192|;)[^,]*")
_OPENERS = {")": "(", "]": "[", "}": "{"}
_TOKEN = re.compile(rf"{QUOTED.pattern}|\S")
_ANY = re.compile(r"(?:[\u03a3\u2211]|(?i:sigma|any)\b)(?:\s*[-\\\u2212\u2216 ]\s*(.+))?")
_NOT = re.compile(r"(?:not |[!^~\u00ac\u2260]|!=) ?(.+)|\[\^(.+)\]")
_OTHER = re.compile(r"others?|otherwise|else", re.IGNORECASE)
_EXPRESSION = re.compile(r".*[\w)\]]\*.*|[^(]*\(.*\|.*|\.\.\.|\u2026")
_LITERAL = "--labels literal reads each label as one symbol"


class _AllBut(NamedTuple):
    excluded: frozenset[str] | None  # None is the symbols on the other edges from the same state


def pieces(line: str) -> list[str]:
    """Cuts at commas, but not inside quotes or a call: `(, )` is two pieces, and `f(x,y)` one."""
    tokens = list(_TOKEN.finditer(line))
    cuts: list[int] = []
    opened: list[tuple[str, int]] = []  # each open bracket, and how many cuts came before it
    for index, token in enumerate(tokens):
        before = tokens[index - 1][0] if index else ""
        if token[0] == ",":
            cuts.append(token.start())
            if before in _OPENERS.values():
                opened.pop()
        elif token[0] in _OPENERS.values():
            opened.append((token[0], len(cuts)))
        elif opened and opened[-1][0] == _OPENERS.get(token[0]) and before != ",":
            del cuts[opened.pop()[1] :]
    found = [line[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(line)], strict=True)]
    return found if all(found) else [line]


def is_plain(symbol: str) -> bool:
    """Whether a label that is just `symbol` reads as that symbol, in a file that declares it."""
    odd = any(p.fullmatch(symbol) for p in (TYPED_EMPTY, RESERVED_EMPTY, _TEXTBOOK))
    odd = odd or '"' in symbol or OUTPUT.search(symbol) is not None
    return not odd and symbol.isprintable() and pieces(symbol.strip()) == [symbol]


class Labels:
    """A drawing's labels. They are read together, since the rest show what one of them may mean.

    `by_tool` says that the drawing may be AALpy's or LearnLib's, which never list symbols, and
    `single` that each label is surely one symbol.
    """

    def __init__(self, edges: Sequence[Edge], drawing: Drawing, by_tool: bool, single: bool):
        self._edges, self._drawing, self._mode = edges, drawing, drawing.reading.labels
        self._single = single or self._mode == "literal"
        firsts = {label_of(edge): edge for edge in reversed(edges)}
        self._pieces = {label: self._cut(label, edge) for label, edge in reversed(firsts.items())}
        self._lines = {p: edge.line for label, edge in firsts.items() for p in self._pieces[label]}
        for label, found in self._pieces.items():
            known = all(piece in firsts or piece in drawing.declared for piece in found)
            if by_tool and not (self._mode or known) and len(found) > 1 and "," in label:
                raise self.doubt(label, drawing.place(firsts[label].line), f"{len(found)} symbols")
        self._known = self._lines.keys() | drawing.declared
        if drawing.reading.epsilon is None and not single:
            require_clear_epsilon(self._lines, drawing)

    def words(self) -> Iterator[tuple[Edge, Word]]:
        """Each edge with each string of symbols that it reads, which is seldom longer than 1."""
        meaning_of = cache(self._meaning)
        named: dict[str, set[str]] = defaultdict(set)
        alphabet, wild = self._drawing.declared | set(self._drawing.symbols), []
        for edge in self._edges:
            for meaning in map(meaning_of, self._pieces[label_of(edge)]):
                if isinstance(meaning, _AllBut):
                    wild.append((edge, meaning.excluded))
                    alphabet |= meaning.excluded or set()
                    continue
                for word in meaning:
                    named[edge.source].update(word[:1])
                    alphabet.update(word)
                    yield edge, word
        for edge, excluded in wild:
            if not alphabet:
                cause, place = "no symbol is named in this file", self._drawing.place(edge.line)
                raise HardwireError(cause, place, hint="give --alphabet")
            rest = alphabet - (named[edge.source] if excluded is None else excluded)
            yield from ((edge, [symbol]) for symbol in sorted(rest))

    def word(self, piece: str, place: Place) -> Word:
        """The one symbol that `piece` is, or none for an empty move."""
        epsilon = self._drawing.reading.epsilon
        usual = TYPED_EMPTY.fullmatch(piece) or RESERVED_EMPTY.fullmatch(piece)
        if piece == epsilon or (epsilon is None and usual and piece not in self._drawing.declared):
            return []
        try:
            return [(QUOTED.fullmatch(piece) and unquote(piece)) or piece]
        except ValueError:
            raise HardwireError("a bad escape in a quoted symbol", place) from None

    def _cut(self, label: str, edge: Edge) -> list[str]:
        place = self._drawing.place(edge.line)
        if not label and self._drawing.reading.epsilon != "":
            cause = f"the edge from {quote(edge.source)} to {quote(edge.target)} has no label"
            raise HardwireError(cause, place, hint="--epsilon '' reads such edges as empty moves")
        if not label or self._mode == "literal" or (self._single and " -> " not in label):
            return [label]
        found = []
        for line in filter(None, (line.strip() for line in label.split("\n"))):
            cut = pieces(line.removesuffix(",") if "\n" in label and line != "," else line)
            textbook = '"' not in line and _TEXTBOOK.fullmatch(line[:LONGEST_PATTERNED])
            if textbook and len(cut[-1]) > 1:
                cause = (
                    f"{quote(line)} is a pushdown move, and DOT does not say how the stack starts"
                )
                hint = f"write it as a .machine or .jff file; {_LITERAL}"
                raise HardwireError(cause, place, hint=hint)
            if self._single or any(OUTPUT.search(p) and not QUOTED.fullmatch(p) for p in cut):
                what = "a Mealy machine, or a pushdown automaton in an unknown notation"
                hint = f"in a Mealy machine all edges are in/out, and no state accepts; {_LITERAL}"
                raise not_an_acceptor(f"{what}: {quote(line)}", place, hint)
            found += cut
        return found

    def _meaning(self, piece: str) -> list[Word] | _AllBut:
        place = self._drawing.place(self._lines[piece])
        word = self.word(piece, place)
        settled = self._single or piece in self._drawing.declared or len(piece) > LONGEST_PATTERNED
        if settled or word != [piece] or not (meaning := self._other_meaning(piece, place)):
            return [word]
        if self._mode != "list":
            raise self.doubt(piece, place, "a shorthand for others")
        return meaning

    def _other_meaning(self, piece: str, place: Place) -> list[Word] | _AllBut | None:
        """What an author may mean by `piece`, if not the symbol of that name."""
        known, listing = self._known, self._mode == "list"
        if _OTHER.fullmatch(piece):
            return _AllBut(None)
        if piece == "*" and all(other[:1].isalnum() for other in known - {piece}):
            return _AllBut(frozenset())
        if match := _ANY.fullmatch(piece):
            return _AllBut(frozenset(choices(match[1], place) if match[1] else ()))
        if match := _NOT.fullmatch(piece):
            excluded = frozenset(choices(match[1] or f"[{match[2]}]", place))
            return _AllBut(excluded) if match[2] or listing or excluded & known else None
        read, colon, written = piece.partition(":")
        if read and read == written:
            return [self.word(read, place)]
        if _EXPRESSION.fullmatch(piece) or (colon and len(read) == len(written) == 1):
            cause = f"{quote(piece)} looks like an expression, or an input with its output"
            raise HardwireError(cause, place, hint=f"list the symbols; {_LITERAL}")
        if "(" in piece and piece.endswith(")"):
            return None
        if (found := choices(piece, place)) != [piece]:
            # The words of a phrase, such as `insert coin`, are not symbols elsewhere.
            phrase = found == re.split(r"[\s+]+", piece) and min(map(len, found)) > 1
            if listing or not phrase or not known.isdisjoint(found):
                return [self.word(part, place) for part in found]
        in_a_row = piece.isalpha() or (set(piece) <= {"0", "1"} and "2" not in known)
        return [list(piece)] if len(piece) > 1 and in_a_row and set(piece) <= known else None

    @staticmethod
    def doubt(label: str, place: Place, other: str) -> HardwireError:
        cause = f"the label {quote(label)} may be one symbol, or {other}"
        return HardwireError(cause, place, hint=f"--labels list expands it; {_LITERAL}")
