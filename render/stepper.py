"""The data that the report's script steps through."""

from itertools import groupby
from typing import Any

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Add, CounterTest, Move, Push, Reset, StackTest
from hardwire.base.strings import String, fence, format_string
from hardwire.networks.answers import ANSWERS
from hardwire.render.activations import SLOW_STEPS
from hardwire.render.captions import answer_texts, caveats, likeliest, outcome, raw_stacks
from hardwire.render.configurations import SIGHT, configuration
from hardwire.render.probes import targets
from hardwire.render.steps import numbers, step_rows
from hardwire.render.text import short
from hardwire.render.tracing import Trace
from hardwire.render.units import liveliest, unit_scales, unit_values

_UNITS = 48
_LONGEST_TEXT = 4000  # characters of a string, of the lower part of a stack, or of a name
_MOVES = 20_000  # a machine with more is left out of the page, and cannot be run there


def trace_data(trace: Trace, string: String) -> dict[str, Any]:
    """`string` is the whole of that whose beginning was traced."""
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
    if trace.pair.machine.kind == "pda":
        for row, position in zip(rows, trace.run.positions(trace.steps.tolist()), strict=True):
            if stack := configuration(trace.pair.question, position, SLOW_STEPS).stack:
                row["machine"] |= _below_sight(stack)
    text = format_string(string, trace.pair.machine.alphabet, _LONGEST_TEXT)
    return {
        "text": text if len(text) < _LONGEST_TEXT else "",
        "length": trace.length,
        "first_error": trace.first_error,
        "rows": rows,
        "targets": [(t.kind, t.name, str(t)) for t in targets(trace.pair.question)],
        "answers": ANSWERS[trace.pair.question.head].caption,
        "units": [short(names[n], _LONGEST_TEXT) for n in shown],
        "scales": unit_scales(values[:, shown]).tolist(),
        "unit_count": len(names),
        "outcome": outcome(trace),
        "caveats": caveats(trace),
    }


def _below_sight(stack: String) -> dict[str, Any]:
    runs = ((symbol, len(list(run))) for symbol, run in groupby(stack[SIGHT:]))
    deeper = " ".join(symbol + f"^{count}" * (count > 1) for symbol, count in runs)
    size = "depth" if len(stack) < SLOW_STEPS else "seen"
    return {size: len(stack), "deeper": short(deeper, _LONGEST_TEXT)}


def machine_data(
    machine: Machine, arrows: dict[Move, tuple[str, int]], predicts: bool = False
) -> dict[str, Any] | None:
    """Enough to mark the arrows that a step takes, and to run a string typed into the page.

    If it `predicts`, the machine is a pdfa that answers with probabilities.
    """
    if len(machine.moves) > _MOVES:
        return None
    rows = machine.distributions if predicts else {}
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
        "has_outputs": bool(machine.outputs),
        "predictions": [(state, likeliest(row, row)) for state, row in rows.items()] or None,
        "otherwise": "(not judged)" if machine.outputs or predicts else "reject",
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
