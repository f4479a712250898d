"""Files of strings."""

from collections.abc import Collection, Iterable

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.base.files import PathLike, read_text, split_lines
from hardwire.base.strings import String, parse_string
from hardwire.base.tokens import parse_tokens


def read_strings(path: PathLike, alphabet: Collection[str]) -> Iterable[String]:
    """One string a line; a blank line is the empty string."""
    lines = split_lines(read_text(path, limits.STRINGS_BYTES))
    if not lines[-1]:
        lines.pop()
    parse = parse_tokens if str(path).lower().endswith(".tok") else parse_string
    return (parse(line, alphabet, Place(str(path), n)) for n, line in enumerate(lines, 1))
