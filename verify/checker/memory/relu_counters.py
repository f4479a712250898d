"""Counters in ReLU units. A linked unit is a *hinge*: it holds relu(slope * register + offset).

Every knee lies strictly inside the clip, so over a case each hinge is affine in its register, and
so is every sum of the layer and of the readout's first stage. The registers of a case fill a box,
out to where the longest string could take them, and the box's corners settle the whole of it:

- A sum is exact if its inputs are integers and its terms of either sign total little enough. Those
  totals are convex, so a sum that is exact at the corners is exact between them.
- An affine sum whose relu is one value at every corner has that value throughout. One whose relu
  agrees at the corners with a hinge, positive at all of them or at none, agrees throughout.
- An affine logit that has the right sign at every corner has it throughout.

The checker's other obligations are about the near corner. These carry them to the rest.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, in_order
from hardwire.verify.checker.certificate import require
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.stages import Program
from hardwire.verify.checker.memory.stepping import Stepper
from hardwire.verify.checker.views import Case, Updates

_MOST_COUNTERS = 10  # a case has a corner for each choice of their ends


class ReluCounters(Stepper):
    def check_form(self) -> None:
        equations, invariant = self.equations, self.invariant
        plain = (
            _ops(equations.nexts, equations.inputs) == ["sum", "relu"] and len(equations.state) == 1
        )
        require(
            plain and not equations.graph.after,
            "hinges need one layer, with no embedding and no end token",
        )
        # With one argument to each, these form a chain, and only its first sum sees the state.
        readout = in_order([equations.graph.logits], equations.values)
        chain = all(sum(x.op != "constant" for x in node.args) <= 1 for node in readout)
        plain = _ops(readout, equations.values) in (["sum"], ["sum", "relu", "sum"])
        require(plain and chain, "hinges need a readout of one or two layers")
        require(not invariant.tolerance, "a hinge cannot drift")
        require(len(set(self.registers)) <= _MOST_COUNTERS, "too many counters")
        for link in invariant.links:
            slope, reach = abs(link.slope), (invariant.max_length or 0) * invariant.stride
            require(slope % 1 == link.offset % 1 == 0, "a hinge is not in whole numbers")
            require(abs(link.offset) < invariant.clip * slope, "a hinge bends outside the clip")
            require(slope * max(reach, 2**17) <= 2**52, "a hinge may outgrow the integers")

    def at_zero(self) -> Array:
        return super().at_zero().clip(0)

    def filled(self, boxes: Batch, cases: Sequence[Case], tops: Sequence[int]) -> Batch:
        return self._at(boxes, self.extent(cases)[0])

    def follows(
        self, boxes: Batch, cases: Sequence[Case], tokens: Sequence[int], updates: Sequence[Updates]
    ) -> Array:
        """Whether throughout each case the hinges follow the updates, and no other unit varies."""
        keep, add = np.array(updates, np.float64).transpose(2, 0, 1)
        alike, first = np.ones(len(cases), bool), None
        for corner in self._corners(cases):
            sums, exact = self._sums(self._step, self._at(boxes, corner) + self.one_hot(tokens))
            state = np.maximum(sums, 0)
            first = state if first is None else first
            wanted = first.copy()
            wanted[:, self.linked] = self._hinges(keep * corner + add)
            alike &= exact & (state == wanted).all(1)
        return alike & self._is_whole(boxes)

    def is_right(self, boxes: Batch, cases: Sequence[Case], expected: Array) -> Array:
        equations = self.equations
        alone = self._readout[1] is equations.graph.logits
        affine = alone and equations.network.decision.rival != "softmax"
        right, first = np.ones(len(cases), bool), None
        for corner in self._corners(cases):
            filled = self._at(boxes, corner)
            sums, exact = self._sums(self._readout, filled)
            values = sums if alone else np.maximum(sums, 0)
            first = values if first is None or affine else first
            right &= exact & (values == first).all(1) & super().is_right(filled, cases, expected)
        return right & self._is_whole(boxes)

    def _hinges(self, registers: Array) -> Array:
        """(rows, counters) -> (rows, links)."""
        slope, offset = self.lines
        return np.asarray(np.maximum(slope * registers[:, self.registers] + offset, 0))

    def _at(self, boxes: Batch, registers: Array) -> Batch:
        return boxes.replacing(self.linked, Box(*[self._hinges(registers)] * 2))

    def _corners(self, cases: Sequence[Case]) -> Iterator[Array]:
        """The registers (rows, counters) at each corner of the cases, the near one first."""
        near, far = self.extent(cases)
        varying = [n for n in sorted(set(self.registers)) if (near[:, n] != far[:, n]).any()]
        for ends in product((near, far), repeat=len(varying)):
            corner = near.copy()
            for n, end in zip(varying, ends, strict=True):
                corner[:, n] = end[:, n]
            yield corner

    @cached_property
    def _step(self) -> tuple[Program, Node]:
        return _first_sum(self.equations.nexts, self.equations.inputs)

    @cached_property
    def _readout(self) -> tuple[Program, Node]:
        return _first_sum([self.equations.graph.logits], self.equations.values)

    def _sums(self, first: tuple[Program, Node], inputs: Batch) -> tuple[Array, Array]:
        """The sums, and the rows in which all are exact. A relu's 0 would hide a rounded one."""
        program, node = first
        lo, hi = program.run(self.kernel, inputs).dense(program.spans[node])
        return lo, (lo == hi).all(1)

    def _is_whole(self, boxes: Batch) -> Array:
        """Whether all units but the hinges are single integers, as exactness needs."""
        others = boxes.dense(np.setdiff1d(range(len(boxes.base.lo)), self.linked))
        return np.asarray(((np.floor(others.lo) == others.hi) & (others.lo == others.hi)).all(1))


def _ops(outputs: Sequence[Node], inputs: Sequence[Node]) -> list[str]:
    return [node.op for node in in_order(outputs, inputs) if node.op != "constant"]


def _first_sum(outputs: Sequence[Node], inputs: Sequence[Node]) -> tuple[Program, Node]:
    node = next(node for node in in_order(outputs, inputs) if node.op == "sum")
    return Program(inputs, [node]), node
