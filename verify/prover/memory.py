"""Reads what a step did to the network's memory: its counting cells, hinges or stack."""

from collections.abc import Callable

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.memory.counters import Counters
from hardwire.verify.checker.memory.stack import Stack, tally_updates
from hardwire.verify.checker.memory.stepping import Stepper
from hardwire.verify.checker.views import NO_REGISTERS, Case, Updates
from hardwire.verify.prover.plan import Plan, Stuck
from hardwire.verify.prover.successors import Successors
from hardwire.verify.prover.widening import with_slack

Value = tuple[tuple[float, ...], ...]  # the two ends of a box that is pushed
Run = Callable[[list[Case]], Batch]  # steps each edge, with its registers in that case


class Memory:
    def __init__(self, stepper: Stepper, successors: Successors, plan: Plan) -> None:
        self.stepper, self.successors, self.plan = stepper, successors, plan
        self.invariant = stepper.invariant

    def updates(self, run: Run, edges: list[tuple[int, str]]) -> list[Updates]:
        """What each step, from a view on a symbol, does to the registers."""
        if self.plan.marker is not None:
            return self._tallies(run([NO_REGISTERS] * len(edges)), edges)
        table = np.array([self.successors.effects(*edge) for edge in edges])
        if self.plan.links:
            whole = [self.successors.views.whole(self.invariant.views[view]) for view, _ in edges]
            if isinstance(self.stepper, Counters):
                keep, add = self._cells(self.stepper.gates(run(whole)))
            else:
                keep, add = self._hinges(run, whole)
            # The first unit that mirrors each register speaks for it.
            for n, register in reversed(list(enumerate(self.stepper.registers))):
                table[:, register] = np.column_stack([keep[:, n], add[:, n].clip(-(2**31), 2**31)])
        return [tuple(map(tuple, row)) for row in table.tolist()]

    def _cells(self, gates: list[Box]) -> tuple[Array, Array]:
        """What each linked cell of an LSTM is nearest to doing."""
        forget, addition = ((box.lo + box.hi) / 2 for box in gates)
        slope, offset = self.stepper.lines
        keep = np.rint(forget)
        return keep, np.rint((addition - (1 - keep) * offset) / slope)

    def _hinges(self, run: Run, whole: list[Case]) -> tuple[Array, Array]:
        """Far up its slope, a hinge shows its step, or falls if the register is reset."""
        slope, offset = self.stepper.lines
        probe = np.zeros(len(whole[0].near), np.int64)
        for register, rise in reversed(list(zip(self.stepper.registers, slope, strict=True))):
            probe[register] = np.sign(rise) * (self.invariant.clip + 2 * self.invariant.stride)
        results = run([Case(tuple(probe.tolist()), (0,) * len(probe))] * len(whole))
        box = results.dense(self.stepper.equations.next[self.stepper.linked])
        after = np.rint(((box.lo + box.hi) / 2 - offset) / slope)
        moved = after - probe[self.stepper.registers]
        keep = np.abs(moved) <= self.invariant.stride
        return keep * 1.0, np.where(keep, moved, 0)

    def _tallies(self, results: Batch, edges: list[tuple[int, str]]) -> list[Updates]:
        """The register is the number of counting cells on top of the stack."""
        pushed, updates = self.pushes(results), []
        for row, (view, symbol) in enumerate(edges):
            top = self.invariant.views[view].top
            counts = self.counts(pushed[row][0]) if row in pushed else None
            update = tally_updates(self.invariant.kinds[top] if top else None, counts)
            if not self.successors.survives(view, symbol):
                update = ((0, 0),)
            if update is None:
                raise Stuck("the network pops a cell that ends its count")
            updates.append(update)
        return updates

    def counts(self, lo: tuple[float, ...]) -> bool:
        return self.plan.marker is not None and lo[self.plan.marker] > 0.5

    def pushes(self, results: Batch) -> dict[int, Value]:
        """The pushed value, for each row that is nearer to a push than to a pop."""
        if not isinstance(self.stepper, Stack):
            return {}
        push, _, value = self.stepper.actions(results)
        rows = np.flatnonzero(push.lo + push.hi > 1)
        boxes, copies = value.at(rows).distinct()
        values = list(
            zip(*(map(tuple, x.clip(0, 1).tolist()) for x in with_slack(boxes)), strict=True)
        )
        return dict(zip(rows.tolist(), map(values.__getitem__, copies.tolist()), strict=True))
