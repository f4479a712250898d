"""The network's side of a proof: the box that a node stands for, and where a symbol takes it.

A `Stepper` is for a network with no memory beyond its boxes. Each kind of memory is a subclass
that overrides the methods of the last group.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import chain
from operator import add

import msgspec
import numpy as np

from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import UNBOUNDED, Invariant, Node
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.equations import Equations
from hardwire.verify.checker.memory.drift import Leak
from hardwire.verify.checker.symmetry import first_alike
from hardwire.verify.checker.views import Case, Updates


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
        self.tokens = equations.tokens
        links = invariant.links
        self.linked = equations.cells[[link.cell for link in links]]  # their places in the state
        self.registers = [counters.index(link.counter) for link in links]
        self.lines = np.array([(link.slope, link.offset) for link in links]).reshape(-1, 2).T
        # Few nodes keep the hull of a batch tight, which matters only where there are many units.
        symbols, units = len(equations.network.alphabet), equations.network.hidden
        self.rows = min(4096 if units <= 256 else 256, 48 * symbols if units > 48 else 4096)
        self.rows = self.rows if symbols <= 1024 else 256  # their one-hot tokens are dense

    def initial(self) -> Batch:
        point = self.equations.initial
        start = Batch.repeated(self.kernel.rounded(Box(point, point)), 1)
        return self._fed(start, self.equations.graph.before)

    def _fed(self, boxes: Batch, tokens: Sequence[int]) -> Batch:
        for token in tokens:
            boxes = self.state(self.step(boxes + self.one_hot([token] * len(boxes))))
        return boxes

    def boxes(self, nodes: Sequence[Node]) -> Batch:
        ids = np.fromiter(map(id, nodes), np.uint64)
        _, firsts, copies = np.unique(ids, return_index=True, return_inverse=True)
        nodes = [nodes[first] for first in firsts.tolist()]
        ats = [node.at for node in nodes]
        at = np.fromiter(chain.from_iterable(ats), np.int64)
        given = np.bincount(at, minlength=len(self.rest.lo)) > 0
        columns, places = np.flatnonzero(given), np.cumsum(given)[at] - 1
        places += np.repeat(np.arange(len(nodes)) * len(columns), list(map(len, ats)))
        ends = [node.lo for node in nodes], [node.hi for node in nodes]
        values = _box(*(np.fromiter(chain.from_iterable(x), np.float64, len(at)) for x in ends))
        part = Box(*(np.tile(end[columns], (len(nodes), 1)) for end in self.rest))
        part.lo.put(places, values.lo)
        part.hi.put(places, values.hi)
        return Batch(self.rest, columns, part.at(copies))

    def hull(self, nodes: Sequence[Node]) -> Node:
        """The first of them, with a box that holds all theirs."""
        boxes = [
            self.boxes(nodes[n : n + self.rows]).hull() for n in range(0, len(nodes), self.rows)
        ]
        lo, hi = np.min([x.base.lo for x in boxes], 0), np.max([x.base.hi for x in boxes], 0)
        return msgspec.structs.replace(nodes[0], at=[*range(len(lo))], lo=[*lo], hi=[*hi])

    def signature(self, node: Node) -> bytes:
        """Equal only for boxes that differ by exchanging coordinates that act alike."""
        classes = map(self._classes.__getitem__, node.at)
        return msgspec.msgpack.encode(sorted(zip(classes, node.lo, node.hi, strict=True)))

    @cached_property
    def _classes(self) -> list[int]:
        own = np.full(len(self.rest.lo), -1)
        own[self.linked] = self.linked
        ends = (end.tolist() for end in self.rest)
        alike = self.equations.alike(self.kernel.arithmetic)
        return first_alike(zip(alike, own.tolist(), *ends, strict=True))

    def inputs(
        self, boxes: Batch, cases: Sequence[Case], tops: Sequence[int], tokens: Sequence[int]
    ) -> Batch:
        return self.filled(boxes, cases, tops) + self.one_hot(tokens)

    def one_hot(self, tokens: Sequence[int]) -> Batch:
        columns, places = np.unique(tokens, return_inverse=True)
        ones, zero = np.eye(len(columns))[places], np.zeros(self.equations.graph.token.size)
        return Batch(Box(zero, zero), columns, Box(ones, ones))

    def step(self, inputs: Batch) -> Batch:
        return self.equations.step.run(self.kernel, inputs)

    def state(self, results: Batch) -> Batch:
        spans = self.equations.step.spans
        return reduce(add, (results.window(spans[node]) for node in self.equations.nexts))

    def extent(self, cases: Sequence[Case]) -> tuple[Array, Array]:
        """Each register's near end, and the furthest that the longest string could take it."""
        near, away = np.array(cases, np.float64).transpose(1, 0, 2)
        furthest = (self.invariant.max_length or 0) * self.invariant.stride
        bound = np.nextafter(furthest, np.inf) if furthest > 2**53 else furthest
        return near, np.where(away == 0, near, away * np.maximum(bound, np.abs(near)))

    def drifted(self, box: Box) -> Box:
        one, tolerance = np.ones(1), np.full(1, self.invariant.tolerance)
        with np.errstate(all="ignore"):
            return self.kernel.accumulate(Box(one, one), box, Box(-tolerance, tolerance))

    # What a kind of memory may change:

    def check_form(self) -> None:
        """Raises `Rejected` unless the invariant and the graph are as its argument needs."""

    def at_zero(self) -> Array:
        """What the linked cells hold when every register is 0."""
        return np.asarray(self.lines[1])

    def filled(self, boxes: Batch, cases: Sequence[Case], tops: Sequence[int]) -> Batch:
        """The boxes, with what a step reads of the memory."""
        return boxes

    def is_right(self, boxes: Batch, cases: Sequence[Case], expected: Array) -> Array:
        """Whether each box gives all its `expected`, as `are_right` takes them."""
        equations = self.equations
        boxes = self._fed(boxes, equations.graph.after)
        logits = equations.readout.run(self.kernel, boxes).dense(equations.logits)
        return are_right(equations.network, logits, expected)

    def follows(
        self, boxes: Batch, cases: Sequence[Case], tokens: Sequence[int], updates: Sequence[Updates]
    ) -> Array:
        """Whether each step's results hold throughout its case."""
        return np.ones(len(boxes), bool)

    def stores(self, results: Batch, pushes: Sequence[int]) -> Array:
        """Whether each step pushes a value of the kind that it says."""
        return np.ones(len(results), bool)

    def leaks(self, results: Batch, updates: Sequence[Updates], pushes: Sequence[int]) -> set[Leak]:
        """How far these steps' gates are from their ideal values, before the memory is rounded."""
        return set()
