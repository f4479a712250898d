"""The calls that run all endings of some roots, and the choice of where the second twin runs.

Node 0 is the root, and the children of node n are size * n + 1 to size * n + size. So ending e,
in the order of `Engine.subtrees`, is node e + 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.enumerate.kernels.calls import ALWAYS, GAP, CallList, Weights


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

        def visit(level: int, node: int) -> None:
            calls.owner = node
            calls.share(path[level])
            for symbol, child in enumerate(range(size * node + 1, size * node + size + 1)):
                calls.owner, out = node, self.logits + (child - 1) * calls.stride
                calls.step(path[level], path[level + 1], depth - level - 1, symbol)
                calls.read_out(path[level + 1], out, self.gaps + child, self.gaps + node)
                if level + 1 < depth:
                    visit(level + 1, child)

        visit(0, 0)
        self._calls, self._owners = calls.finish()
        self.plan = self._planned(np.zeros(nodes, bool))

    def measure_towards(self, plan: Plan, endings: Array) -> None:
        """Takes the second twin a step nearer to each of those. Threads may do so at once."""
        opened = self.plan.opened | plan.opened
        opened[plan.measured[plan.nearest[endings]]] = True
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
