"""Tensors whose entries are names of values in a graph, and the arithmetic that builds it.

A name is an integer, so torch itself can slice, join and reshape such a tensor. A cell is traced on
a batch, and a name also says which string it belongs to. Every string must get the same graph,
and none may use another's values.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, NoRule
from hardwire.networks.sparse import Sparse

BATCH = 3
MIXES = "the cell mixes the strings of a batch, or treats them differently"
_SHARED, _OWNERS = BATCH, BATCH + 1  # a name is coordinate * _OWNERS + its string, or _SHARED
_MOST_TERMS = 2**23
_broadcast: Callable[..., list[Tensor]] = torch.broadcast_tensors


@dataclass(frozen=True, eq=False)
class Symbols:
    names: Tensor
    factors: tuple[Any, ...] = ()  # both, if it is a product
    difference: tuple[Any, ...] = ()  # a and b, if it is a - b


Value = Symbols | Tensor | float
Terms = tuple[Tensor, Tensor]  # names and their weights, of one shape


class Builder:
    """Coordinates are numbered through all the nodes, in the order in which they were made."""

    def __init__(self, dtype: torch.dtype, batch: int) -> None:
        self.dtype, self._batch = dtype, batch
        self._nodes: list[Node] = []
        self._starts = [0]
        self._one = self.named(1.0)

    def given(self, node: Node, shape: Sequence[int]) -> Symbols:
        names = self._added(node) * _OWNERS + np.arange(self._batch)[:, None]
        return Symbols(torch.from_numpy(names).reshape(self._batch, *shape))

    def result(self, value: Value) -> Node:
        owners, coordinates = _split(self.named(value).reshape(self._batch, -1).numpy())
        own = (owners == np.arange(self._batch)[:, None]) | (owners == _SHARED)
        _require_alike(own.all() and (coordinates == coordinates[0]).all())
        return self._gathered(coordinates[0])

    def numbers(self, value: Tensor | float) -> Tensor:
        """As an operation in this dtype takes them."""
        numbers = torch.as_tensor(value, dtype=self.dtype).detach().double().cpu()
        if not numbers.isfinite().all():
            raise NoRule("the cell has a constant that is infinite or NaN")
        return numbers

    def named(self, value: Value) -> Tensor:
        if isinstance(value, Symbols):
            return value.names
        values, index = torch.unique(self.numbers(value), return_inverse=True)
        node = Node("constant", len(values), data={"values": values.numpy()})
        names: Tensor = torch.from_numpy(self._added(node))[index] * _OWNERS + _SHARED
        return names

    def each(self, op: str, *args: Value, **data: Any) -> Symbols:
        names = torch.stack(_broadcast(*map(self.named, args)), -1)
        coordinates, _, layout = _apart(names, torch.zeros(names.shape), self._batch)
        node = Node(op, len(coordinates), tuple(map(self._gathered, coordinates.T)), data)
        return Symbols(layout + int(self._added(node)[0]) * _OWNERS)

    def rows(self, op: str, value: Value, axes: int, **data: Any) -> Symbols:
        """An operation on all of the last few axes at once."""
        names = self.named(value)
        flat = names.flatten(-axes)
        coordinates, _, layout = _apart(flat, torch.zeros(flat.shape), self._batch)
        nodes = (Node(op, len(row), (self._gathered(row),), data) for row in coordinates)
        made = torch.from_numpy(np.stack(list(map(self._added, nodes))))
        return Symbols(
            (made[layout // _OWNERS] * _OWNERS + (layout % _OWNERS)[..., None]).view(names.shape)
        )

    def terms(self, a: Value, b: Value) -> Terms:
        """The products a * b, as terms of sums. A sum rounds its own products with constants."""
        if isinstance(b, Symbols):
            a, b = (self.each("multiply", a, b), 1.0) if isinstance(a, Symbols) else (b, a)
        assert not isinstance(b, Symbols)
        one = not isinstance(a, Symbols) and isinstance(b, int | float) and b == 1
        pair = (self._one, self.numbers(a)) if one else (self.named(a), self.numbers(b))  # type: ignore[arg-type]
        names, weights = _broadcast(*pair)
        return names, weights

    def total(self, *terms: Terms) -> Symbols:
        """Adds up the last axis of them all. The other axes are broadcast."""
        shape = torch.broadcast_shapes(*(names.shape[:-1] for names, _ in terms))  # type: ignore[no-untyped-call]
        if shape.numel() * sum(names.shape[-1] for names, _ in terms) > _MOST_TERMS:
            raise NoRule("the cell is too large to trace")
        sides = zip(*terms, strict=True)
        names, weights = (torch.cat([t.expand(*shape, -1) for t in side], -1) for side in sides)
        coordinates, factors, layout = _apart(names, weights, self._batch)
        if (np.diff(np.sort(coordinates), axis=1) == 0).any():  # a sum takes each value once
            copy = self._sum(coordinates.reshape(-1, 1), np.ones((coordinates.size, 1)))
            coordinates = self._added(copy).reshape(coordinates.shape)
        return Symbols(layout + int(self._added(self._sum(coordinates, factors))[0]) * _OWNERS)

    def _added(self, node: Node) -> Array:
        self._nodes.append(node)
        self._starts.append(self._starts[-1] + node.size)
        return np.arange(*self._starts[-2:])

    def _gathered(self, coordinates: Array) -> Node:
        """A sum of one term stands for a copy, which it bounds."""
        n = int(np.searchsorted(self._starts, coordinates[0], "right")) - 1
        node, places = self._nodes[n], coordinates - self._starts[n]
        if places.min() >= 0 and places.max() < node.size:
            if node.op == "constant":
                return Node("constant", len(places), data={"values": node.data["values"][places]})
            if (np.diff(places) == 1).all():
                span = {"start": int(places[0]), "stop": int(places[-1]) + 1}
                return (
                    node if len(places) == node.size else Node("slice", len(places), (node,), span)
                )
        return self._sum(coordinates[:, None], np.ones((len(coordinates), 1)))

    def _sum(self, coordinates: Array, factors: Array) -> Node:
        """A value with a weight of 0 stays an argument: it must be finite, or the sum is NaN."""
        sources, args, weights = np.searchsorted(self._starts, coordinates, "right") - 1, [], []
        for n in np.unique(sources).tolist():
            node, kept = self._nodes[n], (sources == n) & (factors != 0)
            at = np.nonzero(kept)[0] * node.size + coordinates[kept] - self._starts[n]
            order = at.argsort()
            args.append(node)
            weights.append(Sparse((len(coordinates), node.size), at[order], factors[kept][order]))
        return Node("sum", len(coordinates), tuple(args), {"weights": weights})


def _split(names: Array) -> tuple[Array, Array]:
    return names % _OWNERS, names // _OWNERS


def _apart(names: Tensor, weights: Tensor, batch: int) -> tuple[Array, Array, Tensor]:
    """For results whose arguments lie along the last axis: the coordinates and weights (results,
    arguments) of one string, and a name for each result, as if these began at coordinate 0.
    """
    if not names.numel():
        raise NoRule("the cell computes with an empty tensor")
    owners, coordinates = _split(names.reshape(-1, names.shape[-1]).numpy())
    both = np.hstack([coordinates, weights.reshape(coordinates.shape).double().numpy()])
    owner, place = owners.min(1), np.empty(len(owners), np.int64)
    _require_alike(((owners == owner[:, None]) | (owners == _SHARED)).all())
    first = both[owner == 0]
    for string in range(batch):
        _require_alike(np.array_equal(both[owner == string], first))
        place[owner == string] = np.arange(len(first))
    shared, index = np.unique(both[owner == _SHARED], axis=0, return_inverse=True)
    place[owner == _SHARED] = len(first) + index.ravel()
    coordinates, factors = np.hsplit(np.vstack([first, shared]), 2)
    layout = torch.from_numpy(place * _OWNERS + owner).reshape(names.shape[:-1])
    return coordinates.astype(np.int64), factors, layout


def _require_alike(alike: object) -> None:
    if not alike:
        raise NoRule(MIXES)
