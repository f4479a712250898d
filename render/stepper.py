"""The data that the report's script steps through."""

from typing import Any

from hardwire.automata.machine import Add, CounterTest, Machine, Move, Push, Reset, StackTest
from hardwire.base.strings import fence
from hardwire.render.captions import answer_texts, caveats, outcome, raw_stacks
from hardwire.render.configurations import SIGHT
from hardwire.render.probes import targets
from hardwire.render.steps import numbers, step_rows
from hardwire.render.text import short
from hardwire.render.tracing import Trace
from hardwire.render.units import liveliest, unit_scales, unit_values

_UNITS = 48
_MOVES = 20_000  # a machine with more is left out of the page, and cannot be run there


def trace_data(trace: Trace) -> dict[str, Any]:
    rows = step_rows(trace)
    names, values = unit_values(trace)
    shown = liveliest(values, _UNITS)
    for n, row in enumerate(rows):
        row["units"], row["network"]["on"] = numbers(values[n, shown].round(3)), None
        del row["network"]["scores"]
        if row["step"] - rows[n - 1]["step"] == 1:
            row["symbol"] = trace.string[row["step"] - 1]
        for side, text in zip(("machine", "network"), answer_texts(row), strict=True):
            row[side]["answer"] = short(text, 200)
    if "stack" in trace.activations:
        for row, cells in zip(rows, raw_stacks(trace), strict=True):
            row["network"]["cells"] = cells
    return {
        "length": trace.length,
        "first_error": trace.first_error,
        "rows": rows,
        "targets": [(t.kind, t.name, str(t)) for t in targets(trace.pair.question)],
        "answers": trace.pair.question.head_type.says[1],
        "units": [short(names[n], 70) for n in shown],
        "scales": unit_scales(values[:, shown]).tolist(),
        "unit_count": len(names),
        "outcome": outcome(trace, rows),
        "caveats": caveats(trace),
    }


def machine_data(machine: Machine, arrows: dict[Move, tuple[str, int]]) -> dict[str, Any] | None:
    """Enough to mark the arrows that a step takes, and to run a string typed into the page."""
    if len(machine.moves) > _MOVES:
        return None
    return {
        "alphabet": machine.alphabet,
        "fence": fence(machine.alphabet),
        "starts": machine.starts,
        "counters": machine.counters,
        "has_stack": machine.kind == "pda",
        "depth": machine.depth,
        "sight": SIGHT,
        "accepting": [
            (a.state, list(map(_part, a.guards)), a.output or "accept") for a in machine.accepting
        ],
        "otherwise": "(not judged)" if machine.outputs else "reject",
        "moves": [
            {
                "source": m.source,
                "symbol": m.symbol,
                "target": m.target,
                "guards": list(map(_part, m.guards)),
                "actions": list(map(_part, m.actions)),
                "arrow": arrows.get(m),
            }
            for m in machine.moves
        ],
    }


def _part(part: object) -> tuple[Any, ...]:
    match part:
        case CounterTest():
            return "sign", part.counter, sorted(part.signs)
        case StackTest():
            return "top", part.symbol, part.equal
        case Add():
            return "add", part.counter, part.amount
        case Reset():
            return "reset", part.counter
        case Push():
            return "push", part.symbol
    return ("pop",)
