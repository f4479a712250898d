"""A trace as a table for the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hardwire.base.errors import listing
from hardwire.base.names import quote
from hardwire.networks.answers import ANSWERS
from hardwire.render.captions import answer_texts, caveats, outcome, raw_stacks
from hardwire.render.probes import Target, targets
from hardwire.render.steps import step_rows
from hardwire.render.text import aligned, short

if TYPE_CHECKING:
    from hardwire.render.tracing import Trace

_CELLS = 4


def table(trace: "Trace") -> str:
    rows, pair = step_rows(trace), trace.pair
    machine = {"state": [listing(row["machine"]["states"], 4) or "(stuck)" for row in rows]}
    for target in targets(pair.question):
        if target.kind != "state":
            machine[str(target)] = [_value(target, row["machine"]) for row in rows]
    network = {
        str(probe.target): [
            _value(probe.target, row["network"]) + " !" * (str(probe.target) in row["differs"])
            for row in rows
        ]
        for probe in pair.probes
    }
    if "stack" in trace.activations and "stack" not in network:
        network["cells"] = list(map(_stack, raw_stacks(trace)))
    says, answers = ANSWERS[trace.pair.question.head].verb, list(map(answer_texts, rows))
    machine[says] = [right for right, _ in answers]
    network[says] = [a[1] + " !" * row["wrong"] for a, row in zip(answers, rows, strict=True)]
    network["margin"] = ["" if row["margin"] is None else f"{row['margin']:.4g}" for row in rows]
    if rows[0]["network"]["on"] is not None:
        network["units on"] = ["; ".join(row["network"]["on"]) for row in rows]

    columns = [
        ["", "step", *(f"{row['step']:,}" for row in rows)],
        ["", "read", *(row["read"] for row in rows)],
    ]
    for side, part in (("machine", machine), ("network", network)):
        columns.append(["|"] * (len(rows) + 2))
        for n, (title, cells) in enumerate(part.items()):
            columns.append([side * (not n), title, *(short(cell, 72) for cell in cells)])
    return "\n".join([*aligned(zip(*columns, strict=True)), outcome(trace), *caveats(trace)])


def _value(target: Target, side: dict[str, Any]) -> str:
    value = side["counters"].get(target.name) if target.kind == "counter" else side[target.kind]
    if value is None:
        return ""
    if target.kind == "counter":
        return f"{value:,}" if isinstance(value, int) else f"{value:z,.2f}"
    return quote(value) if target.kind == "state" else _stack(list(map(quote, value)))


def _stack(cells: Sequence[str]) -> str:
    return " ".join(cells[:_CELLS]) + " …" * (len(cells) > _CELLS) or "(empty)"
