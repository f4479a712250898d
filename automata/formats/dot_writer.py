"""Writes a machine for Graphviz. A dfa is laid out as LearnLib and AALpy lay out theirs."""

import json
import re
from collections import defaultdict

from hardwire.automata.formats.dot_labels import is_plain
from hardwire.automata.formats.dot_states import MARKER
from hardwire.automata.formats.dot_syntax import quoted
from hardwire.automata.machine import Machine, Move
from hardwire.automata.spec.printer import header_lines
from hardwire.base.names import Names, printable, quote

_KEYWORDS = ("strict", "graph", "digraph", "subgraph", "node", "edge")


def write_dot(machine: Machine) -> str:
    has_memory = machine.kind not in ("dfa", "nfa")
    names = Names(machine.states)
    ids = {state: state if _is_id(state) else names.fresh("s") for state in machine.states}
    conditions: dict[str, list[str]] = defaultdict(list)
    for accept in machine.accepting:
        conditions[accept.state].append(accept.clause().strip())

    lines = ["rankdir=LR"]
    if has_memory:
        lines.append("hardwire=" + quoted("\n".join(header_lines(machine))))
    else:
        lines.append("alphabet=" + quoted(" ".join(map(quote, machine.alphabet))))
    for state in machine.states:
        shape = "doublecircle" if state in conditions else "circle"
        attributes = f"label={quoted(printable(state))}, shape={shape}"
        if state in conditions and all(conditions[state]):
            attributes += ", xlabel=" + quoted("\n".join(conditions[state]))
        lines.append(f"{ids[state]} [{attributes}]")
    for move in machine.moves:
        label = move.clause() if has_memory else _label(move)
        lines.append(f"{ids[move.source]} -> {ids[move.target]} [label={quoted(label)}]")
    for index, state in enumerate(machine.starts):
        lines += [f'{MARKER}{index} [label="", shape=none]', f"{MARKER}{index} -> {ids[state]}"]
    return "\n".join(
        [f"digraph {quoted(printable(machine.name))} {{", *(f"{s};" for s in lines), "}\n"]
    )


def _is_id(state: str) -> bool:
    bare = re.fullmatch(r"[^\W\d]\w*|[0-9]+", state) and state.lower() not in _KEYWORDS
    return bool(bare) and not state.startswith(MARKER)


def _label(move: Move) -> str:
    if move.symbol is None:
        return "\u03b5"
    if is_plain(move.symbol):
        return move.symbol
    return printable(json.dumps(move.symbol, ensure_ascii=False))
