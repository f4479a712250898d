"""Evaluates part of a graph on a batch of boxes, doing work only where the boxes differ.

A program works on one long vector. It begins with the inputs and the constants, and each *stage*
appends its results. A stage is some sums of one size, and the elementwise operations that follow.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from operator import add

import numpy as np
from scipy.sparse import coo_array

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import ELEMENTWISE, Node, NoRule, evaluate, in_order, rule_for, total
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.groups import Groups
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow, Sums

_FEW_UNITS = 48
_LONG = 8  # stages between two clearings of what no later stage reads
_SUMS = ("sum", "lookup")  # a bound on a sum of one term holds for a copy of that term too
_MIXING = ("gather", "pool", "normalize", "standardize")
_ALONE = ("slice", "select", *_MIXING)


class Program:
    """Raises `NoRule` unless intervals can bound every operation from `inputs` to `outputs`."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.spans: dict[Node, range] = {}  # where each value that is kept lies in the vector
        self.width = 0
        self._stages: list[_Stage | _Selection | _Mixing] = []
        nodes = in_order(outputs, inputs)
        constants = [node for node in nodes if node.op == "constant"]
        self._constants = np.concatenate([[], *(node.data["values"] for node in constants)])
        self._allocate([*inputs, *constants])
        groups = _grouped([node for node in nodes if node.op != "constant"])
        kept = {*outputs, *(x for group in groups for x in _arguments(group))}
        reads: list[tuple[Node, int]] = []
        for group in groups:
            first, results = group[0], [node for node in group if node in kept]
            if first.op == "slice":
                self.spans[first] = self.spans[first.args[0]][first.data["start"] :][: first.size]
            elif first.op == "select":
                self._stages.append(_Selection(first, self.spans))
            elif first.op in _MIXING:
                self._stages.append(_Mixing(first, self.spans[first.args[0]]))
            else:
                self._stages.append(_Stage(group, results, self.spans, self.width))
            self._allocate(node for node in results if node.op != "slice")
            reads += [(x, len(self._stages)) for x in _arguments(group)]
        # For each place in the vector, how many stages have run when it is last needed.
        self._needed = np.zeros(self.width, np.int64)
        for node, stages in [*reads, *((x, len(self._stages) + 1) for x in (*inputs, *outputs))]:
            self._needed[self.spans[node].start : self.spans[node].stop] = stages

    def _allocate(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.spans[node] = range(self.width, self.width + node.size)
            self.width += node.size

    def columns(self, nodes: Iterable[Node]) -> Array:
        return np.concatenate([self.spans[node] for node in nodes])

    def run(self, kernel: Intervals, x: Batch) -> Batch:
        x += Batch.repeated(Box(self._constants, self._constants), len(x))
        with np.errstate(all="ignore"):
            for done, stage in enumerate(self._stages, 1):
                if done % _LONG == 0:
                    tick()
                    x = _forgetting(x, self._needed[x.columns] < done)
                x += stage.run(kernel, x)
        return x


def is_steady(node: Node) -> bool:
    """Whether it is a sum with weights on constants alone, as the gates of hand-set cells are."""
    return node.op == "sum" and all(
        x.op == "constant" or not len(weight.entries(x.size)[0])
        for weight, x in zip(node.data["weights"], node.args, strict=True)
    )


def _forgetting(x: Batch, unread: Array) -> Batch:
    """Without some of its `columns`, which may then hold anything."""
    lo, hi = x.base.lo.copy(), x.base.hi.copy()
    lo[x.columns[unread]], hi[x.columns[unread]] = -np.inf, np.inf
    return Batch(Box(lo, hi), x.columns[~unread], x.part.only(~unread))


def _grouped(nodes: Sequence[Node]) -> list[list[Node]]:
    """The stages, in order. An elementwise operation joins that of its latest argument."""
    depths: dict[Node, int] = defaultdict(int)
    groups: dict[tuple[int, int], list[Node]] = defaultdict(list)
    for node in nodes:
        if node.op not in (*_SUMS, *_ALONE):
            rule_for(Intervals, node.op)
        depths[node] = max(depths[x] for x in node.args) + (node.op not in ELEMENTWISE)
        alone = node.op in _ALONE  # and ahead of the others of its depth
        groups[depths[node], -1 - node.number if alone else node.size].append(node)
    return [groups[key] for key in sorted(groups)]


def _arguments(group: Sequence[Node]) -> list[Node]:
    """The values that these take from earlier stages."""
    return list(dict.fromkeys(x for node in group for x in node.args if x not in group))


def _sums(nodes: Sequence[Node], spans: Mapping[Node, range], width: int) -> Sums:
    """One matrix, with the rows of each of these in turn."""
    rows, columns, weights = [], [], []
    for n, node in enumerate(nodes):
        for weight, x in zip(node.data["weights"], node.args, strict=True):
            row, column, values = weight.entries(x.size)
            rows.append(row + n * node.size)
            columns.append(column + spans[x].start)
            weights.append(values.astype(np.float64))
    entries = np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))
    matrix = coo_array(entries, shape=(len(nodes) * nodes[0].size, width)).tocsr()
    if matrix.nnz < len(entries[0]):  # two terms have become one, which is rounded less
        raise NoRule("there is no rule for a sum that takes one value twice")
    return Sums(matrix, [spans[x].start for x in _arguments(nodes)])


class _Stage:
    def __init__(
        self, nodes: Sequence[Node], results: list[Node], spans: Mapping[Node, range], width: int
    ) -> None:
        self.units, self.results = nodes[0].size, results
        summed = [node for node in nodes if node.op in _SUMS]
        steady = list(filter(is_steady, summed))
        # Each set of sums, and for how many of a batch's boxes they are to be worked out.
        self.sums = [
            (some, _sums(some, spans, width), slice(rows))
            for some, rows in ((steady, 1), ([x for x in summed if x not in steady], None))
            if some
        ]
        elementwise = [node for node in nodes if node.op not in _SUMS]
        self.carried = {x: spans[x] for x in _arguments(elementwise) if x not in summed}
        self._last: dict[str, tuple[Box, list[Box]]] = {}

    def run(self, kernel: Intervals, x: Batch) -> Batch:
        """Results that are single points for the hull of the batch need no work for each box."""
        units, coarse = np.arange(self.units), None
        if self.units > _FEW_UNITS and len(x) > 1:
            try:
                coarse = self._coarse(kernel, x.hull())
                units = np.flatnonzero(np.any([box.lo != box.hi for box in coarse], 0))
            except MayOverflow:
                pass
        fine = self._results(kernel, x, units)
        bases = coarse or [box.at(0) for box in fine]
        return reduce(
            add, (Batch(base, units, part) for base, part in zip(bases, fine, strict=True))
        )

    def _coarse(self, kernel: Intervals, hull: Batch) -> list[Box]:
        """All results for one box. A unit whose inputs are as in the last box keeps its results."""
        if last := self._last.get(kernel.arithmetic.name):
            moved = (hull.base.lo != last[0].lo) | (hull.base.hi != last[0].hi)
            stale = [moved[span.start : span.stop] for span in self.carried.values()]
            for _, sums, _ in self.sums:
                stale += list((sums.parts[2] @ moved).reshape(-1, self.units))
            units = np.flatnonzero(np.any(stale, 0))
            results = [Box(box.lo.copy(), box.hi.copy()) for box in last[1]]
            for box, fresh in zip(results, self._results(kernel, hull, units), strict=True):
                box.lo[units], box.hi[units] = fresh.at(0)
        else:
            results = [box.at(0) for box in self._results(kernel, hull, np.arange(self.units))]
        self._last[kernel.arithmetic.name] = hull.base, results
        return results

    def _results(self, kernel: Intervals, x: Batch, units: Array) -> list[Box]:
        known = {node: x.dense(span.start + units) for node, span in self.carried.items()}
        for nodes, sums, boxes in self.sums:
            rows = (np.arange(len(nodes))[:, None] * self.units + units).ravel()
            ends = (np.hsplit(end, len(nodes)) for end in kernel.affine(sums, rows, x.rows(boxes)))
            known |= zip(nodes, map(Box, *ends), strict=True)
        results, shape = evaluate(kernel, self.results, known), (len(x), len(units))
        return [Box(*(np.broadcast_to(end, shape) for end in box)) for box in results]


class _Selection:
    """Each token has a program of its own, for the rows that read it."""

    def __init__(self, node: Node, spans: Mapping[Node, range]) -> None:
        self.size, self.x, self.weights = node.size, node.args[1], node.data["weights"]
        self.token, self.span = (spans[x] for x in node.args)
        self._program = cache(self._program_for)

    def _program_for(self, token: int) -> Program:
        weight = self.weights.rows(token * self.size, (token + 1) * self.size)
        return Program([self.x], [total((weight, self.x))])

    def run(self, kernel: Intervals, x: Batch) -> Batch:
        one_hot, x = x.dense(self.token), x.window(self.span)
        tokens = one_hot.lo.argmax(1)
        if any((end != np.equal.outer(tokens, range(len(self.token)))).any() for end in one_hot):
            raise NoRule("there is no rule for `select` unless the token is known")
        lo, hi = np.empty((2, len(x), self.size))
        for token in np.unique(tokens).tolist():
            tick()
            rows, program = np.flatnonzero(tokens == token), self._program(token)
            results = program.run(kernel, x.rows(rows))
            lo[rows], hi[rows] = results.dense(range(program.width)[-self.size :])
        return _batch(Box(lo, hi))


class _Mixing:
    def __init__(self, node: Node, span: range) -> None:
        self.node, self.span = node, span

    def run(self, kernel: Intervals, x: Batch) -> Batch:
        rule = rule_for(Groups(kernel), self.node.op)
        return _batch(rule(x.window(self.span).dense(range(len(self.span))), **self.node.data))


def _batch(boxes: Box) -> Batch:
    differs = ((boxes.lo != boxes.lo[0]) | (boxes.hi != boxes.hi[0])).any(0)
    return Batch(boxes.at(0), np.flatnonzero(differs), boxes.only(differs))
