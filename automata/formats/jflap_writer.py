"""Writes a machine as JFLAP 7 saves one."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from string import ascii_letters, digits
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hardwire.automata.formats.labels import EPSILONS
from hardwire.automata.formats.textbook import (
    cannot_hold,
    finite_form,
    pushdown_form,
    showing_alphabet,
    transducer_form,
)
from hardwire.automata.machine import Machine
from hardwire.base.names import printable, quote

_SPACING = 140  # pixels between states
_FINAL = {"final": ""}

_Arrow = tuple[str, str, dict[str, str]]


def write_jflap(machine: Machine) -> str:
    for symbol in machine.alphabet:
        if not _is_character(symbol):
            what = f"the symbol {quote(symbol)}: each is one printable character"
            raise cannot_hold("JFLAP", what, machine)
    if machine.outputs:
        return _with_outputs(machine)
    if machine.kind == "pda" and not machine.is_finite:
        return _pushdown(machine)
    machine = showing_alphabet(finite_form(machine, "JFLAP"))
    # In a finite automaton JFLAP takes every [ for the start of a range.
    arrows = [
        (move.source, move.target, {"read": "[[-[]" if move.symbol == "[" else move.symbol or ""})
        for move in machine.moves
    ]
    return _document("fa", machine.states, {a.state: _FINAL for a in machine.accepting}, arrows)


def _with_outputs(machine: Machine) -> str:
    """JFLAP repeats a Moore machine's output on each move into its state."""
    for value in (value for value in machine.outputs if not value.isprintable()):
        raise cannot_hold("JFLAP", f"the output {quote(value)}", machine)
    machine = showing_alphabet(transducer_form(machine, "JFLAP"))
    outputs = {accept.state: accept.output or "" for accept in machine.accepting}
    arrows = [
        (
            m.source,
            m.target,
            {"read": str(m.symbol), "transout": m.output or outputs.get(m.target, "")},
        )
        for m in machine.moves
    ]
    states = machine.states if machine.kind == "moore" else ()
    marks = {state: {"output": outputs.get(state, "")} for state in states}
    return _document(machine.kind, machine.states, marks, arrows)


def _is_character(symbol: str) -> bool:
    """Java's characters have 16 bits."""
    return len(symbol) == 1 and symbol.isprintable() and ord(symbol) < 2**16


def _pushdown(machine: Machine) -> str:
    form = pushdown_form(showing_alphabet(machine))
    letters = {c: c for c in form.cells if _is_character(c) and c not in {"Z", *EPSILONS}}
    letters[form.bottom] = "Z"
    taken = set(letters.values())
    spare = (c for c in chain(ascii_letters, digits, map(chr, range(0x4E00, 0x9FA6))))
    for cell in form.cells:
        if cell not in letters:
            letters[cell] = next((c for c in spare if c not in taken), "")
            if not letters[cell]:
                raise cannot_hold("JFLAP", f"{len(form.cells):,} stack symbols", machine)
    arrows = []
    for source, target, symbol, pop, push in form.rules:
        word = "".join(letters[cell] for cell in push)
        arrows.append((source, target, {"read": symbol or "", "pop": letters[pop], "push": word}))
    return _document("pda", form.states, dict.fromkeys(form.finals, _FINAL), arrows)


def _document(
    kind: str, states: Sequence[str], marks: Mapping[str, dict[str, str]], arrows: list[_Arrow]
) -> str:
    """The first state is the start. States are laid out on a grid."""
    root = Element("structure")
    SubElement(root, "type").text = kind
    automaton = SubElement(root, "automaton")
    ids = {state: str(index) for index, state in enumerate(states)}
    columns = math.ceil(math.sqrt(len(states)))
    for index, state in enumerate(states):
        element = SubElement(automaton, "state", id=ids[state], name=printable(state))
        row, column = divmod(index, columns)
        SubElement(element, "x").text = str((column + 0.5) * _SPACING)
        SubElement(element, "y").text = str((row + 0.75) * _SPACING)
        if index == 0:
            SubElement(element, "initial")
        for tag, text in marks.get(state, {}).items():
            SubElement(element, tag).text = text
    for source, target, fields in arrows:
        element = SubElement(automaton, "transition")
        for tag, text in ({"from": ids[source], "to": ids[target]} | fields).items():
            SubElement(element, tag).text = text
    indent(root, "\t")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
