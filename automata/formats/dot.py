"""Reads automata drawn in Graphviz: by hand, by other tools, or by `write_dot`."""

import re
from dataclasses import replace

from hardwire.automata.formats.dot_fst import add_toolkit_drawing
from hardwire.automata.formats.dot_labels import LONGEST_PATTERNED, Labels
from hardwire.automata.formats.dot_outputs import add_mealy_edges, has_output, state_outputs
from hardwire.automata.formats.dot_states import MARKER, accepts, add_states, label_of
from hardwire.automata.formats.dot_syntax import Edge, Graph, parse_dot, shown
from hardwire.automata.formats.drawing import (
    IF_EMPTY,
    QUOTED,
    Drawing,
    Reading,
    not_an_acceptor,
    split_symbols,
)
from hardwire.automata.formats.visibly import add_implicit_calls, frame
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept
from hardwire.automata.spec.parser import parse_machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.names import quote

# AALpy's labels: a visibly pushdown automaton's call or return, and a single-entry one's return.
_STACK = re.compile(r"(\S+?) ?/ ?(push|pop)\((.+)\)")
_RETURN = re.compile(r"""(\S+?) ?/ ?\((['"]?)([^,]+?)\2, (['"]?)(.+?)\4\)""")
_PROBABILITY = re.compile(r"(.*:)?[01]\.\d+(e-\d+)?")
_OUTPUT_NOTE = re.compile(rf"(output (?:{QUOTED.pattern}|\S+))(.*)")
_LOOKS = ("shape", "style", "color", "fillcolor")


def read_dot(text: str, source: str, reading: Reading) -> Machine:
    graph, drawing = parse_dot(text, source), Drawing(source, reading)
    if add_toolkit_drawing(graph, drawing):
        drawing.accepting = [Accept(q) for q in drawing.states if accepts(graph.nodes[q])]
        return drawing.machine()
    edges = add_states(graph, drawing)
    if "hardwire" in graph.attributes:
        return _with_memory(graph, edges, drawing)
    drawing.symbols = split_symbols(shown(graph.attributes, "alphabet"), drawing.place())
    finals = [state for state in drawing.states if accepts(graph.nodes[state])]
    drawing.outputs = split_symbols(shown(graph.attributes, "outputs"), drawing.place())
    if drawing.outputs or not (finals or "alphabet" in graph.attributes):
        _find_outputs(graph, edges, drawing)
    drawing.starts = drawing.chosen_starts((edge.source, edge.target) for edge in edges)
    by_tool = any(node.startswith(MARKER) for node in graph.nodes)
    if drawing.kind == "mealy":
        add_mealy_edges(edges, drawing, by_tool)
        return drawing.machine()
    labels = Labels(
        [edge for edge in edges if not _stack_label(label_of(edge))],
        drawing,
        by_tool,
        single=any("is_start" in node for node in graph.nodes.values()),  # pyformlang's mark
    )
    for edge, word in labels.words():
        drawing.arrow(edge.source, edge.target, word, line=edge.line)
    if drawing.kind == "moore":
        return drawing.machine()
    calls: dict[str, None] = {}
    for edge in edges:
        _add_stack_edge(edge, calls, labels, drawing)
    drawing.moves.sort(key=lambda move: move.line)
    add_implicit_calls(drawing, calls)
    drawing.accepting = [Accept(state, IF_EMPTY if drawing.has_stack else ()) for state in finals]
    if not finals:
        hint = "mark accepting states with shape=doublecircle"
        others = (graph.nodes[state] for state in drawing.states if state not in drawing.starts)
        if len({tuple(shown(node, name) for name in _LOOKS) for node in others}) > 1:
            cause = "the states differ in shape or colour, but none is marked as accepting"
            raise HardwireError(cause, drawing.place(), hint=hint)
        drawing.warn(0, "no state accepts", hint)
    return drawing.machine()


def _find_outputs(graph: Graph, edges: list[Edge], drawing: Drawing) -> None:
    """Sets the drawing's kind, if it has outputs. A graph with an accepting state has none."""
    labels = [label_of(edge) for edge in edges]
    if not edges or (not drawing.outputs and any(map(_stack_label, labels))):
        return
    chances = (_PROBABILITY.fullmatch(label[-LONGEST_PATTERNED:]) for label in labels)
    if not drawing.outputs and all(chances):
        raise not_an_acceptor("a Markov chain or decision process", drawing.place(edges[0].line))
    if all(map(has_output, edges)):
        drawing.kind = "mealy"
    elif (outputs := state_outputs(graph, drawing)) is not None:
        drawing.kind, drawing.accepting = "moore", outputs


def _stack_label(label: str) -> re.Match[str] | None:
    if len(label) > LONGEST_PATTERNED or label.startswith('"'):
        return None
    return _STACK.fullmatch(label) or _RETURN.fullmatch(label)


def _add_stack_edge(edge: Edge, calls: dict[str, None], labels: Labels, drawing: Drawing) -> None:
    if not (match := _stack_label(label_of(edge))):
        return
    drawing.has_stack = True
    if match.re is _RETURN:
        calls[match[5]] = None
        action, cell = "pop", frame(match[3], match[5])
    else:
        action, cell = match[2], match[3]
    pop, push = ([cell], []) if action == "pop" else ([], [cell])
    read = labels.word(match[1], drawing.place(edge.line))
    drawing.arrow(edge.source, edge.target, read, pop, push, edge.line)


def _with_memory(graph: Graph, edges: list[Edge], drawing: Drawing) -> Machine:
    """Our own machines with memory or probabilities: labels are parts of a machine file's lines."""
    header = graph.attributes["hardwire"]
    lines = [(header.line, line) for line in header.shown().split("\n")]
    lines.append((0, " ".join(["states", *map(quote, drawing.states)])))
    lines.append((0, " ".join(["start", *map(quote, dict.fromkeys(drawing.starts))])))
    word = "stop" if header.shown().startswith("pdfa") else "accept"
    for state in drawing.states:
        node = graph.nodes[state]
        number = node["xlabel"].line if "xlabel" in node else 0
        for note in shown(node, "xlabel").split("\n"):
            if accepts(node):
                lines.append((number, f"{word} {quote(state)} {note}"))
            elif output := _OUTPUT_NOTE.fullmatch(note):
                lines.append((number, f"{output[1]} {quote(state)}{output[2]}"))
    for edge in edges:
        arrow = f"{quote(edge.source)} -> {quote(edge.target)}"
        lines += [(edge.line, f"{arrow} on {line}") for line in label_of(edge).split("\n")]
    numbers = [0, *(number for number, _ in lines)]
    try:
        machine = parse_machine("\n".join(line for _, line in lines), drawing.source)
    except HardwireError as error:
        places = (Place(p.file, numbers[p.line], 0, p.text) for p in error.places)
        raise type(error)(error.cause, *places, hint=error.hint) from None
    return replace(
        machine,
        moves=tuple(replace(move, line=numbers[move.line]) for move in machine.moves),
        accepting=tuple(replace(accept, line=numbers[accept.line]) for accept in machine.accepting),
    )
