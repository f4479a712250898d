"""Ranges of characters, such as "a".."z"."""

import re

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.names import quote, unquote

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
RANGE = re.compile(rf"({_QUOTED})\s*\.\.\s*({_QUOTED})")


def span(first: str, last: str, place: Place) -> list[str]:
    if len(first) != 1 or len(last) != 1:
        raise HardwireError("each end of a range is one character", place)
    if first > last:
        raise HardwireError(f"the range from {quote(first)} to {quote(last)} is empty", place)
    limits.SYMBOLS.check(ord(last) - ord(first) + 1, place)
    return [chr(code) for code in range(ord(first), ord(last) + 1) if not 0xD800 <= code < 0xE000]


def spelled_out(token: str, place: Place) -> list[str]:
    """The characters of a range, or else the one name. Raises ValueError on a bad escape."""
    ends = RANGE.fullmatch(token)
    return span(unquote(ends[1]), unquote(ends[2]), place) if ends else [unquote(token)]
