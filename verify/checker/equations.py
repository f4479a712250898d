"""A network's step and readout as straight-line programs, and their evaluation on boxes.

A program works on one long vector. It begins with the state, the stack's top cell, the one-hot
symbol and two 1s for the biases, and each stage appends its results.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.sparse import Matrix, Sparse, held
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow, Sums

# Takes an arithmetic, then one unit's sums and carried values, and gives that unit's results.
Rule = Callable[..., tuple[Any, ...]]
# A tensor, and the coordinates that it multiplies.
Term = tuple[Matrix, range]

_FEW_UNITS = 48


@dataclass(frozen=True)
class Stage:
    units: int
    sums: Sums | None  # its rows are the units' first sums, then their second, and so on
    carried: tuple[range, ...]
    rule: Rule
    _last: dict[str, tuple[Box, list[Box]]] = field(default_factory=dict, compare=False)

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
            stale = [moved[span.start : span.stop] for span in self.carried]
            stale += list((self.sums.parts[2] @ moved).reshape(-1, self.units)) if self.sums else []
            units = np.flatnonzero(np.any(stale, 0))
            results = [Box(box.lo.copy(), box.hi.copy()) for box in last[1]]
            for box, fresh in zip(results, self._results(kernel, hull, units), strict=True):
                box.lo[units], box.hi[units] = fresh.at(0)
        else:
            results = [box.at(0) for box in self._results(kernel, hull, np.arange(self.units))]
        self._last[kernel.arithmetic.name] = hull.base, results
        return results

    def _results(self, kernel: Intervals, x: Batch, units: Array) -> tuple[Box, ...]:
        values = []
        if self.sums:
            groups = self.sums.matrix.shape[0] // self.units
            rows = (np.arange(groups)[:, None] * self.units + units).ravel()
            lo, hi = kernel.affine(self.sums, rows, x)
            values = list(map(Box, np.hsplit(lo, groups), np.hsplit(hi, groups)))
        return self.rule(kernel, *values, *(x.dense(span.start + units) for span in self.carried))


class Program:
    def __init__(self, *widths: int) -> None:
        self.stages: list[Stage] = []
        self.width = 0
        self.inputs = [self._allocate(width) for width in widths]
        self.ones = self._allocate(1), self._allocate(1)

    def _allocate(self, width: int) -> range:
        self.width += width
        return range(self.width - width, self.width)

    def stage(
        self, units: int, terms: Sequence[Term], carried: Sequence[range], rule: Rule, results: int
    ) -> list[range]:
        sums = None
        if terms:
            rows, columns, weights = [], [], []
            for tensor, span in terms:
                row, column, values = Sparse.of(tensor).entries(len(span))
                rows.append(row)
                columns.append(column + span.start)
                weights.append(values.astype(np.float64))
            entries = np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))
            matrix = coo_array(entries, shape=(len(terms[0][0]), self.width)).tocsr()
            sums = Sums(matrix, [span.start for _, span in terms])
        self.stages.append(Stage(units, sums, tuple(carried), rule))
        return [self._allocate(units) for _ in range(results)]

    def linear(self, network: Network, name: str, x: range) -> list[Term]:
        return [
            (network.tensors[f"{name}.weight"], x),
            (network.tensors[f"{name}.bias"], self.ones[0]),
        ]

    def read_out(self, network: Network, x: range) -> range:
        """Adds the network's readout, of one layer or two, and gives the logits."""
        name = "readout"
        if "readout.0.bias" in network.tensors:
            inner = self.linear(network, "readout.0", x)
            (x,) = self.stage(len(inner[0][0]), inner, [], _relu, 1)
            name = "readout.2"
        terms = self.linear(network, name, x)
        return self.stage(len(terms[0][0]), terms, [], _same, 1)[0]

    def run(self, kernel: Intervals, x: Batch) -> Batch:
        x += Batch.repeated(Box(np.ones(2), np.ones(2)), len(x))
        with np.errstate(all="ignore"):
            for stage in self.stages:
                x += stage.run(kernel, x)
        return x


class Equations:
    """The state is every layer's hidden units, then for an LSTM every layer's cells."""

    def __init__(self, network: Network) -> None:
        self.network, units = network, len(network.units)
        names = ("h0", "c0") if network.architecture == "lstm" else ("h0",)
        initial = [network.tensors.get(name, np.zeros(units)).ravel() for name in names]
        self.initial = np.concatenate([part.astype(np.float64) for part in initial])
        # Links number an LSTM's cells, which follow its hidden units, or else the units themselves.
        self.first_cell = len(self.initial) - units

        self.step = Program(len(self.initial), network.stack_width, network.token_count)
        self.next: list[range] = []  # where the step leaves the next state
        self.cells: list[range] = []
        self.forgets: list[range] = []  # each cell's forget gate
        self.additions: list[range] = []  # each cell's input gate times its candidate
        state, top, below = self.step.inputs
        if (embedding := network.tensors.get("embedding.weight")) is not None:
            (below,) = self.step.stage(embedding.shape[1], [(embedding.T, below)], [], _same, 1)
        for k in range(network.layers):
            below = self._layer(k, below, state[k * network.hidden :], top)
            self.next.append(below)
        self.next += self.cells
        if network.stack_width:
            action = self.step.linear(network, "stack.action", below)
            self.push, self.pop = self.step.stage(1, action, [], _softmax, 2)
            value = self.step.linear(network, "stack.value", below)
            (self.value,) = self.step.stage(len(top), value, [], lambda k, v: (k.sigmoid(v),), 1)

        self.readout = Program(len(self.initial))
        self.logits = self.readout.read_out(network, state[units - network.hidden : units])

    def _layer(self, k: int, below: range, state: range, top: range) -> range:
        network, program, units = self.network, self.step, self.network.hidden
        hidden = state[:units]
        if top:
            read = [
                *program.linear(network, "stack.read", top),
                (Sparse.identity(units), hidden),
            ]
            (hidden,) = program.stage(units, read, [], _same, 1)
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        tensors = [held(network.tensors)[f"rnn.{name}_l{k}"] for name in names]
        terms = list(zip(tensors, (below, hidden, *program.ones), strict=True))
        if network.architecture == "lstm":
            cell = state[len(network.units) :][:units]
            hidden, *rest = program.stage(units, terms, [cell], _lstm, 4)
            for spans, span in zip((self.cells, self.forgets, self.additions), rest, strict=True):
                spans.append(span)
            return hidden
        if network.architecture == "gru":
            # The candidate is tanh(W x + b + r * (U h + b')): that product is one of its terms.
            inputs = [(network.tensors[f"rnn.{names[n]}_l{k}"], terms[n][1]) for n in (0, 2)]
            driven: list[Term] = [(tensor[2 * units :], span) for tensor, span in inputs]
            terms[::2] = [
                (np.concatenate([t[: 2 * units], np.zeros_like(t[:units])]), span)
                for t, span in inputs
            ]
            update, product = program.stage(units, terms, [], _gru_gates, 2)
            driven.append((Sparse.identity(units), product))
            return program.stage(units, driven, [update, hidden], _gru_blend, 1)[0]
        rule = _relu if network.architecture == "relu" else _tanh
        return program.stage(units, terms, [], rule, 1)[0]


def _same(_: Any, x: Any) -> tuple[Any, ...]:
    return (x,)


def _tanh(k: Any, x: Any) -> tuple[Any, ...]:
    return (k.tanh(x),)


def _relu(k: Any, x: Any) -> tuple[Any, ...]:
    return (k.relu(x),)


def _gru_gates(k: Any, r: Any, z: Any, recurrent: Any) -> tuple[Any, ...]:
    return k.sigmoid(z), k.multiply(k.sigmoid(r), recurrent)


def _gru_blend(k: Any, candidate: Any, update: Any, hidden: Any) -> tuple[Any, ...]:
    return (k.blend(update, hidden, k.tanh(candidate)),)


def _lstm(k: Any, i: Any, f: Any, g: Any, o: Any, cell: Any) -> tuple[Any, ...]:
    forget, addition = k.sigmoid(f), k.multiply(k.sigmoid(i), k.tanh(g))
    cell = k.accumulate(forget, cell, addition)
    return k.multiply(k.sigmoid(o), k.tanh(cell)), cell, forget, addition


def _softmax(k: Any, push: Any, pop: Any) -> tuple[Any, ...]:
    return k.softmax(push, pop), k.softmax(pop, push)
