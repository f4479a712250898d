"""The symbols that a Graphviz edge's label lists."""

import re

from hardwire.automata.formats.drawing import EPSILONS, QUOTED, Reading
from hardwire.base.names import unquote

_EMPTY = EPSILONS | {"eps", "epsilon", "<eps>"}
_OPENERS = {")": "(", "]": "[", "}": "{"}
_TOKEN = re.compile(rf"{QUOTED.pattern}|\S")
OUTPUT = re.compile(r"\S\s*+/\s*+\S")
TEXTBOOK = re.compile(r"[^,]+,[^,]+?(->|\u2192|;)[^,]*")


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


def symbol_of(piece: str, reading: Reading) -> str | None:
    """None is an empty move. Raises ValueError on a bad escape."""
    if piece in (_EMPTY if reading.epsilon is None else (reading.epsilon,)):
        return None
    return (QUOTED.fullmatch(piece) and unquote(piece)) or piece


def is_plain(symbol: str) -> bool:
    """Whether a label that is just `symbol` reads as that symbol."""
    odd = symbol in _EMPTY or '"' in symbol or OUTPUT.search(symbol) or TEXTBOOK.fullmatch(symbol)
    return not odd and symbol.isprintable() and pieces(symbol.strip()) == [symbol]
