"""A stack, each of whose cells lies in the box of its kind, up to its drift.

If some kinds of cell `count`, the claim also says: while the machine is alive, its one register is
the *tally*, the number of such cells that lie on top of the stack with no other between them. That
holds of the empty stack, and `tally_updates` gives the only updates that keep it. So the top cell
counts exactly if the register is positive, and a pop need not list the other combinations. An
edge from a dead view, or to dead views alone, gets no such allowance and may update as it likes.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import CellKind
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.memory.drift import Leak, distance
from hardwire.verify.checker.memory.stepping import Stepper
from hardwire.verify.checker.views import Case, Updates


class Stack(Stepper):
    def filled(self, boxes: Batch, cases: Sequence[Case], tops: Sequence[int]) -> Batch:
        kinds, copies = self._kinds(tops)
        return boxes + Batch.of(self.drifted(kinds).at(copies))

    def actions(self, results: Batch) -> list[Box]:
        """The share of a push, that of a pop, and the value to be pushed."""
        assert self.equations.stack
        return [results.dense(self.equations.step.spans[x]) for x in self.equations.stack.args]

    def stores(self, results: Batch, pushes: Sequence[int]) -> Array:
        kinds, copies = self._kinds(pushes)
        fits = self.actions(results)[2].within(kinds.at(copies)).all(1)
        return np.asarray(fits | np.equal(pushes, 0))

    def leaks(self, results: Batch, updates: Sequence[Updates], pushes: Sequence[int]) -> set[Leak]:
        found, (push, pop, _) = set(), self.actions(results)
        for row in np.unique(np.column_stack([np.sign(pushes), *push, *pop]), axis=0).tolist():
            pushed, *ends = map(Fraction, row)
            found.add(
                Leak(Fraction(0), distance(ends[:2], pushed) + distance(ends[2:], 1 - pushed))
            )
        return found

    def _kinds(self, numbers: Sequence[int]) -> tuple[Box, Array]:
        """The boxes of the different kinds, and which of them each number is."""
        used, copies = np.unique(numbers, return_inverse=True)
        kinds = [self.invariant.kinds[number] for number in used.tolist()]
        return Box(np.array([k.lo for k in kinds]), np.array([k.hi for k in kinds])), copies


def tally_updates(top: CellKind | None, pushed_counts: bool | None) -> Updates | None:
    """`top` is None on the empty stack, and `pushed_counts` for a pop. None if no update serves."""
    if pushed_counts is not None:
        return ((1, 1),) if pushed_counts else ((0, 0),)
    if top is None:
        return ((0, 0),)
    return ((1, -1),) if top.counts else None  # any tally may lie under a cell that does not count


def may_be_on_top(kind: CellKind, registers: tuple[int, ...]) -> bool:
    return kind.counts == (registers[0] > 0)
