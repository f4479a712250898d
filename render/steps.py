"""A trace as plain data, from which the JSON, the table and the report are all made."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hardwire.networks.answers import ANSWERS
from hardwire.render.probes import Target
from hardwire.render.text import spell
from hardwire.render.units import units_on
from hardwire.verify.findings import mistakes

if TYPE_CHECKING:
    from hardwire.render.tracing import Trace


def step_rows(trace: "Trace") -> list[dict[str, Any]]:
    """docs/json.md lists the keys."""
    read, on, rows = trace.readings, units_on(trace), []
    wrong, margins, steps = mistakes(trace.expected, trace.scores), trace.margins, trace.steps
    for n, config in enumerate(trace.configurations):
        decoded = {t: values[n] for t, values in read.items() if values[n] is not None}
        right, given = _answers(trace, n)
        network = {
            "state": decoded.get(Target("state")),
            "counters": {t.name: v for t, v in decoded.items() if t.kind == "counter"},
            "stack": decoded.get(Target("stack")),
            "on": on[n],
            "scores": numbers(trace.scores[n]),
            "answer": given,
        }
        rows.append(
            {
                "step": int(steps[n]),
                "read": spell(trace.string[steps[n - 1] : steps[n]], most=24) if n else "",
                "machine": config._asdict() | {"answer": right},
                "network": network,
                "margin": numbers(margins[n]),
                "wrong": bool(wrong[n]),
                "differs": [str(t) for t, v in decoded.items() if not t.matches(t.of(config), v)],
            }
        )
    return rows


def to_json(trace: "Trace") -> dict[str, Any]:
    probes = [
        {"reads": str(p.target), "method": p.method, "accuracy": p.accuracy, "held_out": p.held_out}
        for p in trace.pair.probes
    ]
    return {
        "schema": 1,
        "length": trace.length,
        "dtype": trace.pair.network.dtype,
        "first_error": trace.first_error,
        "errors": trace.errors,
        "judged": trace.judged,
        "left_out": trace.length + 1 - len(trace.steps),
        "probes": probes,
        "steps": step_rows(trace),
        "units": list(trace.units),
        "activations": {name: numbers(array) for name, array in trace.activations.items()},
    }


def numbers(array: Any) -> Any:
    """Nested lists with None for what JSON cannot hold."""
    return np.ma.masked_invalid(array).tolist()


def _answers(trace: "Trace", row: int) -> tuple[Any, Any]:
    """The machine's and the network's: a word, the symbols allowed, or their probabilities."""
    question, sides = trace.pair.question, (trace.expected[row], trace.scores[row])
    outputs = question.outputs or ()
    right, given = (
        (dict(zip(outputs, numbers(p[row]), strict=True)) for p in trace.probabilities)
        if trace.probabilities
        else (ANSWERS[question.head].answer(outputs, side) for side in sides)
    )
    return right if (np.abs(sides[0]) == 1).any() else None, given
