"""What people type into JFLAP: transition labels and regular expressions."""

import re

from hardwire.automata.formats.drawing import EPSILONS, Drawing
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.names import quote

_RANGE = re.compile(r"\[(.)-(.)\]")
_EMPTY_SET = "\u2205\u00f8"


def read_label(label: str, line: int, drawing: Drawing) -> list[str]:
    """The strings of characters that a transition may read."""
    mode, place = drawing.reading.labels, drawing.place(line)
    if len(label) < 2:
        return [label]
    if not drawing.has_stack and (ends := _RANGE.fullmatch(label)):
        return _span(ends[1], ends[2], place)
    if mode == "list":
        pieces = [piece.strip() for piece in label.split(",")]
        return [s for p in (pieces if all(pieces) else [label]) for s in _choices(p, place)]
    if mode is None and "[" in label and not drawing.has_stack:
        cause = f"JFLAP takes any label with [ for a range like [0-9], and misreads {quote(label)}"
        hint = "--labels list reads [a-zA-Z] as a class; --labels literal, as its characters"
        raise HardwireError(cause, place, hint=hint)
    if mode is None and re.search(r"[,\s|+*]|\.\.", label):
        cause = f"{quote(label)} is read as {len(label)} symbols in a row, as JFLAP reads it"
        drawing.warn(line, cause, "--labels list reads 0,1 and 0..9 as choices")
    return [label]


def _choices(piece: str, place: Place) -> list[str]:
    if ends := re.fullmatch(r"(.)(?:\.\.|-)(.)", piece):
        return _span(ends[1], ends[2], place)
    if members := re.fullmatch(r"\[([^^].*)\]", piece):
        found: dict[str, None] = {}
        for first, last in dict.fromkeys(re.findall(r"(.)(?:-(.))?", members[1])):
            found |= dict.fromkeys(_span(first, last or first, place))
            limits.SYMBOLS.check(len(found), place)
        return list(found)
    if piece.startswith("[^"):
        raise HardwireError(f"the file has no alphabet to negate {quote(piece)} in", place)
    return [piece]


def _span(first: str, last: str, place: Place) -> list[str]:
    if first > last:
        raise HardwireError(f"the range from {quote(first)} to {quote(last)} is empty", place)
    limits.SYMBOLS.check(ord(last) - ord(first) + 1, place)
    return [chr(code) for code in range(ord(first), ord(last) + 1) if not 0xD800 <= code < 0xE000]


def expression_pattern(text: str, place: Place, drawing: Drawing) -> tuple[str, set[str]]:
    """A JFLAP expression in Python's syntax, and its symbols. + is union, and ! is empty."""
    if not text:
        raise HardwireError("there is no expression in this file", place)
    if re.search(r"(^|[(+])([+*)]|$)", text):
        hint = "in JFLAP + is union, and ! is the empty string"
        raise HardwireError("an operator or a bracket has nothing to work on", place, hint=hint)
    empty = {"!", *EPSILONS, drawing.reading.epsilon}
    meanings = {"+": "|", "*": "*", "(": "(?:", ")": ")"} | dict.fromkeys(_EMPTY_SET, "(?:(?!))")
    meanings |= {character: "(?:)" for character in empty if character}
    symbols = set(text) - meanings.keys()
    if (odd := symbols & set(" |?")) and drawing.reading.labels != "literal":
        cause = f"{quote(min(odd))} is a symbol, as in JFLAP"
        drawing.warn(place.line, cause, "its only operators are + for union, * and brackets")
    characters = re.sub(r"\*+", "*", text)
    return "".join(meanings.get(c) or re.escape(c) for c in characters), symbols
