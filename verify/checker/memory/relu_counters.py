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
from itertools import product

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.equations import Program
from hardwire.verify.checker.stepping import Stepper
from hardwire.verify.checker.views import Case, Updates


def steps_alike(
    stepper: Stepper,
    boxes: Batch,
    cases: Sequence[Case],
    tokens: Sequence[int],
    updates: Sequence[Updates],
) -> Array:
    """Whether throughout each case the hinges follow the updates, and no other unit varies."""
    keep, add = np.array(updates, np.float64).transpose(2, 0, 1)
    alike, first = np.ones(len(cases), bool), None
    for corner in _corners(stepper, cases):
        inputs = stepper.at(boxes, corner) + stepper.one_hot(tokens)
        sums, exact = _first_sums(stepper, stepper.equations.step, inputs)
        state = np.maximum(sums, 0)
        first = state if first is None else first
        wanted = first.copy()
        wanted[:, stepper.linked] = stepper.hinges(keep * corner + add)
        alike &= exact & (state == wanted).all(1)
    return alike & _is_whole(stepper, boxes)


def answers_alike(stepper: Stepper, boxes: Batch, cases: Sequence[Case], expected: Array) -> Array:
    """Whether each box gives its `expected` scores throughout its case."""
    equations = stepper.equations
    affine = len(equations.readout.stages) == 1 and equations.network.head != "lm"
    right, first = np.ones(len(cases), bool), None
    for corner in _corners(stepper, cases):
        filled = stepper.at(boxes, corner)
        sums, exact = _first_sums(stepper, equations.readout, filled)
        values = np.maximum(sums, 0) if len(equations.readout.stages) > 1 else sums
        first = values if first is None or affine else first
        right &= exact & (values == first).all(1) & stepper.is_right(filled, expected)
    return right & _is_whole(stepper, boxes)


def _corners(stepper: Stepper, cases: Sequence[Case]) -> Iterator[Array]:
    """The registers (rows, counters) at each corner of the cases, the near one first."""
    near, far = stepper.extent(cases)
    varying = [n for n in sorted(set(stepper.registers)) if (near[:, n] != far[:, n]).any()]
    for ends in product((near, far), repeat=len(varying)):
        corner = near.copy()
        for n, end in zip(varying, ends, strict=True):
            corner[:, n] = end[:, n]
        yield corner


def _first_sums(stepper: Stepper, program: Program, inputs: Batch) -> tuple[Array, Array]:
    """The sums, and the rows in which all are exact. A relu's 0 would hide a rounded one."""
    stage = program.stages[0]
    assert stage.sums
    inputs += Batch.repeated(Box(np.ones(2), np.ones(2)), len(inputs))
    with np.errstate(all="ignore"):
        lo, hi = stepper.kernel.affine(stage.sums, np.arange(stage.units), inputs)
    return lo, (lo == hi).all(1)


def _is_whole(stepper: Stepper, boxes: Batch) -> Array:
    """Whether all units but the hinges are single integers, as the argument for exactness needs."""
    others = boxes.dense(np.setdiff1d(range(len(boxes.base.lo)), stepper.linked))
    return np.asarray((np.floor(others.lo) == others.hi).all(1) & (others.lo == others.hi).all(1))
