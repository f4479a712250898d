"""The outputs in a Graphviz drawing of a Mealy or a Moore machine."""

import html
import json
import re
from collections.abc import Iterator

from hardwire.automata.formats.dot_labels import OUTPUT, Labels, pieces
from hardwire.automata.formats.dot_states import label_of
from hardwire.automata.formats.dot_syntax import Edge, Graph, Text, shown
from hardwire.automata.formats.drawing import Drawing
from hardwire.automata.moves import Accept
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote


def has_output(edge: Edge) -> bool:
    """`input / output`, or the two as the lines of an HTML label. The output may be left out."""
    return _in_two_lines(edge) or "/" in label_of(edge)[1:]


def _in_two_lines(edge: Edge) -> bool:
    text, lines = edge.attributes.get("label"), label_of(edge).split("\n")
    return bool(text and text.is_html and lines[1:]) and not OUTPUT.search(lines[0])


def add_mealy_edges(edges: list[Edge], drawing: Drawing, by_tool: bool) -> None:
    # LearnLib puts blanks around its slash, so any other is part of a name.
    spaced = not drawing.outputs and all(" / " in label_of(edge) + " " for edge in edges)
    reading = []
    for edge in edges:
        for read, output in _pairs(edge, " / " if spaced else "/", drawing, by_tool):
            if by_tool and not drawing.reading.labels and len(pieces(read)) == 1:
                read = json.dumps(read, ensure_ascii=False)  # a tool's input is no shorthand
            parts = {"label": Text(html.escape(read), edge.line, True), "output": Text(output, 0)}
            reading.append(edge._replace(attributes=parts))
    for edge, word in Labels(reading, drawing, by_tool, single=False).words():
        output = edge.attributes["output"].value
        drawing.arrow(edge.source, edge.target, word, line=edge.line, output=output)


def _pairs(edge: Edge, slash: str, drawing: Drawing, by_tool: bool) -> Iterator[tuple[str, str]]:
    """The inputs on an edge, each with its output."""
    lines, mode = label_of(edge).split("\n"), drawing.reading.labels
    place = drawing.place(edge.line)
    if _in_two_lines(edge):
        inputs = [lines[0]] if mode == "literal" else lines[0].split(" | ")
        yield from ((read.strip(), " ".join(lines[1:]).strip()) for read in inputs)
        return
    for line in filter(str.strip, lines):
        listed = pieces(line.strip().removesuffix(",") if lines[1:] else line)
        if mode == "literal" or drawing.outputs or not all("/" in piece for piece in listed):
            listed = [line]
        elif by_tool and not mode and listed[1:]:
            raise Labels.doubt(line, place, f"{len(listed)} inputs with their outputs")
        for piece in listed:
            read, found, output = f"{piece} ".partition(slash)
            if not (found and read.strip()):
                raise HardwireError(f"expected input / output, not {quote(piece)}", place)
            yield read.strip(), output.strip()


def state_outputs(graph: Graph, drawing: Drawing) -> list[Accept] | None:
    """AALpy labels a state `name|output`, and LearnLib `name / output`. None unless all are so."""
    found = []
    for state in drawing.states:
        caption = shown(node := graph.nodes[state], "label")
        if "record" in shown(node, "shape") and (inner := re.fullmatch(r"\{(.*)\}", caption)):
            caption = inner[1]
        if not (mark := next((mark for mark in ("|", " / ", "/") if mark in caption), None)):
            return None
        if output := caption.partition(mark)[2].strip():
            found.append(Accept(state, line=node["label"].line, output=output))
    return found
