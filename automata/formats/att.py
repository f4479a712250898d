"""Acceptors in the AT&T text format, as OpenFst, HFST and foma print them."""

import math
import re

from hardwire.automata.formats.drawing import Drawing, Reading, not_an_acceptor
from hardwire.automata.formats.textbook import cannot_hold, finite_form, showing_alphabet
from hardwire.automata.machine import Accept, Machine, Move
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import split_lines
from hardwire.base.names import quote

_EPSILON = re.compile(r"<eps>|<epsilon>|@0@|@_EPSILON_SYMBOL_@", re.IGNORECASE)
_SPELLED = {"@_SPACE_@": " ", "@_TAB_@": "\t"}
_SPECIAL = re.compile(r"@_(IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\.[^@]+@")
_FIELD = re.compile(r"[^ \t]+")


def read_att(text: str, source: str, reading: Reading) -> Machine:
    drawing = Drawing(source, reading)
    states: dict[str, str] = {}
    symbols: dict[str, str | None] = {}

    def error(cause: str, hint: str = "") -> HardwireError:
        return HardwireError(cause, Place(source, number, 0, line), hint=hint)

    def state(field: str) -> str:
        if not (field.isascii() and field.isdigit()):
            hint = "a line is `source target symbol [symbol]`, or a final state alone"
            raise error(f"expected a state's number, not {quote(field[:40])}", hint)
        field = field.lstrip("0") or "0"
        return states.get(field) or states.setdefault(field, drawing.state(field))

    def symbol(field: str) -> str | None:
        if _SPECIAL.fullmatch(field):
            raise error(f"wildcards and flag diacritics are not supported: {field}")
        empty = _EPSILON.fullmatch(field) or field == reading.epsilon
        return None if empty else _SPELLED.get(field, field)

    def possible(weight: str) -> bool:
        try:
            value = float(weight)
        except ValueError:
            raise error(f"expected a weight, not {quote(weight[:40])}") from None
        if value not in (0, math.inf):
            drawing.warn(number, "there are weights", "they are dropped, and the strings are kept")
        return value != math.inf

    for number, line in enumerate(split_lines(text), 1):
        # foma writes the symbol for a space as itself.
        fields = _FIELD.findall(line.replace("\t \t ", "\t@_SPACE_@\t@_SPACE_@", 1))
        if not line.strip():
            continue
        if fields == ["--"]:
            raise error("a second machine begins here", "a file holds one machine")
        if len(fields) > 5:
            raise error(f"expected at most 5 columns, not {len(fields)}")
        origin = state(fields[0])
        if len(fields) < 3:
            if all(map(possible, fields[1:])):
                drawing.accepting.append(Accept(origin, line=number))
            continue
        if fields[3:4] not in ([], [fields[2]]):
            what = f"a transducer: it reads {quote(fields[2])} and writes {quote(fields[3])}"
            hint = "if the fourth column is a weight, print the file without --acceptor"
            raise not_an_acceptor(what, Place(source, number, 0, line), hint)
        if fields[2] not in symbols:
            symbols[fields[2]] = symbol(fields[2])
        if all(map(possible, fields[4:])):
            drawing.add(Move(origin, state(fields[1]), symbols[fields[2]], line=number))
    drawing.starts = drawing.states[:1]
    told = reading.epsilon is not None or reading.alphabet is not None
    if "0" in symbols and not told and all(map(str.isdigit, symbols)):
        hint = "--epsilon 0 makes it an empty move, as OpenFst does without a symbol table"
        drawing.warn(0, "the label 0 is read as a symbol", hint)
    return drawing.machine()


def write_att(machine: Machine) -> str:
    machine = showing_alphabet(finite_form(machine, "an .att file"))
    labels: dict[str | None, str] = {None: "<eps>"} | {s: s for s in machine.alphabet}
    for symbol in machine.alphabet:
        reserved = _EPSILON.fullmatch(symbol) or _SPECIAL.fullmatch(symbol) or symbol in _SPELLED
        if reserved or (symbol not in _SPELLED.values() and re.search(r"[\s\0]", symbol)):
            raise cannot_hold("an .att file", f"the symbol {quote(symbol)}", machine)
    labels |= {symbol: spelled for spelled, symbol in _SPELLED.items()}
    number = {state: index for index, state in enumerate(machine.states)}
    rows: dict[str, list[str]] = {state: [] for state in machine.states}
    for move in machine.moves:
        label = labels[move.symbol]
        rows[move.source].append(f"{number[move.target]}\t{label}\t{label}")
    for accept in dict.fromkeys(machine.accepting):
        rows[accept.state].append("")
    # The first line names the start, even if it has no move and does not accept.
    rows[machine.starts[0]] = rows[machine.starts[0]] or ["Infinity"]
    lines = (f"{number[state]}\t{rest}".rstrip("\t") for state, row in rows.items() for rest in row)
    return "\n".join(lines) + "\n"
