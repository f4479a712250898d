"""The lines of a machine file as syntax trees, with syntax errors that point at their cause."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import regex
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from hardwire.automata.spec.shapes import Shapes
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import split_lines
from hardwire.base.names import RESERVED, quote, unquote
from hardwire.base.progress import tick
from hardwire.base.ranges import spelled_out

_SPOKEN = {
    "WORD": "a name",
    "QUOTED": "a name",
    "RANGE": "a name",
    "RELATION": "a comparison (==, !=, > or <)",
    "ASSIGN": "`+=`, `-=`, `=`",
    "WEIGHT": "`with` and a probability",
    "$END": "the end of the line",
}
_RATIO = re.compile(r"([0-9]{1,40})\s*/\s*([0-9]{1,40})")
_DECIMAL = re.compile(r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN_NAME = r'(?|(\w++)|"([^"\\]*+)")'  # one with no escape, so that it has one spelling
_MOVE = regex.compile(rf"\s*{_PLAIN_NAME}\s*->\s*{_PLAIN_NAME}\s*on\b")


class Statement(NamedTuple):
    shapes: Shapes
    source: str
    line: int
    text: str
    is_move: bool  # or a grammar's rule
    lead: list[Token]  # a declaration's word, a move's two states, or a rule's left side
    names: list[Token]  # what is declared, or what is read
    guards: list[Tree[Token]]
    weight: list[Token]  # `with` and its number, if they are there
    actions: list[Tree[Token]]

    @property
    def place(self) -> Place:
        return Place(self.source, self.line, 0, self.text)

    def place_of(self, token: Token) -> Place:
        return replace(self.place, column=self.shapes.column(token, self.text))

    def error(self, cause: str, token: Token | None = None, hint: str = "") -> HardwireError:
        return HardwireError(
            cause, self.place if token is None else self.place_of(token), hint=hint
        )

    def name(self, token: Token) -> str:
        text: str = token.value
        try:
            return text if token.type == "WORD" else unquote(text)
        except ValueError:
            raise self.error("a bad escape", token, "quoted text takes JSON's escapes") from None

    def characters(self, token: Token) -> list[str]:
        try:
            return spelled_out(token, self.place_of(token))
        except ValueError:
            raise self.error("a bad escape", token, "quoted text takes JSON's escapes") from None

    def spelled_out(self) -> "Statement":
        """With a token for each character of a range."""
        names: list[Token] = []
        for token in self.names:
            if token.type != "RANGE":
                names.append(token)
                continue
            names += (token.update("QUOTED", quote(c)) for c in self.characters(token))
            limits.SYMBOLS.check(len(names), self.place)
        return self._replace(names=names)

    def number(self, token: Token) -> int:
        if not (token.isascii() and token.isdigit() and len(token) <= 9):
            raise self.error("expected a whole number of at most 9 digits", token)
        return int(token)

    def probability(self) -> Fraction | float:
        text = self.weight[0].removeprefix("with").strip()
        if (ratio := _RATIO.fullmatch(text)) and int(ratio[2]):
            return Fraction(int(ratio[1]), int(ratio[2]))
        if not _DECIMAL.fullmatch(text):
            hint = "write a number from 0 to 1, such as 0.25, 1e-5 or 1/3"
            raise self.error(f"{text[:40]} is not a probability", self.weight[0], hint)
        return float(text)


@cache
def _parser(start: str) -> Lark:
    grammar = files("hardwire.automata.spec").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(
        grammar, parser="lalr", start=start, lexer="basic", regex=True, postlex=_KeepReserved()
    )


class _KeepReserved:
    """Keeps `with` a keyword, though rules use it only as the start of a WEIGHT."""

    always_accept = ("WITH",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def require_few_states(text: str, source: str) -> None:
    """Refuses at a glance what `Machine` would refuse only once the whole file had been parsed."""
    if 2 * text.count("->") > limits.STATES.most:
        moved: set[str] = set()
        for number, line in enumerate(split_lines(text), 1):
            if move := _MOVE.match(line):
                moved.update(move.groups())
                if len(moved) > limits.STATES.most:
                    limits.STATES.check(len(moved), Place(source, number, 0, line))


def statements(text: str, source: str) -> Iterator[Statement]:
    start, listed = "start", 0
    shapes = Shapes(_parser(start))
    for number, line in enumerate(split_lines(text.removeprefix("\ufeff")), 1):
        if number % 4096 == 0:
            tick(f"reading {source}: line {number:,}")
        if line.lstrip()[:1] not in ("", "#"):
            try:
                rule, parts = shapes.parse(line)
            except (UnexpectedCharacters, UnexpectedToken) as error:
                raise _explain(error, Place(source, number, error.column, line), start) from None
            if rule != "move":  # only a move has them all
                parts = [*parts, [], [], []][:5]
            statement = Statement(shapes, source, number, line, rule in ("move", "rule"), *parts)
            if ".." in line and rule != "rule":
                statement = statement.spelled_out()
                limits.MOVES.check(listed := listed + len(statement.names), statement.place)
            if not statement.is_move and statement.lead == ["cfg"]:
                shapes = Shapes(_parser(start := "cfg_line"))
            yield statement


def _explain(
    error: UnexpectedCharacters | UnexpectedToken, place: Place, start: str
) -> HardwireError:
    if isinstance(error, UnexpectedCharacters):
        if error.char == '"':
            return HardwireError("this quote is never closed", place)
        hint = "a name that is not all letters, digits and _ goes in double quotes"
        if place.text[place.column - 1 :].startswith(".."):
            hint = 'both ends of a range go in double quotes, as in "a".."z"'
        return HardwireError(f"unexpected character {error.char!r}", place, hint=hint)
    spoken = {
        _SPOKEN.get(name) or f"`{_parser(start).get_terminal(name).pattern.value}`"
        for name in error.accepts or error.expected
    }
    found, hint = f"`{error.token}`", ""
    if error.token.type == "$END":
        found = _SPOKEN["$END"]
        place = Place(place.file, place.line, error.token.end_column or 0, place.text)
    elif error.token in RESERVED and "a name" in spoken:
        hint = f'{error.token} is reserved; as a name, write "{error.token}"'
    return HardwireError(f"expected {' or '.join(sorted(spoken))}, not {found}", place, hint=hint)
