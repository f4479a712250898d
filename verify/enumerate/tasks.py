"""What a worker does, be it a thread or on a cluster: judges all that lies below some roots."""

import threading
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.enumerate.answers import Answers
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.enumerate.engines import Engine, engine_for
from hardwire.verify.enumerate.judging import judge, sharpen
from hardwire.verify.enumerate.merging import block_size
from hardwire.verify.findings import Findings, Replays, Witness, margins
from hardwire.verify.problem import Problem
from hardwire.verify.progress import Audit
from hardwire.verify.subjects.equations import Equations
from hardwire.verify.subjects.rounding import sharper

_SAMPLE = 32  # of a task's longest strings, which show that an engine runs the right network
_CLOSE_SHARE = 1 / 32  # if more are close, running them whole costs more than sharing prefixes


@dataclass(frozen=True)
class Task:
    roots: Array  # (count, length), and that length is less than `first`
    first: int
    last: int
    on_engine: bool
    replays: Replays


@dataclass
class Report:
    """Every string of the task was judged, except those longer than a last witness."""

    witnesses: list[Witness] = field(default_factory=list)
    doubted: float = np.inf
    crowded: float = np.inf
    doubts: list[str] = field(default_factory=list)
    audit: Audit = field(default_factory=Audit)  # it names no engine if only the stock module ran
    remark: str = ""  # on why that was so
    strayed: bool = False  # an engine's score was further from the equations' than its slack


class Job:
    """What all tasks share. Its threads share the weights, and each has a machine of its own."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._mine = problem, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self._problem,)

    @cached_property
    def _engine(self) -> Engine | str:
        problem = self._problem
        if not problem.network or problem.question.tolerance:
            return ""
        return engine_for(problem.network, problem.alphabet, problem.resources.device)

    @cached_property
    def _equations(self) -> Equations:
        assert self._problem.network
        return Equations(self._problem.network, self._problem.alphabet)

    def run(self, task: Task) -> Report:
        if not hasattr(self._mine, "answers"):
            mine = self._mine.problem = self._problem.for_thread()
            self._mine.answers = Answers(mine.key, len(mine.alphabet))
        findings, report = Findings(self._mine.problem, replays=replace(task.replays)), Report()
        engine = self._engine if task.on_engine else ""
        if isinstance(engine, str):
            report.remark = engine
            _walk(findings, task)
        elif picked := _pick(findings, task, engine, self._mine.answers):
            report.audit.engine = engine.name
            _audit(self._equations, picked, report)
            _settle(findings, engine, picked)
        else:
            _walk(findings, task)
        report.witnesses = sorted(findings.witnesses.values(), key=lambda w: len(w.string))
        report.doubted, report.crowded = findings.doubted, findings.replays.crowded
        report.doubts = findings.notes
        return report


def _walk(findings: Findings, task: Task) -> None:
    """Runs all of it on the stock module."""
    subject, size = findings.problem.subject, block_size(findings)
    for begin in range(0, len(task.roots), size):
        measured = subject if findings.replays.crowded <= task.first else subject.measured
        roots = Block.of(findings, measured, task.roots[begin : begin + size])
        roots.walk(task.first, task.last, size)


class _Picked(NamedTuple):
    """The strings of a task that are to run again, and what an engine gave them."""

    strings: Array  # padded, shortest first
    lengths: Array
    sampled: Array  # whether each is in the sample
    scores: Array
    signs: Array
    slack: Array


def _pick(findings: Findings, task: Task, engine: Engine, answers: Answers) -> _Picked | None:
    """Runs the engine. Picks a sample and all that is not clearly right, unless that is much."""
    starts, (count, length) = _starts(findings, task), task.roots.shape
    skipped, depth = starts[task.first - length - 1], task.last - length
    distinct, index = Block.of(findings, None, task.roots).positions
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
        drawn = sampled[0][here] * lanes + sampled[1][here] - begin
        chosen.flat[drawn] = True
        endings, roots = np.divmod(numbers := np.flatnonzero(chosen), lanes)
        slack = np.broadcast_to(slack, chosen.shape)[endings, roots]
        at = endings, slice(None), roots
        about = np.isin(numbers, drawn), scores[at], signs[at], slack
        picked.append((endings + skipped, roots + begin, *about))
        begin += lanes
    assert begin == count
    endings, roots, *found = map(np.concatenate, zip(*picked, strict=True))
    symbols, added = len(findings.problem.alphabet), starts.searchsorted(endings, "right")
    padded = (endings - starts[added - 1]) * symbols ** (depth - added)
    digits = padded[:, None] // symbols ** np.arange(depth)[::-1] % symbols
    order = np.lexsort((endings, roots, added))
    columns = np.hstack([task.roots[roots], digits]), length + added, *found
    return _Picked(*(column[order] for column in columns))


def _starts(findings: Findings, task: Task) -> Array:
    """The number of the first ending of 1, 2, ... symbols, and then how many there are."""
    depth = task.last - task.roots.shape[1]
    return np.cumsum([0, *(len(findings.problem.alphabet) ** n for n in range(1, depth + 1))])


def _audit(equations: Equations, picked: _Picked, report: Report) -> None:
    rows = picked.sampled & np.isfinite(picked.slack)
    exact = equations.scores(picked.strings[rows], picked.lengths[rows])
    off = np.abs(picked.scores[rows] - exact).max(1)
    report.strayed = not (off <= picked.slack[rows]).all()
    report.audit.include(Audit("", float(off.max(initial=0)), len(off)))


def _settle(findings: Findings, engine: Engine, picked: _Picked) -> None:
    """What is wrong, or still in doubt with a sharper slack, goes to the stock module."""
    strings, lengths, _, scores, signs, rough = picked

    def spread(rows: Array) -> Array:
        return sharper([scores[rows], *engine.copies(strings[rows], lengths[rows])], rough[rows])

    margin = np.where(np.isnan(scores + signs).any(1), np.nan, margins(signs, scores))
    slack = sharpen(margin, rough, spread)
    doubtful = ~(margin > slack) & (margin != np.inf)
    for length in np.unique(lengths[doubtful]).tolist():
        every, subject = np.flatnonzero(doubtful & (lengths == length)), findings.problem.subject
        for rows in np.array_split(every, -(-len(every) // block_size(findings))):
            if length <= findings.sought:
                real = subject.whole(whole := strings[rows, :length])
                # They stay in doubt whatever their margin there, but keep whether they had a slack.
                doubt = np.maximum(slack[rows], np.finfo(float).max, dtype=float)
                doubt = doubt if length < findings.replays.crowded else np.full(len(rows), -np.inf)
                judge(findings, whole.__getitem__, signs[rows], real, doubt)
