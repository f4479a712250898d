"""How names and symbols are written, in machine files and in strings."""

import json
from collections.abc import Iterable

import regex

# Unlike the standard library's, this \w covers the combining marks that many scripts need.
WORD = regex.compile(r"\w+")
RESERVED = frozenset(["on", "if", "and", "do", "with", "eps", "any", "else", "not", "empty", "top"])


def printable(text: str) -> str:
    """`text` with JSON's escapes in place of anything that a terminal would obey or hide."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() else json.dumps(c)[1:-1].replace("\x7f", "\\u007f") for c in text
    )


def quote(name: str) -> str:
    """`name` as a machine file writes it."""
    if WORD.fullmatch(name) and name not in RESERVED and name.isprintable():
        return name
    return printable(json.dumps(name, ensure_ascii=False))


def unquote(token: str) -> str:
    """The name that a word or a quoted text stands for. Raises ValueError on a bad escape."""
    if not token.startswith('"'):
        return token
    name: str = json.loads(token, strict=False)
    name.encode()  # JSON lets half of a surrogate pair through, which no file could store
    return name


def sorted_values(values: Iterable[str]) -> tuple[str, ...]:
    """By their text, or by their value if all are whole numbers."""
    found = sorted(values)
    numbers = all(regex.fullmatch(r"-?[0-9]{1,18}", value) for value in found)
    return tuple(sorted(found, key=int) if numbers else found)


class Names:
    """Hands out names that are not yet taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._next = dict.fromkeys(taken, 1)

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._next:
            name = f"{wanted}_{self._next[wanted]}"
            self._next[wanted] += 1
        self._next[name] = 1
        return name
