"""Strings of symbols, as people type them and as we print them: `a b`, `ab`, `(a b)^40`.

That notation needs the space, ^ and ". Over characters that include one of them, text is the string
itself, and the notation stands between two fences, which are no symbols.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

import regex

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.names import quote, unquote

String = tuple[str, ...]

_TOKEN = regex.compile(r'(?P<name>\w+|"(?:[^"\\]|\\.)*+")|\^(?P<power>[0-9]{1,18})\b|\S')
_SHORT = 24
_LONGEST_PERIOD = 32


def fence(alphabet: Collection[str]) -> str:
    """What encloses the notation over `alphabet`, or nothing if the notation is all there is."""
    if all(c not in alphabet for c in ' ^"') or any(len(symbol) != 1 for symbol in alphabet):
        return ""
    marks = chain("`", map(chr, range(0xA6, 0x10000)))
    return next(mark for mark in marks if mark.isprintable() and mark not in alphabet)


def parse_string(text: str, alphabet: Collection[str], place: Place | None = None) -> String:
    """Reads one string. `place` is the file and line that errors name."""
    place = place or Place("string")
    known = set(alphabet)
    mark = fence(known)

    def fail(cause: str, index: int, hint: str = "") -> HardwireError:
        return HardwireError(cause, Place(place.file, place.line or 1, index + 1, text), hint=hint)

    def member(symbol: str, index: int) -> str:
        if symbol not in known:
            hint = f"the alphabet is: {listing(alphabet)}"
            if mark:
                hint += f"; text is the string itself, unless it is fenced: {mark}a^3 b{mark}"
            raise fail(f"the symbol {quote(symbol[:40])} is not in the alphabet", index, hint)
        return symbol

    fenced = len(text) > 1 and text[0] == text[-1] == mark
    literal, ends = mark and not fenced, (fenced, len(text) - fenced)
    if text == '""' and not (mark and '"' in known):
        return ()
    if literal or ("^" not in text and '"' not in text):
        if all(len(symbol) == 1 for symbol in known):
            symbolic, pieces = known - {" "}, enumerate(text[slice(*ends)], fenced)
            tokens = ((at, c) for at, c in pieces if c in symbolic or literal or not c.isspace())
        else:
            tokens = ((token.start(), token[0]) for token in regex.finditer(r"\S+", text))
        string = tuple(member(s, at) for at, s in islice(tokens, limits.STRING_LENGTH.most + 1))
        limits.STRING_LENGTH.check(len(string), place)
        return string

    symbols: list[str] = []
    groups: list[tuple[int, int]] = []  # for each open bracket: where in symbols, where in text
    base: int | None = None  # where the symbol or group that an exponent would repeat begins
    previous = ""
    for token in _TOKEN.finditer(text, *ends):
        if previous + token[0] == "()" and "(" in known:
            hint = 'with ^ or ", brackets make a group; quote those that are symbols: ("(" ")")^3'
            raise fail("this group is empty", groups[-1][1], hint)
        previous = token[0]
        if token["name"]:
            base = len(symbols)
            try:
                if name := unquote(token[0]):
                    symbols.append(member(name, token.start()))
            except ValueError:
                raise fail("a bad escape in a quoted symbol", token.start()) from None
        elif token["power"] and base is not None:
            power = int(token["power"])
            limits.STRING_LENGTH.check(base + (len(symbols) - base) * power, place)
            symbols[base:] = symbols[base:] * power
            base = None
        elif token[0] == "(":
            groups.append((len(symbols), token.start()))
            base = None
        elif token[0] == ")" and groups:
            base = groups.pop()[0]
        else:
            hint = 'in a string with ^ or ", quote symbols that are not words: "("^3 ")"^3'
            raise fail(f"unexpected {token[0]}", token.start(), hint)
    if groups:
        raise fail("this bracket is never closed", groups[-1][1], 'as a symbol, write it "("')
    return tuple(symbols)


def as_string(string: str | Iterable[str], alphabet: Collection[str]) -> String:
    """What a Python caller means by a string: text to read, or the symbols themselves."""
    if isinstance(string, str):
        return parse_string(string, alphabet)
    symbols = tuple(string)
    if unknown := set(symbols).difference(alphabet):
        raise HardwireError(
            f"the symbol {min(map(repr, unknown))} is not in the alphabet",
            hint=f"the alphabet is: {listing(alphabet)}",
        )
    return symbols


def format_string(
    symbols: Sequence[str], alphabet: Collection[str] = (), most: float = math.inf
) -> str:
    """Text that `parse_string` reads back as `symbols`, with exponents if it is long.

    For a caller that shows only `most` characters, the text may stop soon after those.
    """
    symbols, mark = tuple(symbols), fence(alphabet)
    if 0 < len(symbols) <= min(_SHORT, most / 2) and (text := "".join(symbols)).isprintable():
        if mark and text == text.strip():
            return text
        if not mark and not set(text) & set(' ^"'):
            return " ".join(symbols)
    return mark + (_with_exponents(symbols, most) or '""') + mark


def _with_exponents(symbols: String, most: float = math.inf) -> str:
    parts: list[str] = []
    at = 0
    while at < len(symbols) and len(parts) < most:
        period, count = 1, 1
        for length in range(1, _LONGEST_PERIOD + 1):
            repeats = _repeats(symbols, at, length)
            if repeats > 2 and length * repeats > max(period * count, 3):
                period, count = length, repeats
        block = _with_exponents(symbols[at : at + period]) if period > 1 else quote(symbols[at])
        parts.append(block if count == 1 else f"{block if period == 1 else f'({block})'}^{count}")
        at += period * count
    return " ".join(parts)


def _repeats(symbols: String, at: int, period: int) -> int:
    """How many times the block at `at` stands there in a row, found by doubling and bisection."""
    block, count, stride = symbols[at : at + period], 1, 1
    while stride:
        begin = at + count * period
        if symbols[begin : begin + stride * period] == block * stride:
            count, stride = count + stride, stride * 2
        else:
            stride //= 2
    return count
