"""The lines of a machine file as syntax trees, with syntax errors that point at their cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import split_lines
from hardwire.base.names import RESERVED, unquote
from hardwire.base.progress import tick

_SPOKEN = {
    "WORD": "a name",
    "QUOTED": "a name",
    "RELATION": "a comparison (==, !=, > or <)",
    "ASSIGN": "`+=`, `-=`, `=`",
    "$END": "the end of the line",
}


@dataclass(frozen=True, slots=True)
class Statement:
    place: Place
    is_move: bool
    lead: list[Token]  # a declaration's word, or a move's two states
    names: list[Token]  # what is declared, or what is read
    guards: list[Tree[Token]]
    actions: list[Tree[Token]]

    def error(self, cause: str, token: Token | None = None, hint: str = "") -> HardwireError:
        column = token.column or 0 if token is not None else 0
        place = Place(self.place.file, self.place.line, column, self.place.text)
        return HardwireError(cause, place, hint=hint)

    def name(self, token: Token) -> str:
        try:
            return unquote(str(token))
        except ValueError:
            raise self.error("a bad escape", token, "quoted text takes JSON's escapes") from None

    def number(self, token: Token) -> int:
        if not (token.isascii() and token.isdigit() and len(token) <= 9):
            raise self.error("expected a whole number of at most 9 digits", token)
        return int(token)


def leaves(tree: Tree[Token]) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


@cache
def _parser() -> Lark:
    grammar = files("hardwire.automata").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", regex=True, postlex=_KeepReserved())


class _KeepReserved:
    """Keeps `with` a keyword, though no rule uses it."""

    always_accept = ("WITH",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def statements(text: str, source: str) -> Iterator[Statement]:
    for number, line in enumerate(split_lines(text.removeprefix("\ufeff")), 1):
        if number % 4096 == 0:
            tick(f"reading {source}: line {number:,}")
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                tree = _parser().parse(line)
            except (UnexpectedCharacters, UnexpectedToken) as error:
                raise _explain(error, Place(source, number, error.column, line)) from None
            parts: list[Any] = [part.children for part in tree.children if isinstance(part, Tree)]
            parts.append([])  # a declaration has no actions
            place = Place(source, number, 0, line)
            yield Statement(place, tree.data == "move", leaves(tree), *parts[:3])


def _explain(error: UnexpectedCharacters | UnexpectedToken, place: Place) -> HardwireError:
    if isinstance(error, UnexpectedCharacters):
        if error.char == '"':
            return HardwireError("this quote is never closed", place)
        hint = "a name that is not all letters, digits and _ goes in double quotes"
        return HardwireError(f"unexpected character {error.char!r}", place, hint=hint)
    spoken = {
        _SPOKEN.get(name) or f"`{_parser().get_terminal(name).pattern.value}`"
        for name in error.accepts or error.expected
    }
    found, hint = f"`{error.token}`", ""
    if error.token.type == "$END":
        found = _SPOKEN["$END"]
        place = Place(place.file, place.line, error.token.end_column or 0, place.text)
    elif error.token in RESERVED and "a name" in spoken:
        hint = f'{error.token} is reserved; as a name, write "{error.token}"'
    return HardwireError(f"expected {' or '.join(sorted(spoken))}, not {found}", place, hint=hint)
