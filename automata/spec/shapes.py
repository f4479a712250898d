"""Parses a line by the tree of an earlier line of the same *shape*: the same kinds of token.

lark's parser looks only at those kinds, and a large file has few shapes. So lark parses the first
line of each, and every line that is wrong.
"""

from collections.abc import Callable
from functools import cache
from itertools import count
from operator import attrgetter, itemgetter
from typing import Any

import regex
from lark import Lark, Token, Tree

_LONGEST = 400  # a longer line seldom has a second of its shape

# The rule's name, its own tokens, and then the children of each of its parts.
Parsed = tuple[str, list[list[Any]]]
_Picker = Callable[[list[Token]], list[Any]]
_KIND = attrgetter("type")


class Shapes:
    def __init__(self, parser: Lark) -> None:
        self._parser, ignored = parser, parser.ignore_tokens
        ranked = sorted(parser.terminals, key=lambda t: (-t.priority, -t.pattern.max_width))
        patterns = {t.name: t.pattern.to_regexp() for t in ranked}
        blank = "|".join(patterns.pop(name) for name in ignored)
        self._lexer = regex.compile(f"(?:{blank})*+({'|'.join(patterns.values())}|.|$)")
        self._kind = regex.compile("|".join(f"(?P<{n}>{p})" for n, p in patterns.items()))
        self._keywords = {t.pattern.value: t.name for t in ranked if t.pattern.type == "str"}
        self._token = cache(self._token_at)
        self._known: dict[tuple[str, ...], tuple[str, list[_Picker]]] = {}

    def parse(self, line: str) -> Parsed:
        """Lines share their tokens, so a token may have no column: ask `column` for it."""
        texts = self._lexer.findall(line) if len(line) <= _LONGEST else []
        tokens = list(map(self._token, texts, count()))
        shape = tuple(map(_KIND, tokens))
        if known := self._known.get(shape):
            return known[0], [pick(tokens) for pick in known[1]]
        tree = self._parser.parse(line)
        parts: list[list[Any]] = [leaves(tree)]
        parts += (x.children for x in tree.children if isinstance(x, Tree))
        if tokens:
            numbers = {start: n for n, start in enumerate(self._starts(line))}
            self._known[shape] = str(tree.data), [_picker(part, numbers) for part in parts]
        return str(tree.data), parts

    def column(self, token: Token, line: str) -> int:
        return token.column or self._starts(line)[token.start_pos or 0] + 1

    def _starts(self, line: str) -> list[int]:
        return [match.start(1) for match in self._lexer.finditer(line)]

    def _token_at(self, text: str, number: int) -> Token:
        match = self._kind.fullmatch(text)
        kind = self._keywords.get(text) or (match and match.lastgroup)
        return Token(kind or text, text, start_pos=number)


def leaves(tree: Tree[Token]) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


def _picker(children: list[Any], numbers: dict[int, int]) -> _Picker:
    """What makes the like of `children` from another line. `numbers` are the tokens' by offset."""
    if any(isinstance(child, Tree) for child in children):
        trees = [(tree.data, _picker(tree.children, numbers)) for tree in children]
        return lambda tokens: [Tree(rule, pick(tokens)) for rule, pick in trees]
    places = [numbers[token.start_pos] for token in children]
    if not places:
        return itemgetter(slice(0))
    spaced = slice(places[0], places[-1] + 1, places[1] - places[0] if places[1:] else 1)
    if list(range(len(numbers))[spaced]) == places:  # nearly always, and a slice is quickest
        return itemgetter(spaced)
    return lambda tokens: [tokens[place] for place in places]
