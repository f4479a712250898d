"""Steps a node on a large alphabet in pieces, since the one-hot rows of a batch are dense."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.memory.stepping import Stepper


def _pieces(stepper: Stepper, boxes: Batch, *lists: list[Any]) -> Iterator[tuple[Any, ...]]:
    size = stepper.rows if len(stepper.tokens) > stepper.rows else len(boxes)
    for at in range(0, len(boxes), size):
        tick()
        rows = np.arange(at, min(at + size, len(boxes)))
        yield boxes.rows(rows), *(values[at : at + size] for values in lists)


def step_in_pieces(stepper: Stepper, boxes: Batch, *lists: list[Any]) -> Batch:
    """`lists` are as `Stepper.inputs` takes them. The results need not show their tokens."""
    token = stepper.equations.step.spans[stepper.equations.graph.token]
    results = []
    for piece in _pieces(stepper, boxes, *lists):
        result = stepper.step(stepper.inputs(*piece))
        if len(result) == len(boxes):
            return result
        kept = (result.columns < token.start) | (result.columns >= token.stop)
        results.append(Batch(result.base, result.columns[kept], result.part.only(kept)))
    base = results[0].base
    moved = np.any([(r.base.lo != base.lo) | (r.base.hi != base.hi) for r in results], 0)
    columns = np.unique(np.concatenate([np.flatnonzero(moved), *(r.columns for r in results)]))
    ends = zip(*(result.dense(columns) for result in results), strict=True)
    return Batch(base, columns, Box(*map(np.vstack, ends)))


def follows_in_pieces(stepper: Stepper, boxes: Batch, *lists: list[Any]) -> Array:
    return np.concatenate([stepper.follows(*piece) for piece in _pieces(stepper, boxes, *lists)])
