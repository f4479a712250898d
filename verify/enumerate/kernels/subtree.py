"""The calls that run all endings of some roots, and the choice of where the second twin runs.

Node 0 is the root, and the children of node n are size * n + 1 to size * n + size. So ending e,
in the order of `Engine.subtrees`, is node e + 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.enumerate.kernels import native
from hardwire.verify.enumerate.kernels.calls import ALWAYS, GAP, PEAK, CallList, Weights


class Plan(NamedTuple):
    opened: Array  # for each node, whether the second twin runs its children
    calls: Array
    measured: Array  # the nodes that it reaches
    nearest: Array  # for each ending, the last of those on the way to it, as a place in `measured`
    steps: Array  # and how many steps are left from there


class Subtree:
    """Its rows are the scratch space, and from `symbols`, `gaps` and `logits` on, those."""

    def __init__(self, twins: Sequence[Weights], length: int, depth: int) -> None:
        calls, size = CallList(twins, length + depth), twins[0].symbols
        self.depth, self._size = depth, size
        path = [calls.state() for _ in range(depth + 1)]
        nodes = sum(size**level for level in range(depth + 1))
        self.symbols, self.gaps = calls.allocate(length), calls.allocate(nodes)
        self.logits, self.rows = calls.allocate((nodes - 1) * calls.stride), calls.rows
        path[:2] = calls.start(path[0], path[1], length + depth)
        for n in range(length):
            calls.step_each(path[0], path[1], length + depth - n - 1, self.symbols + n)
            calls.compare(path[1], GAP, GAP)
            path[:2] = path[1], path[0]
        calls.compare(path[0], self.gaps, GAP)
        parts, self._path = [calls.finish()], path
        places, parents = [np.full(len(parts[0][1]), -1)], np.zeros(1, np.int64)
        # A subtree runs depth first, so that it keeps just one state for each level.
        for level in range(depth):
            below = sum(size**n for n in range(depth - level))  # the nodes of a child's subtree
            children = parents[:, None] + 1 + below * np.arange(size)
            for symbol in range(size):
                parts.append(self._edges(calls, level, symbol))
                places.append(children[:, symbol].repeat(len(parts[-1][1]) // len(parents)))
            parents = children.ravel()
        order = np.argsort(np.concatenate(places), kind="stable")
        self._calls, self._owners = (
            np.concatenate(part)[order] for part in zip(*parts, strict=True)
        )
        self.plan = self._planned(np.zeros(nodes, bool))

    def run(self, plan: Plan, roots: Array, rows: Array) -> tuple[Array, Array, float]:
        """The logits (rows, roots), the gaps (`plan.measured`, roots), and the greatest size of a
        value in the states of those nodes. `rows` is the memory to work in."""
        logits = np.empty((self.rows - self.logits, len(roots)), np.float32)
        gaps, peak = np.empty((len(plan.measured), len(roots)), np.float32), 0.0
        for begin in range(0, len(roots), native.LANES):
            tick()
            lanes = len(block := roots[begin : begin + native.LANES])
            rows[: self.symbols] = 0
            rows[self.symbols : self.gaps, :lanes] = block.T
            native.run(plan.calls, rows)
            logits[:, begin : begin + lanes] = rows[self.logits :, :lanes]
            gaps[:, begin : begin + lanes] = rows[self.gaps + plan.measured, :lanes]
            peak = max(peak, float(rows[PEAK, :lanes].max()))
        return logits, np.sqrt(gaps), peak

    def _edges(self, calls: CallList, level: int, symbol: int) -> tuple[Array, Array]:
        """The calls that take each node of a level to its child by that symbol, and their owners.

        Their arguments are linear in the node's number, so two nodes' calls give all the others'.
        """
        size, (old, new), made = self._size, self._path[level : level + 2], []
        first = sum(size**n for n in range(level))
        for node in range(first, first + min(2, size**level)):
            child, calls.owner = size * node + 1 + symbol, node
            if symbol == 0:
                calls.share(old)
            calls.step(old, new, self.depth - level - 1, symbol)
            out = self.logits + (child - 1) * calls.stride
            calls.read_out(new, out, self.gaps + child, self.gaps + node)
            made.append(np.column_stack(calls.finish()))
        every = np.concatenate(
            made[0] + np.arange(size**level)[:, None, None] * (made[-1] - made[0])
        )
        return every[:, :-1], every[:, -1]

    def measure_within(self, steps: Array) -> None:
        """Takes the second twin to within that many steps of each ending.

        Threads may do so at once. One whose change is lost meets its doubt again, and repeats it.
        """
        opened, above = self.plan.opened.copy(), np.arange(len(steps)) + 1
        for distance in range(self.depth):
            above = np.maximum(above - 1, 0) // self._size
            opened[above[steps <= distance]] = True
        self.plan = self._planned(opened)

    def _planned(self, opened: Array) -> Plan:
        nearest, steps = np.arange(len(opened)), np.zeros(len(opened), np.int64)
        for _ in range(self.depth):
            parents = np.maximum(nearest - 1, 0) // self._size
            beyond = (nearest > 0) & ~opened[parents]
            nearest, steps = np.where(beyond, parents, nearest), steps + beyond
        measured, nearest = np.unique(nearest[1:], return_inverse=True)
        calls = self._calls[(self._owners == ALWAYS) | opened[self._owners]]
        return Plan(opened, calls, measured, nearest, steps[1:])
