"""The words about a trace that the table and the report share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hardwire.base.names import printable, quote
from hardwire.networks.architectures.stacks import cell_names
from hardwire.networks.dtypes import Array
from hardwire.render.activations import SLOW_STEPS
from hardwire.render.parting import parting_text
from hardwire.render.probes import targets
from hardwire.render.text import counted, short
from hardwire.verify.verdict import restriction

if TYPE_CHECKING:
    from hardwire.render.tracing import Pair, Trace

_PROBABILITIES, _DIGITS = 4, 5


def outcome(trace: "Trace") -> str:
    """Where the two part, in a sentence or two."""
    text = "The answers agree on every prefix that is judged."
    if trace.first_error is not None:
        wrong = f"{trace.errors:,} of {trace.judged:,} prefixes"
        text = f"The answers first differ at step {trace.first_error:,}, and differ on {wrong}."
    if only := asked(trace.pair):
        text += f" Only {only} are judged."
    if len(trace.string) < trace.length:
        run = f"Only the first {len(trace.string):,} of {trace.length:,} symbols were run."
        text = f"{run} {text}"
    return f"{text} {parting_text(trace)}".strip()


def asked(pair: "Pair") -> str:
    """What the question keeps to, or nothing if it is about every answer on every string."""
    within = pair.question.named or pair.question.within
    return restriction(pair.min_length, pair.question.errors, within.source if within else None)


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
    """The machine's and the network's. Of many probabilities, the greatest and the most wrong."""
    right, given = row["machine"]["answer"], row["network"]["answer"]

    def text(answer: Any) -> str:
        if isinstance(answer, dict):
            sides = {s: (given[s] or 0, (right or {}).get(s, 0)) for s in given}
            ranks = {s: max(both) for s, both in sides.items()}
            if row["wrong"]:
                ranks[max(sides, key=lambda s: abs(sides[s][0] - sides[s][1]))] = np.inf
            return likeliest(answer, ranks)
        if isinstance(answer, list):
            return " ".join(map(_symbol, answer)) or "(nothing)"
        return printable(answer or "(not judged)")

    return [text(right), "(a tie)" if given is None else text(given)]


def likeliest(probabilities: Mapping[str, float | None], ranks: Mapping[str, float]) -> str:
    """Those of the highest ranks, in that order, without any that are next to impossible."""
    ranks = {symbol: round(rank, _DIGITS) for symbol, rank in ranks.items()}
    likely = sorted(filter(ranks.get, ranks), key=ranks.__getitem__, reverse=True)
    pairs = (
        f"{_symbol(s)}: {round(probabilities[s] or 0, 9):.6g}" for s in likely[:_PROBABILITIES]
    )
    return ", ".join(pairs) + ", …" * (len(likely) > _PROBABILITIES) or "(not a number)"


def _symbol(symbol: str) -> str:
    return quote(symbol) if symbol else "(end)"
