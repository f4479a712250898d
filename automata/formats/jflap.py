"""Reads JFLAP's automata, machines with outputs, grammars and expressions, versions 4 to 8."""

import re
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hardwire.automata.formats.drawing import IF_EMPTY, Drawing, Reading, not_an_acceptor
from hardwire.automata.formats.jflap_grammar import jflap_grammar
from hardwire.automata.formats.jflap_labels import expression_pattern, read_label
from hardwire.automata.formats.labels import TYPED_EMPTY
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept
from hardwire.automata.spec.patterns import pattern_machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import split_lines
from hardwire.base.names import quote

_OTHER_TYPES = {
    "turing|tm": "a Turing machine",
    "moore|mealy": "a JFLAP 8 machine with outputs, and those of JFLAP 7 are read",
    "lsystem": "an L-system",
    "pumping": "a pumping-lemma exercise",
}
_WRAPPERS = ("editor_panel", "transition_graph")
_LINE = " line"  # an attribute that no file can have


class _State(NamedTuple):
    id: str
    name: str
    initial: bool
    final: bool
    line: int
    output: str = ""


def read_jflap(text: str, source: str, reading: Reading) -> Machine:
    root, drawing = _parse(text, source), Drawing(source, reading)
    # Version 8 has the type as an attribute, on a structure that may lie inside others.
    typed = (s for s in root.iter("structure") if s.get("type") not in (None, *_WRAPPERS))
    modern = next(typed, None)
    body = root if modern is None else modern
    kind = body.get("type") or _field(body, "type").strip()
    if root.tag != "structure" or not kind:
        raise HardwireError("this XML is not from JFLAP: it has no structure type", Place(source))
    if kind in ("re", "regex"):
        return _expression(body, drawing)
    if kind == "grammar":
        productions = body.iter("production")
        return jflap_grammar(
            [(_field(p, "left"), _field(p, "right"), _line(p)) for p in productions], drawing
        )
    if kind in ("moore", "mealy") and modern is None:
        drawing.kind = "moore" if kind == "moore" else "mealy"
    elif kind not in ("fa", "fsa", "pda"):
        known = (what for word, what in _OTHER_TYPES.items() if re.search(word, kind.lower()))
        raise not_an_acceptor(next(known, f"a JFLAP file of type {quote(kind)}"), Place(source))
    drawing.has_stack = kind == "pda"
    if modern is None:
        body = next(body.iterfind("automaton"), body)
        states, arrows = _classic_states(body), body.findall("transition")
    else:
        states, arrows = _modern_states(body), body.findall("*[@type='transition_set']/*")
    names = _add_states(states, drawing)
    if drawing.has_stack:
        drawing.bottom = _field(body, "*[@type='BOS_symbol']/value") or "Z"
    inputs, cells = _listed(body, "input_alph"), _listed(body, "stack_alph")
    if reading.labels != "list":
        drawing.symbols = sorted(set(inputs) - {reading.epsilon})
    # Version 8 has a mode with longer symbols, which it separates by spaces.
    spaced = any(len(symbol) > 1 for symbol in inputs + cells)
    for arrow in arrows:
        _add_arrow(arrow, names, spaced, drawing)
    return drawing.machine()


def _parse(text: str, source: str) -> Element:
    """Refuses a document type, so that no entity can be declared, let alone expanded."""
    body = text.lstrip()
    skipped = len(split_lines(text[: len(text) - len(body)])) - 1
    parser, builder = expat.ParserCreate(), TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag, attributes | {_LINE: str(parser.CurrentLineNumber + skipped)})

    def refuse(*_: object) -> None:
        place = Place(source, parser.CurrentLineNumber + skipped)
        hint = "JFLAP writes none; remove it"
        raise HardwireError("a DOCTYPE is refused: entities are never expanded", place, hint=hint)

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        place = Place(source, error.lineno + skipped, error.offset + 1)
        raise HardwireError(f"bad XML: {expat.ErrorString(error.code)}", place) from None
    return builder.close()


def _line(element: Element) -> int:
    return int(element.attrib[_LINE])


def _field(element: Element, path: str) -> str:
    """A field holds one line, so blanks around a line end come from an XML formatter."""
    text = element.findtext(path, "")
    return text.strip() if "\n" in text or "\r" in text else text


def _listed(body: Element, alphabet: str) -> list[str]:
    return [s.text for s in body.iterfind(f"*[@type='{alphabet}']/symbol") if s.text]


def _classic_states(body: Element) -> list[_State]:
    return [
        _State(
            state.get("id", "").strip(),
            state.get("name", ""),
            state.find("initial") is not None,
            state.find("final") is not None,
            _line(state),
            _field(state, "output"),
        )
        for state in body
        if state.tag in ("state", "block")
    ]


def _modern_states(body: Element) -> list[_State]:
    def section(name: str) -> list[tuple[str, Element]]:
        return [(_field(s, "id").strip(), s) for s in body.iterfind(f"*[@type='{name}']/state")]

    starts, finals = dict(section("start_state")), dict(section("final_states"))
    return [
        _State(key, _field(state, "name"), key in starts, key in finals, _line(state))
        for key, state in section("state_set")
    ]


def _add_states(states: list[_State], drawing: Drawing) -> dict[str, str]:
    """Gives each state's name by its id."""
    names: dict[str, str] = {}
    mode = drawing.reading.accept_by
    if drawing.has_stack and not mode and not any(state.final for state in states):
        mode, cause = "empty-stack", "there is no final state, so it accepts by empty stack"
        drawing.warn(0, cause, "--accept-by empty-stack says so, since JFLAP saves no mode")
    by_stack = drawing.has_stack and mode == "empty-stack"
    for state in states:
        if not state.id or state.id in names:
            raise HardwireError("this state has no id of its own", drawing.place(state.line))
        name = names[state.id] = drawing.state(state.name or f"q{state.id}")
        if state.initial:
            drawing.starts.append(name)
        if drawing.kind == "moore" and state.output:
            drawing.accepting.append(Accept(name, line=state.line, output=state.output))
        elif by_stack or (state.final and not drawing.kind):
            drawing.accepting.append(Accept(name, IF_EMPTY if by_stack else (), state.line))
    return names


def _add_arrow(arrow: Element, names: dict[str, str], spaced: bool, drawing: Drawing) -> None:
    line = _line(arrow)

    def end(tag: str) -> str:
        key = (_field(arrow, f"{tag}/id") or _field(arrow, tag)).strip()
        if key not in names:
            cause = f"this transition goes {tag} the id {quote(key)}, which no state has"
            raise HardwireError(cause, drawing.place(line))
        return names[key]

    def word(text: str) -> list[str]:
        if text == drawing.reading.epsilon:
            return []
        if TYPED_EMPTY.fullmatch(text) and drawing.reading.labels != "literal":
            cause = f"a typed {text} is read as it stands, as JFLAP reads it"
            drawing.warn(line, cause, f"--epsilon {text} makes it the empty string")
        return text.split() if spaced else list(text)

    source, target = end("from"), end("to")
    label = _field(arrow, "read") or _field(arrow, "input")
    pop, push = (word(_field(arrow, tag)) if drawing.has_stack else [] for tag in ("pop", "push"))
    output = _field(arrow, "transout") if drawing.kind == "mealy" else ""
    for read in [label] if spaced else read_label(label, line, drawing):
        drawing.arrow(source, target, word(read), pop, push, line, output)


def _expression(body: Element, drawing: Drawing) -> Machine:
    holder = next((e for e in body.iter() if e.tag in ("expression", "exp")), body)
    text = (holder.text or "").strip()
    place = replace(drawing.place(_line(holder)), text=text)
    pattern, symbols = expression_pattern(text, place, drawing)
    return pattern_machine(pattern, drawing.name, tuple(sorted(symbols)), place)
