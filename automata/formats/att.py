"""Acceptors in the AT&T text format, as OpenFst, HFST and foma print them."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from hardwire.automata.analysis.graph import reached
from hardwire.automata.formats import fst
from hardwire.automata.formats.drawing import Drawing, Reading
from hardwire.automata.formats.labels import RESERVED_EMPTY, TYPED_EMPTY
from hardwire.automata.formats.textbook import cannot_hold, finite_form, showing_alphabet
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import split_lines
from hardwire.base.names import quote

_SPELLED = {"@_SPACE_@": " ", "@_TAB_@": "\t", "@_COLON_@": ":"}
_SPELLING = re.compile("|".join(_SPELLED))
_FIELD = re.compile(r"[^ \t]+")
# A final state's line that goes on in tabs, as when a spreadsheet fills every row to one width.
_PADDED = re.compile(r"[0-9]+(\t[0-9]*[^\t0-9][^\t]*)?\t+")


def read_att(text: str, source: str, reading: Reading) -> Machine:
    drawing, lines = Drawing(source, reading), split_lines(text)
    states: dict[str, str] = {}

    def place(number: int) -> Place:
        return Place(source, number, 0, lines[number - 1])

    def state(field: str, number: int) -> str:
        if field in states:
            return states[field]
        if not (field.isascii() and field.isdigit()):
            cause = f"expected a state's number, not {quote(field[:40])}"
            hint = "a line is `source target symbol [symbol]`, or a final state alone"
            raise HardwireError(cause, place(number), hint=hint)
        field = field.lstrip("0") or "0"
        return states.get(field) or states.setdefault(field, drawing.state(field))

    symbol = cache(lambda label: _SPELLING.sub(lambda match: _SPELLED[match[0]], label))
    is_weight = _fourth_is_weight(lines, reading)
    arcs, finals = [], {}
    for number, fields in _rows(lines):
        if fields == ["--"]:
            hint = "a file holds one machine"
            raise HardwireError("a second machine begins here", place(number), hint=hint)
        if len(fields) > 5:
            raise HardwireError(f"expected at most 5 columns, not {len(fields)}", place(number))
        origin = state(fields[0], number)
        if len(fields) < 3:  # a later line for the same state replaces an earlier one
            finals[origin] = number, fst.is_possible([*fields, "0"][1], number, drawing)
            continue
        label, *rest = fields[2:]
        if (
            rest
            and not is_weight
            and (written := rest.pop(0)) != label
            and not _empty(label, written)
        ):
            hint = "if the fourth column is a weight, --labels literal says so"
            raise fst.transducer(label, written, place(number), hint * (len(fields) == 4))
        target, weight = state(fields[1], number), rest[0] if rest else "0"
        arcs.append(fst.Arc(origin, target, symbol(label), weight, number))
    fst.add_arcs(arcs, drawing)
    drawing.accepting = [Accept(q, line=line) for q, (line, final) in finals.items() if final]
    drawing.starts = _start(drawing.states[0], arcs, drawing) if states else []
    return drawing.machine()


def _rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Any blanks separate fields, but tabs alone where a label is empty or holds a space."""
    tabbed = [line for line in lines if line.endswith("\t")]
    padded = any(map(_PADDED.fullmatch, tabbed)) or len(tabbed) == sum(map(bool, lines))
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if " " not in line and all(cells := line.split("\t")):  # the usual line, quickly
            yield number, cells
            continue
        cells = (line.rstrip("\t") if padded else line).split("\t")
        cells = [cell.strip(" ") or cell for cell in cells]
        by_tabs = len(cells) > 2 and cells[0].isdigit() and cells[1].isdigit()
        if by_tabs and (cells[2] in ("", " ") or cells[3:4] == cells[2:3]):
            yield number, cells[:4] + [cell for cell in cells[4:] if cell.strip()]
        else:
            yield number, _FIELD.findall(line)


def _empty(*labels: str) -> bool:
    return all(not label or RESERVED_EMPTY.fullmatch(label) for label in labels)


def _fourth_is_weight(lines: list[str], reading: Reading) -> bool:
    """Whether the file was printed with `--acceptor`, so that it has one label an arc."""
    sure = reading.labels == "literal"
    for _, fields in _rows(lines):
        if len(fields) > 4 or (len(fields) == 4 and not fst.WEIGHT.fullmatch(fields[3][:400])):
            return False
        if len(fields) > 2:  # a whole number may be an output label
            sure |= len(fields) == 3 or (fields[3] != fields[2] and not fields[3].isdigit())
    return sure


def _start(first: str, arcs: list[fst.Arc], drawing: Drawing) -> list[str]:
    """OpenFst starts at the first line's state, but foma and HFST at state 0.

    Where the two differ, the arcs must be in OpenFst's order, with the start's first and then the
    other states' by number, and state 0 must be part of that machine.
    """
    sources = [state for state, _ in groupby([first, *(arc.source for arc in arcs)])]
    if first == "0" or "0" not in (*sources, *(accept.state for accept in drawing.accepting)):
        return [first]
    if drawing.reading.starts:
        return []
    in_order = sources[1:] == sorted(set(sources) - {first}, key=lambda state: (len(state), state))
    by_hfst = any(arc.label in ("@0@", "@_EPSILON_SYMBOL_@") for arc in arcs)
    if in_order and not by_hfst and "0" in reached(((a.source, a.target) for a in arcs), [first]):
        return [first]
    cause = f"OpenFst would start at the first line's state, {first}, but foma and HFST at state 0"
    raise HardwireError(cause, drawing.place(), hint=f"give --start {first} or --start 0")


def write_att(machine: Machine) -> str:
    machine = showing_alphabet(finite_form(machine, "an .att file"))
    labels: dict[str | None, str] = {None: fst.EMPTY} | {s: s for s in machine.alphabet}
    for symbol in machine.alphabet:
        reserved = RESERVED_EMPTY.fullmatch(symbol) or fst.SPECIAL.fullmatch(symbol)
        blank = symbol not in (" ", "\t") and re.search(r"[\s\0]", symbol)
        if reserved or blank or _SPELLING.search(symbol):
            raise cannot_hold("an .att file", f"the symbol {quote(symbol)}", machine)
    labels |= {symbol: spelled for spelled, symbol in _SPELLED.items() if symbol.isspace()}
    number = {state: str(index) for index, state in enumerate(machine.states)}
    arcs = [fst.Arc(number[m.source], number[m.target], labels[m.symbol]) for m in machine.moves]
    rows: dict[str, list[str]] = {state: [] for state in number.values()}
    for arc in arcs:
        rows[arc.source].append(f"{arc.target}\t{arc.label}\t{arc.label}")
    if fst.zero_is_in_doubt(arcs) or any(map(TYPED_EMPTY.fullmatch, machine.alphabet)):
        # An arc that is never taken shows a reader how this file spells an empty move.
        rows["0"].append(f"0\t{fst.EMPTY}\t{fst.EMPTY}\tInfinity")
    for accept in dict.fromkeys(machine.accepting):
        rows[number[accept.state]].append("")
    # The first line names the start, even if it has no move and does not accept.
    rows["0"] = rows["0"] or ["Infinity"]
    lines = (f"{state}\t{rest}".rstrip("\t") for state, row in rows.items() for rest in row)
    return "\n".join(lines) + "\n"
