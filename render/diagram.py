"""A machine's state diagram, laid out by Graphviz. A large machine gives an excerpt."""

import html
import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move
from hardwire.base.errors import HardwireError
from hardwire.base.extras import needing
from hardwire.base.walks import walk
from hardwire.render.text import counted, first, short

_STATES, _EXCERPT_STATES, _ARROWS = 32, 16, 96
_LINES, _SYMBOLS = 6, 8  # on one arrow, and on one of its lines
_INK, _FAINT = "#1f2933", "#7b8794"
_FONT = {"fontname": "Helvetica,Arial,sans-serif", "fontcolor": _INK}
REST = "rest"  # the id of the node that stands for all the states left out


@dataclass(frozen=True)
class Diagram:
    graph: Any
    ids: dict[str, str]  # of each drawn state's node
    arrows: dict[Move, tuple[str, int]]  # each drawn move's arrow's id, and its line of the label

    def picture(self, kind: str) -> bytes:
        return bytes(self.graph.pipe(format=kind, quiet=True))

    def inline(self) -> str:
        """An <svg> element for a page."""
        svg = self.picture("svg").decode()
        return svg[svg.index("<svg") :]


def require_graphviz() -> Any:
    with needing("draw"):
        import graphviz
    if not shutil.which("dot"):
        hint = "run `apt install graphviz`, `brew install graphviz` or `winget install graphviz`"
        raise HardwireError("this needs Graphviz's `dot`, which is not on the PATH", hint=hint)
    return graphviz


def diagram(machine: Machine, focus: Iterable[str] = ()) -> Diagram:
    """If states must be left out, those of `focus` are the last to go."""
    graphviz = require_graphviz()

    def text(*lines: str) -> str:
        # Graphviz obeys backslashes, entities and <...> in a label.
        escaped = (short(line, 64).replace("\\", "\\\\") for line in lines)
        return html.escape("\\n".join(escaped), quote=False)

    ids = {state: f"s{n}" for n, state in enumerate(_chosen(machine, focus))}
    graph = graphviz.Digraph(
        "machine",
        graph_attr=_FONT | {"rankdir": "LR", "pad": "0.15", "nodesep": "0.35", "fontsize": "11"},
        node_attr=_FONT | {"color": _INK, "style": "filled", "fillcolor": "#f5f7fa"},
        edge_attr=_FONT | {"color": _FAINT, "fontsize": "12", "arrowsize": "0.8"},
    )
    conditions: dict[str, list[str]] = defaultdict(list)
    for accept in machine.accepting:
        conditions[accept.state].append(
            f" {short(accept.output or '', 24)}".rstrip() + accept.clause()
        )
    for state, node in ids.items():
        tests = conditions.get(state, [])
        verb = "stops" if machine.kind == "pdfa" else "outputs" if machine.outputs else "accepts"
        lines = first([verb + test for test in tests if all(tests)], 3, "condition")
        shape = {"shape": "box", "style": "filled,rounded", "margin": "0.14,0.1"}
        if not lines and len(state) < 6:
            shape = {"shape": "circle"}
        rings = "2" if tests and not machine.outputs else "1"
        graph.node(node, text(state, *lines), id=node, peripheries=rings, fontsize="13", **shape)
    for node in filter(None, map(ids.get, machine.starts)):
        graph.node(
            f"{node}_start", "start", shape="plain", style="", fontcolor=_FAINT, fontsize="11"
        )
        graph.edge(f"{node}_start", node)

    arrows: dict[tuple[str, str], list[Move]] = defaultdict(list)
    for move in machine.moves:
        if move.source in ids:
            arrows[ids[move.source], ids.get(move.target, REST)].append(move)
    drawn = dict(islice(arrows.items(), _ARROWS))
    places: dict[Move, tuple[str, int]] = {}
    for (source, target), moves in drawn.items():
        arrow, alike = f"{source}-{target}", _alike(moves)
        places |= {move: (arrow, n) for n, line in enumerate(alike.values()) for move in line}
        if target == REST:  # a short stub, where long arrows to one node would hide the others
            graph.node(target := f"{source}_{REST}", "…", shape="plain", style="")
        graph.edge(source, target, text(*_label(alike)), id=arrow)
    if hidden := len(machine.states) - len(ids):
        graph.node(
            REST, counted(hidden, "more state"), id=REST, shape="box", style="dashed,rounded"
        )
    if (moves_left := len(machine.moves) - sum(map(len, drawn.values()))) or hidden:
        left_out = f"{counted(hidden, 'state')} and {counted(moves_left, 'move')}"
        graph.attr(label=f"An excerpt: {left_out} are left out.")
    return Diagram(graph, ids, places)


def _chosen(machine: Machine, focus: Iterable[str]) -> list[str]:
    if len(machine.states) <= _STATES:
        return list(machine.states)
    targets: dict[str, list[str]] = defaultdict(list)
    for move in machine.moves:
        targets[move.source].append(move.target)
    found = walk([*machine.starts[:1], *focus, *machine.starts], targets.__getitem__)
    return list(islice(found, _EXCERPT_STATES))


def _alike(moves: list[Move]) -> dict[str, list[Move]]:
    """Moves that differ only in their symbol, by what a machine file writes after that."""
    alike: dict[str, list[Move]] = defaultdict(list)
    for move in moves:
        alike[replace(move, symbol=None).clause().removeprefix("eps")].append(move)
    return alike


def _label(alike: dict[str, list[Move]]) -> list[str]:
    lines = []
    for rest, moves in alike.items():
        read = ("ε" if m.symbol is None else short(m.symbol, 24) for m in moves[:_SYMBOLS])
        more = f" and {len(moves) - _SYMBOLS:,} more" * (len(moves) > _SYMBOLS)
        lines.append(f"{'on ' * bool(rest)}{', '.join(read)}{more}{rest}")
    return first(lines, _LINES, "line")
