"""The rules of a `cfg` file, such as `S -> "(" S ")" S | eps`."""

from collections.abc import Collection, Iterable, Iterator

from lark import Token

from hardwire.automata.grammars.grammar import SIZE, Rule
from hardwire.automata.spec.syntax import Statement
from hardwire.base.names import Names, quote


def read_rules(lines: Collection[Statement], alphabet: Collection[str]) -> Iterator[Rule]:
    """A range becomes a nonterminal of its own, with a rule for each character."""
    tokens = ((line, token) for line in lines for token in line.lead + line.names)
    names = Names(
        [*alphabet, *(line.name(t) for line, t in tokens if t.type in ("WORD", "QUOTED"))]
    )
    ranges: dict[str, str] = {}
    left, size = None, 0
    for line in lines:
        left = line.name(line.lead[0]) if line.lead else left
        if left is None:
            raise line.error("this continues a rule, and none comes before it", line.names[0])
        for token in (t for t in line.names if t.type == "RANGE" and t not in ranges):
            characters = line.characters(token)
            SIZE.check(size := size + len(characters), line.place)
            for symbol in (c for c in characters if c not in alphabet):
                raise line.error(f"this range has {quote(symbol)}, which is no symbol", token)
            ranges[token] = names.fresh(f"{characters[0]}..{characters[-1]}")
            yield from (Rule(ranges[token], (c,), line.line) for c in characters)
        for word in _alternatives(line.names[not line.lead :]):
            right = (ranges[t] if t.type == "RANGE" else line.name(t) for t in word)
            yield Rule(left, tuple(right), line.line)


def _alternatives(tokens: Iterable[Token]) -> list[list[Token]]:
    words: list[list[Token]] = [[]]
    for token in tokens:
        if token.type == "BAR":
            words.append([])
        elif token.type != "EPS":
            words[-1].append(token)
    return words
