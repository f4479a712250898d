"""The network's side of a proof: the box that a node stands for, and where a symbol takes it."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain
from operator import add

import numpy as np

from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import UNBOUNDED, Invariant, Node
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.equations import Equations
from hardwire.verify.checker.views import Case


def _box(lo: object, hi: object) -> Box:
    low, high = np.array(lo, np.float64), np.array(hi, np.float64)
    return Box(np.where(low <= -UNBOUNDED, -np.inf, low), np.where(high >= UNBOUNDED, np.inf, high))


class Stepper:
    def __init__(
        self,
        equations: Equations,
        arithmetic: Arithmetic,
        invariant: Invariant,
        counters: Sequence[str],
    ) -> None:
        self.equations, self.invariant, self.kernel = equations, invariant, Intervals(arithmetic)
        self.rest = _box(*invariant.rest)
        self.tokens = dict(zip(equations.network.alphabet, equations.network.tokens, strict=True))
        links = invariant.links
        self.cells = np.array([link.cell for link in links], np.int64)
        self.linked = self.cells + equations.first_cell  # their coordinates in the state
        self.registers = [counters.index(link.counter) for link in links]
        self.lines = np.array([(link.slope, link.offset) for link in links]).reshape(-1, 2).T
        self.hinged = (
            bool(links) and equations.network.architecture == "relu"
        )  # see relu_counters.py
        # Few nodes keep the hull of a batch tight, which matters only where there are many units.
        symbols = len(equations.network.alphabet)
        self.rows = min(4096, 48 * symbols if equations.network.hidden > 48 else 4096)

    def initial(self) -> Batch:
        point = self.equations.initial
        start = Batch.repeated(self.kernel.rounded(Box(point, point)), 1)
        return self._fed(start, self.equations.network.wiring.before)

    def _fed(self, boxes: Batch, tokens: Sequence[int]) -> Batch:
        for token in tokens:
            boxes = self.state(self.step(boxes + self.one_hot([token] * len(boxes))))
        return boxes

    def boxes(self, nodes: Sequence[Node]) -> Batch:
        at = np.fromiter(chain.from_iterable(node.at for node in nodes), np.int64)
        columns, places = np.unique(at, return_inverse=True)
        rows = np.repeat(np.arange(len(nodes)), [len(node.at) for node in nodes])
        given = _box([v for node in nodes for v in node.lo], [v for node in nodes for v in node.hi])
        part = Box(*(np.tile(end[columns], (len(nodes), 1)) for end in self.rest))
        part.lo[rows, places], part.hi[rows, places] = given
        return Batch(self.rest, columns, part)

    def is_right(self, boxes: Batch, expected: Array) -> Array:
        """Whether each box gives all its `expected`, as `are_right` takes them."""
        equations, network = self.equations, self.equations.network
        boxes = self._fed(boxes, network.wiring.after)
        logits = equations.readout.run(self.kernel, boxes).dense(equations.logits)
        return are_right(network, logits, expected)

    def inputs(
        self, boxes: Batch, cases: Sequence[Case], tops: Sequence[int], tokens: Sequence[int]
    ) -> Batch:
        """For each row: the state with its linked cells filled in, the top cell and the symbol."""
        if self.hinged:
            boxes = self.at(boxes, self.extent(cases)[0])
        elif self.invariant.links:
            boxes = boxes.replacing(self.linked, self._linked_cells(cases))
        if self.equations.network.stack_width:
            kinds = [self.invariant.kinds[top] for top in tops]
            top = _box([kind.lo for kind in kinds], [kind.hi for kind in kinds])
            boxes += Batch.of(self._drifted(top))
        return boxes + self.one_hot(tokens)

    def one_hot(self, tokens: Sequence[int]) -> Batch:
        columns, places = np.unique(tokens, return_inverse=True)
        ones, zero = np.eye(len(columns))[places], np.zeros(len(self.equations.step.inputs[2]))
        return Batch(Box(zero, zero), columns, Box(ones, ones))

    def step(self, inputs: Batch) -> Batch:
        return self.equations.step.run(self.kernel, inputs)

    def state(self, results: Batch) -> Batch:
        return reduce(add, map(results.window, self.equations.next))

    def gates(self, results: Batch) -> tuple[Box, Box]:
        """What each linked cell is multiplied by, and what is then added: (rows, links) each."""
        forgets, additions = self.equations.forgets, self.equations.additions
        return results.dense(np.ravel(forgets)[self.cells]), results.dense(
            np.ravel(additions)[self.cells]
        )

    def extent(self, cases: Sequence[Case]) -> tuple[Array, Array]:
        """Each register's near end, and the furthest that the longest string could take it."""
        near, away = np.array(cases, np.float64).transpose(1, 0, 2)
        furthest = (self.invariant.max_length or 0) * self.invariant.stride
        bound = np.nextafter(furthest, np.inf) if furthest > 2**53 else furthest
        return near, np.where(away == 0, near, away * np.maximum(bound, np.abs(near)))

    def hinges(self, registers: Array) -> Array:
        """(rows, counters) -> (rows, links)."""
        slope, offset = self.lines
        return np.asarray(np.maximum(slope * registers[:, self.registers] + offset, 0))

    def at(self, boxes: Batch, registers: Array) -> Batch:
        """The boxes with their hinges filled in."""
        return boxes.replacing(self.linked, Box(*[self.hinges(registers)] * 2))

    def _linked_cells(self, cases: Sequence[Case]) -> Box:
        near, far = (end[:, self.registers] for end in self.extent(cases))
        slope, offset = self.lines
        register = Box(np.minimum(near, far), np.maximum(near, far))
        with np.errstate(all="ignore"):
            return self._drifted(
                self.kernel.accumulate(Box(slope, slope), register, Box(offset, offset))
            )

    def _drifted(self, box: Box) -> Box:
        one, tolerance = np.ones(1), np.full(1, self.invariant.tolerance)
        with np.errstate(all="ignore"):
            return self.kernel.accumulate(Box(one, one), box, Box(-tolerance, tolerance))
