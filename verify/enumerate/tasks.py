"""What a worker does, be it a thread or on a cluster: judges all that lies below some roots."""

import threading
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.answers import Answers
from hardwire.verify.enumerate.blocks import CLOSE_CALLS, Block, judge
from hardwire.verify.enumerate.engines import Engine, deviation, engine_for, scores_of
from hardwire.verify.enumerate.merging import block_size
from hardwire.verify.enumerate.record import Audit
from hardwire.verify.findings import Inquiry

_SAMPLE = 16  # of the longest strings, from each batch that an engine gives
_CLOSE_SHARE = 1 / 32  # if more are close, running them whole costs more than sharing prefixes


@dataclass(frozen=True)
class Task:
    roots: Array  # (count, length), and that length is less than `first`
    first: int
    last: int
    band: float | None  # as in `Progress`


@dataclass
class Report:
    """Every string of the task was judged, except those longer than a last witness."""

    witnesses: list[String] = field(default_factory=list)
    doubted: float = np.inf
    doubts: list[str] = field(default_factory=list)
    audit: Audit | None = None  # None if only the stock module ran
    remark: str = ""  # on why that was so


class Job:
    """What all tasks share. Its threads share the weights, and each has a machine of its own."""

    def __init__(self, inquiry: Inquiry, engine: Engine | None = None) -> None:
        self._inquiry, self._given, self._mine = inquiry, engine, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self._blank(),)

    def _blank(self) -> Inquiry:
        inquiry = self._inquiry
        asked = replace(inquiry.question), inquiry.other, inquiry.arithmetic, inquiry.min_length
        return Inquiry(*asked, inquiry.max_length, inquiry.wanted, resources=inquiry.resources)

    @cached_property
    def _engine(self) -> Engine | str:
        inquiry = self._inquiry
        if not isinstance(inquiry.other, Network) or inquiry.question.tolerance:
            return ""
        return self._given or engine_for(inquiry.other, inquiry.alphabet, inquiry.resources.device)

    def run(self, task: Task) -> Report:
        inquiry, report, settled = self._blank(), Report(), False
        if not hasattr(self._mine, "answers"):
            self._mine.answers = Answers(inquiry.key, len(inquiry.alphabet))
        inquiry.key, inquiry.heaviness = self._mine.answers.key, self._inquiry.heaviness
        if not isinstance(inquiry.other, Machine):
            inquiry.subject = self._inquiry.subject
        engine = "" if task.band is None else self._engine
        if isinstance(engine, str):
            report.remark = engine
        else:
            report.audit, settled = _screen(inquiry, task, engine, self._mine.answers)
        if not settled:
            for begin in range(0, len(task.roots), size := block_size(inquiry)):
                Block.of(inquiry, task.roots[begin : begin + size]).walk(
                    task.first, task.last, size
                )
        report.witnesses = sorted(inquiry.witnesses, key=len)
        report.doubted, report.doubts = inquiry.doubted, inquiry.notes
        return report


def _screen(inquiry: Inquiry, task: Task, engine: Engine, answers: Answers) -> tuple[Audit, bool]:
    """Runs the engine, and the stock module on a sample and on all that is not clearly right.

    Where too much is not, it judges nothing, only measures the deviation, and gives False.
    """
    assert isinstance(inquiry.other, Network)
    assert task.band is not None
    symbols, (count, length) = len(inquiry.alphabet), task.roots.shape
    # The number of the first ending of 1, 2, ... symbols, and then how many there are.
    starts = np.cumsum([0, *(symbols**n for n in range(1, task.last - length + 1))])
    skipped, depth = starts[task.first - length - 1], task.last - length
    distinct, index = Block.of(inquiry, task.roots, subject=False).positions
    rng = np.random.default_rng(zlib.crc32(task.roots.tobytes()))
    audit, begin, doubtful, picked = Audit(engine.name), 0, 0, []
    for logits in engine.subtrees(task.roots, depth):
        tick(f"enumerating to length {task.last:,}")
        scores, lanes = scores_of(inquiry.other, logits[skipped:]), logits.shape[2]
        signs = answers.below((distinct, index[begin : begin + lanes]), depth)[skipped:]
        margin = scores * signs
        if not signs.all():
            margin[signs == 0] = np.inf
        margin = (margin.min(1) if margin.shape[1] > 1 else margin).ravel()
        least = margin.argmin(0, keepdims=True)  # a NaN, if there is one
        close = least[:0] if margin[least] > task.band else np.flatnonzero(~(margin > task.band))
        audit.margin = min(audit.margin, task.band if len(close) else float(margin[least][0]))
        doubtful += len(close)
        if not (settled := doubtful <= _CLOSE_SHARE * count * starts[-1]):
            audit.margin, close = Audit().margin, close[:_SAMPLE]
        sample = rng.integers((starts[-2] - skipped) * lanes, len(margin), _SAMPLE)
        endings, roots = np.divmod(np.unique(np.concatenate([least, close, sample])), lanes)
        chosen = endings, slice(None), roots
        picked.append((endings + skipped, roots + begin, scores[chosen], signs[chosen]))
        begin += lanes
        if not settled:
            break
    assert begin == count or not settled

    endings, roots, scores, signs = map(np.concatenate, zip(*picked, strict=True))
    added = starts.searchsorted(endings, "right")
    padded = (endings - starts[added - 1]) * symbols ** (depth - added)
    digits = padded[:, None] // symbols ** np.arange(depth)[::-1] % symbols
    order = np.lexsort((endings, roots, added))
    for rows in np.array_split(order, -(-len(order) * task.last // (8 * block_size(inquiry)))):
        if len(rows):
            strings = np.hstack([task.roots[roots[rows]], digits[rows]])
            real = _rerun(inquiry, strings, length + added[rows], signs[rows] * settled)
            audit.include(Audit("", deviation(inquiry.other, scores[rows], real), len(rows)))
    return audit, bool(settled)


def _rerun(inquiry: Inquiry, strings: Array, lengths: Array, signs: Array) -> Array:
    """Judges padded strings, shortest first, on the stock module. Gives their scores."""
    tick(f"enumerating to length {strings.shape[1]:,}")
    used, index = np.unique(lengths, return_inverse=True)
    real = inquiry.subject.along(strings, used)[np.arange(len(strings)), index]
    if lengths[0] <= inquiry.sought:
        judge(inquiry, signs, real, lambda n: inquiry.spell(strings[n, : lengths[n]]), CLOSE_CALLS)
    return np.asarray(real)
