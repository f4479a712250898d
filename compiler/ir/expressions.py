"""Linear expressions over named signals. Indices and a dtype are assigned last, in `Weights`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.networks import sparse
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.sparse import Sparse, Tensors, held

# What kind of value it is ("unit", "symbol", "top" or "clause"), and its name.
Signal = tuple[str, str]


class Linear:
    __slots__ = ("constant", "terms")

    def __init__(self, terms: Mapping[Signal, float] | None = None, constant: float = 0) -> None:
        self.terms, self.constant = terms or {}, constant

    def __add__(self, other: "Linear | float") -> "Linear":
        if not isinstance(other, Linear):
            return Linear(self.terms, self.constant + other)
        terms = dict(self.terms)
        for signal, weight in other.terms.items():
            terms[signal] = terms.get(signal, 0) + weight
        return Linear(terms, self.constant + other.constant)

    def __sub__(self, other: "Linear | float") -> "Linear":
        return self + other * -1

    def __mul__(self, factor: float) -> "Linear":
        return Linear({s: w * factor for s, w in self.terms.items()}, self.constant * factor)


def total(kind: str, names: Iterable[str], weight: float = 1, constant: float = 0) -> Linear:
    return Linear({(kind, name): weight for name in names}, constant)


def power_of_two(at_least: float) -> float:
    """Every dtype holds a power of two exactly, and multiplies by it exactly."""
    return 2.0 ** math.ceil(math.log2(at_least))


class _Growing(Tensors):
    def __setitem__(self, name: str, tensor: sparse.Matrix) -> None:
        self.held[name] = tensor


class Weights:
    """Collects a network's tensors, under the names that the stock modules give them."""

    def __init__(self, arithmetic: Arithmetic, place: Place) -> None:
        self.arithmetic, self.place = arithmetic, place
        self.tensors = _Growing({})

    def recurrent(
        self, rows: Sequence[Linear], alphabet: Sequence[str], units: Sequence[str]
    ) -> None:
        """`rows` are the pre-activations, gate after gate in torch's order."""
        limits.UNITS.check(len(units), self.place)
        self.matrix("rnn.weight_hh_l0", rows, "unit", units)
        self.matrix("rnn.weight_ih_l0", rows, "symbol", alphabet)
        self.vector("rnn.bias_ih_l0", [row.constant for row in rows])
        self.vector("rnn.bias_hh_l0", [0] * len(rows))

    def linear(self, name: str, rows: Sequence[Linear], kind: str, inputs: Sequence[str]) -> None:
        self.matrix(f"{name}.weight", rows, kind, inputs)
        self.vector(f"{name}.bias", [row.constant for row in rows])

    def readout(
        self, outputs: Sequence[Sequence[Linear]], units: Sequence[str], margin: float
    ) -> float:
        """A logit says yes where one of its rows is positive. Takes their margin, and gives its."""
        if all(len(rows) <= 1 for rows in outputs):
            if only := [rows[0] if rows else Linear(constant=-margin) for rows in outputs]:
                self.linear("readout", only, "unit", units)
            return margin
        clauses = [[f"{n} {k}" for k in range(len(rows))] for n, rows in enumerate(outputs)]
        self.linear("readout.0", [*chain(*outputs)], "unit", units)
        logits = [total("clause", names) - margin / 2 for names in clauses]
        self.linear("readout.2", logits, "clause", [*chain(*clauses)])
        return margin / 2

    def vector(self, name: str, values: ArrayLike) -> None:
        self.tensors[name] = self._stored(np.array(values, np.float64))

    def matrix(self, name: str, rows: Sequence[Linear], kind: str, inputs: Sequence[str]) -> None:
        size = len(rows) * len(inputs) * self.arithmetic.storage.itemsize
        before = sum(tensor.nbytes for tensor in held(self.tensors).values())
        limits.NETWORK_BYTES.check(size + before, self.place)
        offsets = {(kind, signal): column for column, signal in enumerate(inputs)}
        entries = {
            index * len(inputs) + offsets[signal]: weight
            for index, row in enumerate(rows)
            for signal, weight in row.terms.items()
            if signal[0] == kind
        }
        at = np.fromiter(entries, np.int64)
        values, order = self._stored(np.fromiter(entries.values(), np.float64)), np.argsort(at)
        matrix = Sparse((len(rows), len(inputs)), at[order], values[order])
        self.tensors[name] = matrix if matrix.size >= sparse.LARGE else matrix.dense.copy()

    def _stored(self, values: Array) -> Array:
        if np.abs(values).max(initial=0) > self.arithmetic.largest:
            cause = f"a weight of this network would overflow {self.arithmetic.name}"
            raise HardwireError(cause, self.place, hint="compile with --dtype float32")
        return (values + 0.0).astype(self.arithmetic.storage)  # adding 0 turns -0 into 0
