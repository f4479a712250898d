"""Tells a Graphviz drawing's states from its captions, its legend and the tails of start arrows."""

import re
from collections.abc import Iterator

from hardwire.automata.formats.dot_syntax import Attributes, Edge, Graph, shown
from hardwire.automata.formats.drawing import Drawing
from hardwire.base.errors import HardwireError, listing

MARKER = "__start"
_START_WORDS = ("", "start", "init", "initial", "begin", "entry")
_LEGEND = re.compile(r"legend|(?<![a-z])(key|notation)(?![a-z])", re.IGNORECASE)


def label_of(edge: Edge) -> str:
    return shown(edge.attributes, "label") or shown(edge.attributes, "xlabel")


def accepts(node: Attributes) -> bool:
    if _marked(node, "is_final", "accepting"):
        return True
    if (rings := shown(node, "peripheries")).isdigit():
        return rings.lstrip("0") not in ("", "1")
    return shown(node, "shape").lower() in ("doublecircle", "doubleoctagon")


def _marked(node: Attributes, *marks: str) -> bool:
    """By an attribute that is true, or by a style as dot2tex has them."""
    styles = re.split(r"[,\s]+", shown(node, "style"))
    return any(mark in styles or shown(node, mark).lower() == "true" for mark in marks)


def _invisible(attributes: Attributes) -> bool:
    return "invis" in shown(attributes, "style")


def _arrows(graph: Graph) -> Iterator[Edge]:
    """The edges as they are seen. An invisible one only steers the layout."""
    for edge in graph.edges:
        direction = shown(edge.attributes, "dir")
        if not _invisible(edge.attributes):
            if direction != "back":
                yield edge
            if direction in ("back", "both"):
                yield edge._replace(source=edge.target, target=edge.source)


def add_states(graph: Graph, drawing: Drawing) -> list[Edge]:
    """Gives the edges that are moves."""
    edges = list(_arrows(graph))
    legend = _legend(graph, edges)
    edges = [edge for edge in edges if edge.source not in legend]
    nodes = {name: node for name, node in graph.nodes.items() if name not in legend}
    starts = [name for name, node in nodes.items() if _marked(node, "root", "initial", "is_start")]
    real = {*starts, *(edge.target for edge in edges)}
    real |= {name for name, node in nodes.items() if accepts(node) and not _is_unseen(name, node)}
    unsure = [edge for edge in edges if edge.source not in real]
    real |= {edge.source for edge in unsure if not _is_start_arrow(edge, nodes[edge.source])}
    pointers = [edge for edge in edges if edge.source not in real]
    starts = list(dict.fromkeys([*starts, *(edge.target for edge in pointers)]))
    if len(starts) < 2 or not (note := _annotation(graph, pointers, starts)):
        drawing.starts = starts
    elif not drawing.reading.starts:
        cause = f"this arrow may mark a start, or only explain the drawing: {listing(starts)}"
        hint = "name the start with --start, once for each"
        raise HardwireError(cause, drawing.place(note.line), hint=hint)
    for name in nodes:
        if name in real or (not drawing.starts and name in drawing.reading.starts):
            drawing.state(name)
    return [edge for edge in edges if edge.source in real]


def _legend(graph: Graph, edges: list[Edge]) -> set[str]:
    """The nodes of subgraphs that are titled as legends, and that no arrow enters or leaves."""
    found: set[str] = set()
    for title, members in graph.subgraphs:
        crossing = ((edge.source in members) != (edge.target in members) for edge in edges)
        if _LEGEND.search(title) and len(members) < len(graph.nodes) and not any(crossing):
            found.update(members)
    return found


def _annotation(graph: Graph, pointers: list[Edge], starts: list[str]) -> Edge | None:
    """One of several start arrows that has a caption of its own, or is set apart in a cluster."""
    boxes = (members for title, members in graph.subgraphs if title.startswith("cluster"))
    apart = {name for box in boxes if any(start not in box for start in starts) for name in box}
    for edge in pointers:
        tail = graph.nodes[edge.source]
        hidden = _invisible(tail) or shown(tail, "shape") == "point"
        captioned = not hidden and shown(tail, "label").lower() not in _START_WORDS
        if captioned or edge.target in apart:
            return edge
    return None


def _is_start_arrow(edge: Edge, tail: Attributes) -> bool:
    caption = shown(tail, "label") if "label" in tail else edge.source
    if _is_unseen(edge.source, tail):
        return edge.source.startswith(MARKER) or label_of(edge).lower() in _START_WORDS
    return caption.lower() in _START_WORDS and not label_of(edge)


def _is_unseen(name: str, node: Attributes) -> bool:
    shapeless = shown(node, "shape").lower() in ("none", "point", "plain", "plaintext")
    return not name or name.startswith(MARKER) or shapeless or _invisible(node)
