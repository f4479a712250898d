"""The one root error, and the places that errors point at."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hardwire.base.names import printable, quote

_EXCERPT = 100
# torch has a class for a GPU's lack of memory, but tells of the CPU's only in words.
_NO_MEMORY = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")


@dataclass(frozen=True)
class Place:
    """A position in a file. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    text: str = ""

    def __str__(self) -> str:
        numbers = [str(n) for n in (self.line, self.column) if n]
        return printable(":".join([self.file, *numbers]))

    def excerpt(self) -> list[str]:
        """The text around the place, with a caret under its column."""
        if not self.text:
            return []
        text = self.text.replace("\t", " ")
        skipped = max(0, self.column - _EXCERPT // 2 - 1) if len(text) > _EXCERPT else 0
        lines = ["    " + printable(text[skipped : skipped + _EXCERPT])]
        if self.column:
            lines.append("    " + " " * len(printable(text[skipped : self.column - 1])) + "^")
        return lines


class HardwireError(Exception):
    """Bad input, a limit passed, or a target that cannot take a machine."""

    def __init__(self, cause: str, *places: Place, hint: str = "") -> None:
        super().__init__(cause)
        self.cause, self.places, self.hint = cause, places, hint

    def __str__(self) -> str:
        where = f"{self.places[0]}: " if self.places else ""
        lines = [where + printable(self.cause)]
        for index, place in enumerate(self.places):
            if index:
                lines.append(f"  and {place}:")
            lines += place.excerpt()
        if self.hint:
            lines.append(f"  help: {printable(self.hint)}")
        return "\n".join(lines)


class HardwireWarning(UserWarning):
    """Input that is legal, but is probably not what its author meant."""


@contextmanager
def within_memory(hint: str = "") -> Iterator[None]:
    """Turns a lack of memory, in Python or in torch, into our error."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        said = str(error).partition("\n")[0]
        if not isinstance(error, MemoryError) and not any(sign in said for sign in _NO_MEMORY):
            raise
        raise HardwireError("out of memory" + f" ({said})" * bool(said), hint=hint) from None


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names as a machine file writes them, cut short if there are many."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return " ".join(map(quote, names[:most])) + rest


def suggestion(name: str, known: Iterable[str], what: str) -> str:
    """Help for an unknown name: the nearest known one, or else the choices."""
    known = list(known)
    if close := difflib.get_close_matches(name, known, n=1):
        return f"did you mean {quote(close[0])}?"
    return f"the {what} are: {listing(known)}" if known else f"there are no {what}"
