"""Writes a machine for Graphviz. A dfa, Moore or Mealy machine is laid out as AALpy's are."""

import json
import re
from collections import defaultdict

from hardwire.automata.formats.dot_labels import is_plain
from hardwire.automata.formats.dot_states import MARKER
from hardwire.automata.formats.dot_syntax import quoted
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move
from hardwire.automata.spec.printer import header_lines
from hardwire.base.names import Names, printable, quote

_KEYWORDS = ("strict", "graph", "digraph", "subgraph", "node", "edge")


def write_dot(machine: Machine) -> str:
    in_full = not _is_plain(machine)  # its labels are then parts of a machine file's lines
    names = Names(machine.states)
    ids = {state: state if _is_id(state) else names.fresh("s") for state in machine.states}
    conditions: dict[str, list[str]] = defaultdict(list)
    for accept in machine.accepting:
        note = f"output {quote(accept.output)}" if accept.output else ""
        conditions[accept.state].append((note + accept.clause()).strip())
    outputs = {accept.state: accept.output for accept in machine.accepting}

    lines = ["rankdir=LR"]
    if in_full:
        lines.append("hardwire=" + quoted("\n".join(header_lines(machine))))
    else:
        lines.append("alphabet=" + quoted(" ".join(map(quote, machine.alphabet))))
        if machine.outputs:
            lines.append("outputs=" + quoted(" ".join(map(quote, machine.outputs))))
    for state in machine.states:
        shape = "doublecircle" if state in conditions and not machine.outputs else "circle"
        attributes = f"label={quoted(printable(state))}, shape={shape}"
        if machine.kind == "moore" and not in_full:
            caption = quoted(f"{ids[state]}|{outputs.get(state, '')}")
            attributes = f"label={caption}, shape=record, style=rounded"
        elif state in conditions and all(conditions[state]):
            attributes += ", xlabel=" + quoted("\n".join(conditions[state]))
        lines.append(f"{ids[state]} [{attributes}]")
    for move in machine.moves:
        label = move.clause() if in_full else _label(move)
        if machine.kind == "mealy" and not in_full:
            label += f"/{move.output or ''}"
        lines.append(f"{ids[move.source]} -> {ids[move.target]} [label={quoted(label)}]")
    for index, state in enumerate(machine.starts):
        lines += [f'{MARKER}{index} [label="", shape=none]', f"{MARKER}{index} -> {ids[state]}"]
    return "\n".join(
        [f"digraph {quoted(printable(machine.name))} {{", *(f"{s};" for s in lines), "}\n"]
    )


def _is_plain(machine: Machine) -> bool:
    """Whether the usual layout holds it. That has no way to quote an input or an output."""
    if machine.kind not in ("moore", "mealy"):
        return machine.kind in ("dfa", "nfa")
    odd = r"^\s|\s$" + (r"|[|{}<>]" if machine.kind == "moore" else "")
    outputs = (value.isprintable() and not re.search(odd, value) for value in machine.outputs)
    inputs = (is_plain(symbol) and "/" not in symbol for symbol in machine.alphabet)
    return bool(machine.moves) and all(outputs) and all(inputs)


def _is_id(state: str) -> bool:
    bare = re.fullmatch(r"[^\W\d]\w*|[0-9]+", state) and state.lower() not in _KEYWORDS
    return bool(bare) and not state.startswith(MARKER)


def _label(move: Move) -> str:
    if move.symbol is None:
        return "\u03b5"
    if is_plain(move.symbol):
        return move.symbol
    return printable(json.dumps(move.symbol, ensure_ascii=False))
