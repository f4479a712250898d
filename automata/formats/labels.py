"""What people type on an arrow, in any tool: an empty move, a range, or a list of choices."""

import re
from collections.abc import Mapping

from hardwire.automata.formats.drawing import Drawing
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.ranges import span

EPSILONS = frozenset("\u03b5\u03f5\u025b\u03bb")  # three epsilons, and lambda
# The FST toolkits' names for an empty move, and then those that may also be a symbol's name.
RESERVED_EMPTY = re.compile(r"<eps>|<epsilon>|@0@|@_EPSILON_SYMBOL_@", re.IGNORECASE)
TYPED_EMPTY = re.compile(
    rf"[{''.join(EPSILONS)}\u039b\u0190\u2107\U0001d700\U0001d716\U0001d706]"
    r"|\$?\\?(?i:eps|(var)?epsilon|lambda)\$?"
)
# Phonetic letters, and Greek from delta on: the first three stand for any symbols in textbooks.
_NEIGHBOUR = re.compile(r"[\u0250-\u02af\u03b4-\u03ce]")
_RANGE = re.compile(r"(\w|[0-9]{1,9}) ?(?:\.\.\.?|[-\u2013\u2026]) ?(\w|[0-9]{1,9})")
_CLASS = re.compile(r"\[([^^\]][^\]]*)\]|((?:\w-\w){2,}_?)")
_SEPARATORS = (",", "|", ";", " or ", "\u222a", "+", None)  # the last is any white space


def require_clear_epsilon(lines: Mapping[str, int], drawing: Drawing) -> None:
    """`lines` has each label's line. Among Greek or phonetic letters, an epsilon may be one too."""
    letters = sorted(lines.keys() & EPSILONS)
    others = sorted(filter(_NEIGHBOUR.fullmatch, lines.keys() - EPSILONS))
    if letters and others and not drawing.declared:
        cause = f"{letters[0]} may be an empty move, or a letter as {others[0]} is"
        hint = f"--epsilon {letters[0]} makes it an empty move, and --epsilon '<eps>' a symbol"
        raise HardwireError(cause, drawing.place(lines[letters[0]]), hint=hint)


def choices(label: str, place: Place) -> list[str]:
    """What `label` lists if it is taken for a list: `0|1`, `a b`, `{a, b}`, `0..9`, `[a-zA-Z_]`."""
    if ends := _RANGE.fullmatch(label):
        first, last = ends.groups()
        if len(first) == len(last) == 1 and first < last:
            return span(first, last, place)
        if first.isdecimal() and last.isdecimal() and int(first) < int(last):
            limits.SYMBOLS.check(int(last) - int(first) + 1, place)
            return [str(number) for number in range(int(first), int(last) + 1)]
    if members := re.fullmatch(r"\{([^{}]+)\}|\[([^][,]+(?:,[^][,]+)+)\]", label):
        return choices((members[1] or members[2]).strip() or " ", place)
    if members := _CLASS.fullmatch(label):
        ranges = dict.fromkeys(re.findall(r"(.)(?:-(.))?", members[1] or members[2]))
        groups = (span(first, last or first, place) for first, last in ranges)
    else:
        splits = ([part.strip() for part in label.split(mark)] for mark in _SEPARATORS)
        if not (parts := next((parts for parts in splits if len(parts) > 1 and all(parts)), None)):
            return [label]
        groups = (choices(part, place) for part in dict.fromkeys(parts))
    found: dict[str, None] = {}
    for group in groups:
        found |= dict.fromkeys(group)
        limits.SYMBOLS.check(len(found), place)
    return list(found)
