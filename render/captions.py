"""The words about a trace that the table and the report share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hardwire.base.names import printable, quote
from hardwire.networks.architectures.stacks import cell_names
from hardwire.networks.dtypes import Array
from hardwire.render.activations import SLOW_STEPS
from hardwire.render.probes import targets
from hardwire.render.text import counted, short

if TYPE_CHECKING:
    from hardwire.render.tracing import Trace

_PROBABILITIES = 4


def outcome(trace: "Trace", rows: list[dict[str, Any]]) -> str:
    """Where the two part, in a sentence or two."""
    text = "The answers agree on every prefix that is judged."
    if trace.first_error is not None:
        wrong = f"{trace.errors:,} of {trace.judged:,} prefixes"
        text = f"The answers first differ at step {trace.first_error:,}, and differ on {wrong}."
    if len(trace.string) < trace.length:
        run = f"Only the first {len(trace.string):,} of {trace.length:,} symbols were run."
        text = f"{run} {text}"
    if parted := next((row for row in rows if row["differs"]), None):
        when = "by" if len(rows) <= len(trace.string) else "at"
        what = " and ".join(parted["differs"]) + (" leave" if parted["differs"][1:] else " leaves")
        text += f" The decoded {what} the machine's {when} step {parted['step']:,}."
    return text


def caveats(trace: "Trace") -> list[str]:
    """How each decoded part was read, and what was left out."""
    pair = trace.pair
    notes = [f"Decoded {probe}." for probe in pair.probes]
    unread = [t for t in targets(pair.question) if t not in {p.target for p in pair.probes}]
    if unread:
        notes.append(f"No probe could read: {', '.join(map(str, unread))}.")
    if left_out := len(trace.string) + 1 - len(trace.steps):
        judged = "all were judged" if trace.judged > len(trace.steps) else "they were not run"
        notes.append(f"Left out: {counted(left_out, 'step')}; {judged}.")
    if unrun := trace.length - len(trace.string):
        how = "`hardwire trace --max-length` sets how many are"
        notes.append(f"Not run: the last {counted(unrun, 'symbol')}; {how}.")
    if "stack" in trace.activations and len(trace.string) > SLOW_STEPS:
        notes.append(f"The units and the stack are not followed past step {SLOW_STEPS:,}.")
    return notes


def raw_stacks(trace: "Trace") -> list[list[str]]:
    """At each step, the network's stack as it stands, down to the last cell that is not empty."""
    stacks, names = trace.activations["stack"], cell_names(trace.pair.network)

    def text(cell: Array) -> str:
        if names and np.count_nonzero(cell) == 1 == cell.max():
            return short(names[cell.argmax()], 24)
        return f"[{' '.join(f'{x:.2f}' for x in cell[:4])}{' …' * (len(cell) > 4)}]"

    filled = np.abs(stacks - stacks[0]).max(2) > 0.005
    depths = (np.flatnonzero(row).max(initial=-1) + 1 for row in filled)
    return [list(map(text, cells[:depth])) for cells, depth in zip(stacks, depths, strict=True)]


def answer_texts(row: dict[str, Any]) -> list[str]:
    """The machine's and the network's. Of many probabilities, those that differ most."""
    right, given = row["machine"]["answer"], row["network"]["answer"]

    def text(answer: Any) -> str:
        if isinstance(answer, dict):
            gaps = {s: abs((given[s] or 0) - (right or {}).get(s, 0)) for s in given}
            shown = set(sorted(gaps, key=gaps.__getitem__, reverse=True)[:_PROBABILITIES])
            pairs = (
                f"{_symbol(s)}: {round(p or 0, 9):.6g}" for s, p in answer.items() if s in shown
            )
            return ", ".join(pairs) + ", …" * (len(shown) < len(answer))
        if isinstance(answer, list):
            return " ".join(map(_symbol, answer)) or "(nothing)"
        return printable(answer or "(not judged)")

    return [text(right), "(a tie)" if given is None else text(given)]


def _symbol(symbol: str) -> str:
    return quote(symbol) if symbol else "(end)"
