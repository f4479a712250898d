"""What people type into JFLAP: transition labels and regular expressions."""

import re

from hardwire.automata.formats.drawing import Drawing
from hardwire.automata.formats.labels import EPSILONS, TYPED_EMPTY, choices
from hardwire.base.errors import HardwireError, Place
from hardwire.base.names import quote
from hardwire.base.ranges import span

_RANGE = re.compile(r"\[(.)-(.)\]")
_LISTED = re.compile(r"[,;\s|+*\u2026\u2013]|\.\.|\w-\w|^\{.+\}$")
_EMPTY_SET = "\u2205\u00f8"


def read_label(label: str, line: int, drawing: Drawing) -> list[str]:
    """The strings of characters that a transition may read."""
    mode, place = drawing.reading.labels, drawing.place(line)
    if label == "\u03a3" and mode != "literal":
        drawing.warn(line, f"a typed {label} is a symbol, as in JFLAP", "it has no wildcard")
    if len(label) < 2 or TYPED_EMPTY.fullmatch(label):
        return [label]
    if not drawing.has_stack and (ends := _RANGE.fullmatch(label)):
        return span(ends[1], ends[2], place)
    if mode == "list":
        found = choices(label, place)
        if odd := [s for s in found if s.startswith("[^") or re.search(r"[\w)]\*", s)]:
            raise HardwireError(f"{quote(odd[0])} is a pattern, and lists no choices", place)
        return found
    if mode is None and "[" in label and not drawing.has_stack:
        cause = f"JFLAP takes any label with [ for a range like [0-9], and misreads {quote(label)}"
        hint = "--labels list reads [a-zA-Z] as a class; --labels literal, as its characters"
        raise HardwireError(cause, place, hint=hint)
    if mode is None and _LISTED.search(label):
        cause = f"{quote(label)} is read as {len(label)} symbols in a row, as JFLAP reads it"
        drawing.warn(line, cause, "--labels list reads 0,1 and 0..9 as choices")
    return [label]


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
