"""What the labels and weights of OpenFst, HFST and foma mean, in text and in drawings alike."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from hardwire.automata.formats.drawing import Drawing, not_an_acceptor
from hardwire.automata.formats.labels import RESERVED_EMPTY, TYPED_EMPTY, require_clear_epsilon
from hardwire.automata.moves import Move
from hardwire.base.errors import HardwireError, Place
from hardwire.base.names import quote

EMPTY, WILDCARD = "<eps>", "@_IDENTITY_SYMBOL_@"
SPECIAL = re.compile(r"@_(IDENTITY|UNKNOWN|DEFAULT)_SYMBOL_@|@[PNRDCUE]\.[^@]+@|<(phi|rho|sigma)>")
WEIGHT = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.I)


class Arc(NamedTuple):
    source: str
    target: str
    label: str
    weight: str = "0"
    line: int = 0


def is_possible(weight: str, line: int, drawing: Drawing) -> bool:
    """A weight is a cost, so an infinite one rules its arc or its final state out."""
    if len(weight) > 400 or not WEIGHT.fullmatch(weight):
        raise HardwireError(f"expected a weight, not {quote(weight[:40])}", drawing.place(line))
    if float(weight) not in (0, math.inf):
        drawing.warn(line, "there are weights", "the machine is the strings that have a path")
    return float(weight) != math.inf


def transducer(read: str, written: str, place: Place, hint: str = "") -> HardwireError:
    what = f"a transducer: it reads {quote(read)} and writes {quote(written)}"
    return not_an_acceptor(what, place, hint)


def zero_is_in_doubt(arcs: Sequence[Arc]) -> bool:
    """With no symbol table, labels are numbers and 0 is an empty move. But digits are symbols too.

    They are taken for symbols in a deterministic machine that is binary or that loops on 0.
    """
    labels = {arc.label for arc in arcs}
    if "0" not in labels or not all(map(str.isdecimal, labels)):
        return False
    loops = any(arc.label == "0" and arc.source == arc.target for arc in arcs)
    chooses = len({(arc.source, arc.label) for arc in arcs}) < len(arcs)
    return chooses or not (loops or labels == {"0", "1"})


def add_arcs(arcs: Sequence[Arc], drawing: Drawing, guessing: bool = True) -> None:
    """With `guessing`, a file that has no reserved name for an empty move may use another."""
    lines = {arc.label: arc.line for arc in reversed(arcs)}
    for label, line in lines.items():
        if SPECIAL.fullmatch(label):
            cause = f"wildcards and flag diacritics are not supported: {label}"
            raise HardwireError(cause, drawing.place(line))
    empty = {label for label in lines if not label or RESERVED_EMPTY.fullmatch(label)}
    if drawing.reading.epsilon is not None:
        empty.add(drawing.reading.epsilon)
    elif guessing and not empty:
        require_clear_epsilon(lines, drawing)
        empty = set(filter(TYPED_EMPTY.fullmatch, lines)) - drawing.declared
        if "0" not in drawing.declared and zero_is_in_doubt(arcs):
            cause = "the label 0 may be a symbol, or an empty move printed without a symbol table"
            hint = f"--epsilon 0 makes it an empty move, and --epsilon '{EMPTY}' a symbol"
            raise HardwireError(cause, drawing.place(lines["0"]), hint=hint)
    for source, target, label, weight, line in arcs:
        if weight == "0" or is_possible(weight, line, drawing):
            drawing.add(Move(source, target, None if label in empty else label, line=line))
