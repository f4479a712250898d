"""Counters in gated cells. A linked cell holds slope * register + offset, up to its drift."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.memory.drift import Leak, distance
from hardwire.verify.checker.memory.stepping import Stepper
from hardwire.verify.checker.views import Case, Updates


class Counters(Stepper):
    def filled(self, boxes: Batch, cases: Sequence[Case], tops: Sequence[int]) -> Batch:
        near, far = (end[:, self.registers] for end in self.extent(cases))
        slope, offset = self.lines
        register = Box(np.minimum(near, far), np.maximum(near, far))
        with np.errstate(all="ignore"):
            cells = self.kernel.accumulate(Box(slope, slope), register, Box(offset, offset))
        return boxes.replacing(self.linked, self.drifted(cells))

    def gates(self, results: Batch) -> list[Box]:
        """What each linked cell is multiplied by, and what is then added: (rows, links) each."""
        gated, step = self.equations.gated, self.equations.step
        cells = [link.cell for link in self.invariant.links]
        return [results.dense(step.columns(x.args[n] for x in gated)[cells]) for n in (0, 2)]

    def leaks(self, results: Batch, updates: Sequence[Updates], pushes: Sequence[int]) -> set[Leak]:
        found, (forget, addition) = set(), self.gates(results)
        for n, link in enumerate(self.invariant.links):
            ideal = np.array([row[self.registers[n]] for row in updates])
            gates = np.column_stack([ideal, *(end[:, n] for end in (*forget, *addition))])
            for row in np.unique(gates, axis=0).tolist():
                keep, add, *ends = map(Fraction, row)
                step = Fraction(link.slope) * add + (1 - keep) * Fraction(link.offset)
                found.add(Leak(distance(ends[2:], step), distance(ends[:2], keep)))
        return found
