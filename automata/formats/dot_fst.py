"""The drawings of OpenFst's `fstdraw`, of foma and of HFST, each with its own kind of label."""

import re
from collections.abc import Iterator

from hardwire.automata.formats import fst
from hardwire.automata.formats.dot_syntax import Edge, Graph, shown
from hardwire.automata.formats.drawing import Drawing
from hardwire.base.errors import HardwireError

_LITERAL = "--labels literal reads each label as one symbol"
_FOMA_NAMES = {"0": fst.EMPTY, "@": fst.WILDCARD, "?": fst.WILDCARD, '"0"': "0", '"?"': "?"}
_HFST_NAMES = {"00": fst.EMPTY, "??": fst.WILDCARD, "?1:?2": fst.WILDCARD}
_HFST_LONGEST = 63  # bytes, after which it cuts a label off


def add_toolkit_drawing(graph: Graph, drawing: Drawing) -> bool:
    """Fills in `drawing` if one of the three drew `graph`. Each has a fixed style of node."""
    styles = {name: shown(node, "style") for name, node in graph.nodes.items()}
    if not styles or not all("label" in edge.attributes for edge in graph.edges):
        return False
    numbered = all(map(str.isdecimal, styles))
    merged = set(styles.values()) == {"filled"} and all(
        _written(edge).endswith((" ", "\\n")) for edge in graph.edges
    )
    if numbered and graph.name == "FST" and set(styles.values()) <= {"bold", "solid"}:
        starts = [name for name, style in styles.items() if style == "bold"]
        arcs = list(_openfst_arcs(graph.edges, drawing))
    elif merged and numbered and graph.name == "A" and "0" in styles:
        starts, arcs = ["0"], [arc for edge in graph.edges for arc in _foma_arcs(edge, drawing)]
    elif merged and "charset" in graph.attributes and "q0" in styles:
        starts, arcs = ["q0"], [arc for edge in graph.edges for arc in _hfst_arcs(edge, drawing)]
    else:
        return False
    drawing.starts = starts
    for name in styles:
        drawing.state(name)
    fst.add_arcs(arcs, drawing, guessing=graph.name == "FST")
    return True


def _written(edge: Edge) -> str:
    """The label as in the file: foma and HFST do not escape a backslash."""
    return edge.attributes["label"].value


def _arc(edge: Edge, label: str, weight: str = "0") -> fst.Arc:
    return fst.Arc(edge.source, edge.target, label, weight, edge.line)


def _weighed(text: str) -> tuple[str, str]:
    label, slash, weight = text.rpartition("/")
    return (label, weight) if slash and fst.WEIGHT.fullmatch(weight[:400]) else (text, "0")


def _openfst_arcs(edges: list[Edge], drawing: Drawing) -> Iterator[fst.Arc]:
    """`in:out/weight`, or `in/weight` throughout the file if it was drawn with `--acceptor`."""
    labels = [edge.attributes["label"].shown() for edge in edges]
    if drawing.reading.labels == "literal":
        yield from map(_arc, edges, labels)
        return
    paired = all(":" in label for label in labels)
    for edge, (label, weight) in zip(edges, map(_weighed, labels), strict=True):
        half = label[: len(label) // 2]
        if paired and label != f"{half}:{half}":
            read, _, written = label.partition(":")
            raise fst.transducer(read, written, drawing.place(edge.line), _LITERAL)
        yield _arc(edge, half if paired else label, weight)


def _foma_arcs(edge: Edge, drawing: Drawing) -> Iterator[fst.Arc]:
    """A space or a line break follows each symbol, and a pair is `<in:out>`."""
    for label in re.findall(r"(.+?)(?: |\\n)", _written(edge)):
        if label.startswith("<") and label.endswith(">") and ":" in label:
            read, _, written = label[1:-1].partition(":")
            raise fst.transducer(read, written, drawing.place(edge.line))
        yield _arc(edge, _FOMA_NAMES.get(label, label))


def _hfst_arcs(edge: Edge, drawing: Drawing) -> Iterator[fst.Arc]:
    """Commas separate `symbol/weight` or `in:out/weight`, and a space ends the label."""
    text, place = _written(edge)[:-1], drawing.place(edge.line)
    if len(text.encode()) >= _HFST_LONGEST:
        hint = "print the machine as AT&T text"
        raise HardwireError("HFST has cut this label short", place, hint=hint)
    for label, weight in map(_weighed, re.findall(r"(.+?)(?:, |$)", text)):
        label = _HFST_NAMES.get(label, label)
        if pair := re.fullmatch(r"(.+):(.+)", label):
            raise fst.transducer(pair[1], pair[2], place)
        yield _arc(edge, label, weight)
