"""All extensions of a level, in stages of a few lengths each, cut into tasks for workers.

A stage has some 32 times the strings of the one before, so walking its prefixes again costs little.
Reports are read in order, so the counterexample does not depend on who finishes first.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from hardwire.base.progress import seconds_left, tick
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.sparse import Sparse, held
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.enumerate.merging import block_size
from hardwire.verify.enumerate.tasks import Job, Report, Task
from hardwire.verify.enumerate.workers import Lost, Workers, cores, workers
from hardwire.verify.progress import Audit

_SMALL = 2**16  # strings that are not worth starting an engine or a worker for
_STAGE_BITS, _SUBTREE_BITS = 5, 10.6  # logarithms: of a stage's growth, and of a root's leaves
_ROOTS = 64  # a task has a multiple of this many, which fills the kernels' lanes
_TASK_STRINGS, _TASK_WORK = 2**21, 2**34  # the most strings, and strings times weights
_FEWEST_TASKS = 8  # of a stage that has the roots for them
STRAYED = "another engine strayed from the network's equations, so nothing else was relied on"


def _weights(network: Network | None) -> int:
    if not (network and network.tensors):
        return 1
    tensors = held(network.tensors).values()
    return sum(len(t.at) if isinstance(t, Sparse) else t.size for t in tensors)


def sweep(level: Block, max_length: int, save: Callable[[], None]) -> None:
    with ExitStack() as stack:
        try:
            _Sweep(level, stack, save).run(max_length)
        except Lost as lost:
            level.findings.notes.append(str(lost))


class _Sweep:
    def __init__(self, level: Block, stack: ExitStack, save: Callable[[], None]) -> None:
        findings = self.findings = level.findings
        problem = findings.problem
        self.level, self.stack, self.save = level, stack, save
        self.symbols, bits = len(problem.alphabet), math.log2(len(problem.alphabet))
        self.progress, self.weights = findings.progress, _weights(problem.network)
        # One call of a kernel cannot be interrupted, so a large network gets shallower subtrees.
        self.depth = max(1, int(min(_SUBTREE_BITS, 31 - math.log2(self.weights)) / bits))
        # Several counterexamples must come shortest first.
        self.stride = min(self.depth, max(1, int(_STAGE_BITS / bits)) if problem.wanted == 1 else 1)

    @cached_property
    def workers(self) -> Workers[Job]:
        problem = self.findings.problem
        resources, threaded = problem.resources, problem.network and problem.candidate.is_data
        count = (resources.workers or cores()) if threaded else 1
        return self.stack.enter_context(workers(Job(problem), count, resources.scheduler))

    def run(self, max_length: int) -> None:
        findings, level, spent = self.findings, self.level, 0.0
        done = max(level.length, int(findings.checked))
        while done < min(max_length, findings.sought):
            last = done + 1 + (max_length - done - 1) % self.stride
            # A stage that the time cuts short establishes nothing, unless it can be resumed.
            while not findings.problem.resources.resume and last > done + 1:
                if spent * self.symbols ** (last - done) < seconds_left():
                    break
                last -= 1
            began = time.monotonic()
            strings = len(level) * self.symbols ** min(64, last - level.length)
            if level.states is not None and strings * max(1, self.weights >> 16) <= _SMALL:
                level.walk(done + 1, last, block_size(findings))
            elif self._stage(done + 1, last):
                # The first large stage is slowed by starting up, and by another engine.
                spent = time.monotonic() - began if strings > 32 * _SMALL else 0
            else:
                done = max(level.length, int(findings.checked))
                continue
            findings.reach(done := last)

    def _stage(self, first: int, last: int) -> bool:
        """False if the engine strayed from the equations, and its work is void."""
        findings, progress, pool = self.findings, self.progress, self.workers
        # Planning a subtree takes time too, so a small stage gets shallow ones.
        length = max(self.level.length, last - self.depth, min(first - 1, last // 2))
        strings = min(_TASK_STRINGS, _TASK_WORK // self.weights)
        total = len(self.level) * self.symbols ** min(64, length - self.level.length)
        count = min(strings // (2 * self.symbols ** (last - length)), total // _FEWEST_TASKS)
        count = max(1, count // _ROOTS) * _ROOTS
        if progress.stage != (name := self._name(first, last, length, count)):
            progress.stage, progress.done = name, 0

        def start() -> Iterator[Callable[[], Report]]:
            for roots in islice(self._roots(length, count), progress.done, None):
                if first <= (end := int(min(last, findings.sought))):
                    on_engine, replays = progress.band is not None, replace(findings.replays)
                    yield pool.submit(Job.run, Task(roots, first, end, on_engine, replays))

        for number, wait in enumerate(pool.ahead(start()), progress.done):
            tick(f"enumerating lengths {first:,} to {last:,}: {number * count / total:.0%}")
            if not self._accept(wait()):
                return False
            if findings.sought < first:
                break
            if min(findings.shortest, findings.doubted, findings.replays.crowded) > last:
                progress.done = number + 1
            self.save()
        return True

    def _roots(self, length: int, count: int) -> Iterator[Array]:
        for block in replace(self.level, states=None).descendants(length, count):
            if block.length == length:
                rows = self.findings.problem.key.mattering(block.positions)
                for begin in range(0, len(rows), count):
                    yield block.strings(rows[begin : begin + count])

    def _name(self, *plan: int) -> str:
        """Another processor may merge other prefixes, and then its tasks are not these."""
        digest, trail = hashlib.sha256(repr((len(self.level), plan)).encode()), self.level.trail
        while trail:
            digest.update(np.concatenate([[len(trail.rows)], trail.rows, trail.symbols]).data)
            trail = trail.parent
        return digest.hexdigest()

    def _accept(self, report: Report) -> bool:
        findings, progress = self.findings, self.progress
        for witness in report.witnesses:
            if len(witness.string) <= findings.sought:
                findings.witnesses.setdefault(witness.string, witness)
        findings.replays.crowded = min(findings.replays.crowded, report.crowded)
        if report.doubted < findings.doubted:
            findings.doubted = report.doubted
            findings.notes += report.doubts
        progress.note(report.remark)
        if not report.audit.engine:
            return True
        if progress.on_stock is None:
            progress.on_stock = int(findings.checked)
        if not report.strayed:
            progress.audit.include(report.audit)
            return True
        # All that engines have checked is taken back, to run again without them.
        progress.checked = min(progress.checked, progress.on_stock)
        findings.checked = findings.swept = min(findings.checked, progress.on_stock)
        progress.on_stock, progress.audit, progress.done, progress.band = None, Audit(), 0, None
        progress.note(STRAYED)
        return False
