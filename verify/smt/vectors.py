"""Evaluates a graph one coordinate at a time, in any of the solver's arithmetics."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, Protocol

from hardwire.networks.graph import ELEMENTWISE, Node, NoRule, evaluate, rule_for
from hardwire.networks.sparse import Sparse
from hardwire.verify.checker.certificate import Rejected

Vector = Sequence[Any]


class Scalars(Protocol):
    """It also has a method for each elementwise operation that it knows."""

    def number(self, value: float) -> Any: ...

    def sum(self, terms: list[tuple[Fraction, Any]]) -> Any: ...


def run(scalars: Scalars, inputs: Sequence[Node], x: Vector, outputs: Sequence[Node]) -> list[Any]:
    """`x` has the coordinates of all the inputs in turn, and so has the result, of the outputs."""
    coordinates = iter(x)
    known = {node: [next(coordinates) for _ in range(node.size)] for node in inputs}
    try:
        return [value for vector in evaluate(_Vectors(scalars), outputs, known) for value in vector]
    except NoRule as error:
        raise Rejected(f"for z3, {error}") from None


class _Vectors:
    def __init__(self, scalars: Scalars) -> None:
        self._scalars = scalars

    def __getattr__(self, op: str) -> Callable[..., Vector]:
        if op not in ELEMENTWISE:
            raise AttributeError(op)
        rule = rule_for(self._scalars, op)
        return lambda *vectors: list(map(rule, *vectors))

    def constant(self, values: Any) -> Vector:
        return list(map(self._scalars.number, values.tolist()))

    def slice(self, x: Vector, start: int, stop: int) -> Vector:
        return x[start:stop]

    def sum(self, *vectors: Vector, weights: Sequence[Sparse]) -> Vector:
        terms: list[list[tuple[Fraction, Any]]] = [[] for _ in range(len(weights[0]))]
        for weight, x in zip(weights, vectors, strict=True):
            entries = (part.tolist() for part in weight.astype(float).entries(len(x)))
            for row, column, value in zip(*entries, strict=True):
                terms[row].append((Fraction(value), x[column]))
        return list(map(self._scalars.sum, terms))

    lookup = sum

    def select(self, token: Vector, x: Vector, weights: Sparse) -> Vector:
        size, at = len(weights) // len(token), token.index(self._scalars.number(1))
        return self.sum(x, weights=[weights.rows(at * size, (at + 1) * size)])
