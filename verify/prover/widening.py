"""The growing table of nodes: which box joins which node, and how boxes are widened."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, starmap

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import UNBOUNDED, Node
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.memory.stepping import Stepper
from hardwire.verify.prover.plan import Plan

# A view's number, and the length of the string if that is below the least one claimed, else -1.
Place = tuple[int, int]

_JOINS = np.minimum, np.maximum
_KEYED_RANGE = 4  # cells past this size share a key, and are widened without bound if they grow
_SQUASHED = ("tanh", "sigmoid", "multiply", "blend")  # a guess at the units that stay within 1
_SLACK = 2.0**-40  # the checker adds in another order, so it may differ in the last bits


def with_slack(box: Box) -> Box:
    """A little wider, except at whole numbers: exactness rests on those."""
    wider = Box(box.lo.copy(), box.hi.copy())
    for sign, end in zip((-1, 1), wider, strict=True):
        loose = end != np.floor(end)
        end[loose] += sign * (np.abs(end[loose]) + 1) * _SLACK
    return wider


def _listed(values: Array) -> list[float]:
    """As `tolist`, with one object for each different number: a proof repeats a few."""
    different, copies = np.unique(values, return_inverse=True)
    return list(different.astype(object)[copies].tolist())


class Table:
    def __init__(self, stepper: Stepper, plan: Plan) -> None:
        self.stepper, self.nodes, self.grid = stepper, stepper.invariant.nodes, plan.grid
        self._pools_dead = plan.pools_dead
        self.crowd: Counter[int] = Counter()  # nodes by view
        self._numbers: dict[tuple[Place, int], int] = {}
        self._joins: list[int] = []
        self.has_joined = False
        ops = stepper.equations.ops
        self._salt = np.random.default_rng(0).integers(2**62, size=len(ops))
        self._salt[stepper.linked] = 0
        self._is_cell = ops == "accumulate"
        self._grows = ~self._is_cell & ~np.isin(ops, _SQUASHED)  # and may do so exponentially
        self._ceiling = np.where(self._is_cell | self._grows, np.inf, 1.0)

    def absorb(self, boxes: Batch, places: Sequence[Place]) -> tuple[list[int], list[int]]:
        """Gives the node that now holds each box, and the nodes that are new or have grown."""
        rest, known = self.stepper.rest, len(self.nodes)
        base = with_slack(boxes.base)
        columns = np.union1d(
            boxes.columns, np.flatnonzero((base.lo != rest.lo) | (base.hi != rest.hi))
        )
        keys = self._keys(boxes.dense(columns), columns) - self._keys(rest.at(columns), columns)
        targets = [self._node(place, key) for place, key in zip(places, keys.tolist(), strict=True)]

        numbers, rows = np.unique(targets, return_inverse=True)
        held = self.stepper.boxes([self.nodes[number] for number in numbers.tolist()])
        columns = np.setdiff1d(np.union1d(columns, held.columns), self.stepper.linked)
        old, exact = held.dense(columns), boxes.dense(columns)
        # A shut gate copies a node's own end, which would grow for ever if it got more slack.
        sides = zip(exact, old, with_slack(exact), strict=True)
        given = Box(*(np.where(end == own[rows], end, wider) for end, own, wider in sides))
        fresh = (numbers >= known)[:, None]
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(len(numbers)))
        ends = (
            join(np.where(fresh, nothing, own), join.reduceat(end[order], starts))
            for join, nothing, own, end in zip(_JOINS, (np.inf, -np.inf), old, given, strict=True)
        )
        new = Box(*ends)

        changed = np.flatnonzero(fresh[:, 0] | ~new.within(old).all(1))
        joins = np.array([self._joins[number] for number in numbers[changed].tolist()], np.int64)[
            :, None
        ]
        self.has_joined |= bool(joins.any())
        new = self._widened(old.at(changed), new.at(changed), joins, columns)
        differs = (new.lo != rest.lo[columns]) | (new.hi != rest.hi[columns])
        at = np.broadcast_to(columns, differs.shape)[differs].tolist()
        lo, hi = (_listed(end[differs].clip(-UNBOUNDED, UNBOUNDED)) for end in new)
        spans = starmap(slice, pairwise([0, *differs.sum(1).cumsum().tolist()]))
        for number, span in zip(numbers[changed].tolist(), spans, strict=True):
            node = self.nodes[number]
            node.at, node.lo, node.hi = at[span], lo[span], hi[span]
            self._joins[number] += 1
        return targets, numbers[changed].tolist()

    def _keys(self, box: Box, columns: Array) -> Array:
        grows = self._grows[columns]
        ends = [np.where(grows, np.arcsinh(end), end) for end in box] if grows.any() else box
        lo, hi = (np.clip(end, -_KEYED_RANGE, _KEYED_RANGE) for end in ends)
        return np.asarray(
            np.rint((lo + hi) / (2 * self.grid)).astype(np.int64) @ self._salt[columns]
        )

    def _node(self, place: Place, key: int) -> int:
        if self._pools_dead and not self.stepper.invariant.views[place[0]].configs:
            key = 0
        number = self._numbers.setdefault((place, key), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(Node(place[0], max(0, place[1]), place[1] >= 0, [], [], [], []))
            self._joins.append(0)
            self.crowd[place[0]] += 1
        return number

    def _widened(self, old: Box, new: Box, joins: Array, columns: Array) -> Box:
        """An end that keeps moving is moved further each time, so that the search ends.

        At first that is by a small part of a grid cell: a box that is too wide feeds on itself.
        """
        if joins.max(initial=0) < 2 or self._pools_dead:
            return new
        ends, ceiling = [], self._ceiling[columns]
        least, most = (
            self.grid * 2.0 ** np.minimum(x, 64) for x in (joins / 8 - 8, joins / 16 - 3)
        )
        for sign, before, after in zip((-1, 1), old, new, strict=True):
            before, after = sign * before, sign * after
            with np.errstate(invalid="ignore"):
                further = after + np.minimum((after - before) / 2 + least, most) * np.maximum(
                    1, after
                )
            further = np.where(after <= ceiling, np.minimum(further, ceiling), further)
            further[self._is_cell[columns] & (further > _KEYED_RANGE) & (joins > 8)] = np.inf
            ends.append(sign * np.where((after > before) & (joins >= 2), further, after))
        return Box(*ends)
