"""Users' names and strings, cut to a size that can be read."""

from collections.abc import Collection, Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from hardwire.base.names import printable
from hardwire.base.strings import format_string


def short(text: str, most: int = 60) -> str:
    """At most `most` characters, none of which a terminal or an XML parser would obey."""
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def spell(symbols: Sequence[str], alphabet: Collection[str] = (), most: int = 60) -> str:
    return short(format_string(symbols, alphabet, most), most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first(lines: Sequence[str], most: int, noun: str) -> list[str]:
    """The first lines, and one that counts the rest."""
    rest = len(lines) - most
    return [*lines[:most], f"… and {counted(rest, f'more {noun}')}"] if rest > 0 else list(lines)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    rows = list(rows)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
