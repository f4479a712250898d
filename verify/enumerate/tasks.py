"""What a worker does, be it a thread or on a cluster: judges all that lies below some roots."""

import threading
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.answers import Answers
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.enumerate.engines import Engine, engine_for
from hardwire.verify.enumerate.judging import judge, sharpen
from hardwire.verify.enumerate.merging import block_size
from hardwire.verify.enumerate.record import Audit
from hardwire.verify.findings import Inquiry, Witness, margins

_SAMPLE = 32  # of a task's longest strings, which show that an engine runs the right network
_CLOSE_SHARE = 1 / 32  # if more are close, running them whole costs more than sharing prefixes


@dataclass(frozen=True)
class Task:
    roots: Array  # (count, length), and that length is less than `first`
    first: int
    last: int
    on_engine: bool
    crowded: float  # as in `Inquiry`


@dataclass
class Report:
    """Every string of the task was judged, except those longer than a last witness."""

    witnesses: list[Witness] = field(default_factory=list)
    doubted: float = np.inf
    crowded: float = np.inf
    doubts: list[str] = field(default_factory=list)
    audit: Audit = field(default_factory=Audit)  # it names no engine if only the stock module ran
    remark: str = ""  # on why that was so
    strayed: bool = False  # an engine's score was further from the stock one than its slack


class Job:
    """What all tasks share. Its threads share the weights, and each has a machine of its own."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, self._mine = inquiry, threading.local()
        self._settings = inquiry.allowance, inquiry.merged, inquiry.covered

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self._blank(),)

    def _blank(self) -> Inquiry:
        inquiry = self._inquiry
        asked = replace(inquiry.question), inquiry.other, inquiry.arithmetic, inquiry.min_length
        blank = Inquiry(*asked, inquiry.max_length, inquiry.wanted, resources=inquiry.resources)
        blank.allowance, blank.merged, blank.covered = self._settings
        return blank

    @cached_property
    def _engine(self) -> Engine | str:
        inquiry = self._inquiry
        if not isinstance(inquiry.other, Network) or inquiry.question.tolerance:
            return ""
        return engine_for(inquiry.other, inquiry.alphabet, inquiry.resources.device)

    def run(self, task: Task) -> Report:
        inquiry, report, settled = self._blank(), Report(), False
        if not hasattr(self._mine, "answers"):
            self._mine.answers = Answers(inquiry.key, len(inquiry.alphabet))
        inquiry.key, inquiry.crowded = self._mine.answers.key, task.crowded
        if not isinstance(inquiry.other, Machine):
            inquiry.subject = self._inquiry.subject
        engine = self._engine if task.on_engine else ""
        if isinstance(engine, str):
            report.remark = engine
        elif picked := _pick(inquiry, task, engine, self._mine.answers):
            report.audit.engine, settled = engine.name, True
            _rerun(inquiry, task, picked, report)
        for begin in range(0, 0 if settled else len(task.roots), size := block_size(inquiry)):
            subject = inquiry.subject if inquiry.crowded <= task.first else inquiry.subject.measured
            roots = Block.of(inquiry, subject, task.roots[begin : begin + size])
            roots.walk(task.first, task.last, size)
        report.witnesses = sorted(inquiry.witnesses.values(), key=lambda w: len(w.string))
        report.doubted, report.crowded = inquiry.doubted, inquiry.crowded
        report.doubts = inquiry.notes
        return report


class _Picked(NamedTuple):
    """The strings of a task that are to run on the stock module, and what an engine gave them."""

    endings: Array  # numbered as in `Engine.subtrees`
    roots: Array
    scores: Array
    signs: Array
    slack: Array


def _pick(inquiry: Inquiry, task: Task, engine: Engine, answers: Answers) -> _Picked | None:
    """Runs the engine. Picks a sample and all that is not clearly right, unless that is much."""
    starts, (count, length) = _starts(inquiry, task), task.roots.shape
    skipped, depth = starts[task.first - length - 1], task.last - length
    distinct, index = Block.of(inquiry, None, task.roots).positions
    rng, longest = np.random.default_rng(zlib.crc32(task.roots.tobytes())), starts[-2:] - skipped
    sampled = rng.integers(longest[0], longest[1], _SAMPLE), rng.integers(0, count, _SAMPLE)
    begin, allowed, picked = 0, _CLOSE_SHARE * count * starts[-1], []
    for scores, slack in engine.subtrees(task.roots, depth):
        tick(f"enumerating to length {task.last:,}")
        scores, slack, lanes = scores[skipped:], slack[skipped:], scores.shape[2]
        signs = answers.below((distinct, index[begin : begin + lanes]), depth)[skipped:]
        clear = scores * signs > slack[:, None]
        if not signs.all():
            clear |= signs == 0
        chosen = np.asarray(~clear.all(1))
        if (allowed := allowed - np.count_nonzero(chosen)) < 0:
            return None
        here = (begin <= sampled[1]) & (sampled[1] < begin + lanes)
        chosen[sampled[0][here], sampled[1][here] - begin] = True
        endings, roots = np.divmod(np.flatnonzero(chosen), lanes)
        slack = np.broadcast_to(slack, chosen.shape)[endings, roots]
        at = endings, slice(None), roots
        picked.append((endings + skipped, roots + begin, scores[at], signs[at], slack))
        begin += lanes
    assert begin == count
    return _Picked(*map(np.concatenate, zip(*picked, strict=True)))


def _starts(inquiry: Inquiry, task: Task) -> Array:
    """The number of the first ending of 1, 2, ... symbols, and then how many there are."""
    depth = task.last - task.roots.shape[1]
    return np.cumsum([0, *(len(inquiry.alphabet) ** n for n in range(1, depth + 1))])


def _rerun(inquiry: Inquiry, task: Task, picked: _Picked, report: Report) -> None:
    """Judges them on the stock module, shortest first, and holds the engine to its slack."""
    symbols, starts, start = len(inquiry.alphabet), _starts(inquiry, task), task.roots.shape[1]
    depth, added = task.last - start, starts.searchsorted(picked.endings, "right")
    order = np.lexsort((picked.endings, picked.roots, added))
    for rows in np.array_split(order, -(-len(order) * task.last // (8 * block_size(inquiry)))):
        if not len(rows) or (lengths := start + added[rows])[0] > inquiry.sought:
            continue
        endings, roots, scores, signs, slack = (column[rows] for column in picked)
        padded = (endings - starts[added[rows] - 1]) * symbols ** (depth - added[rows])
        digits = padded[:, None] // symbols ** np.arange(depth)[::-1] % symbols
        strings = np.hstack([task.roots[roots], digits])
        used, index = np.unique(lengths, return_inverse=True)
        real = inquiry.subject.along(strings, used)[np.arange(len(rows)), index]
        off, finite = np.abs(scores - real).max(1), np.isfinite(slack)
        report.strayed |= not (off <= slack)[finite].all()
        report.audit.include(Audit("", float(off[finite].max(initial=0)), len(rows)))
        slack = np.where(lengths < inquiry.crowded, slack, -np.inf)
        slack = sharpen(inquiry, strings.__getitem__, lengths, margins(signs, real), slack)
        for length in used.tolist():
            if length <= inquiry.sought:
                whole = strings[some := lengths == length, :length]
                judge(inquiry, whole.__getitem__, signs[some], real[some], slack[some])
