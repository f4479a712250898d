"""A network's graph, ready for intervals, and the memory that its shape shows it to have."""

from functools import cache

import numpy as np

from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.network import Network
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.domains.stages import Program
from hardwire.verify.checker.symmetry import alike_coordinates, forgets


class Equations:
    """A step takes the state, the top cell of any stack, and the token. Raises `NoRule`."""

    def __init__(self, network: Network) -> None:
        self.network, self.graph = network, (graph := network.graph())
        self.tokens = dict(zip(network.alphabet, network.tokens, strict=True))
        stacks = [
            part for part in graph.state if part.next.op == "stack" and not part.initial.any()
        ]
        self.state = [part for part in graph.state if not (stacks and part is stacks[0])]
        self.stack = stacks[0].next if stacks else None
        self.values, self.nexts = [p.value for p in self.state], [p.next for p in self.state]
        self.inputs = [*self.values, *(part.value for part in stacks[:1]), graph.token]
        self.initial = np.concatenate([part.initial.astype(np.float64) for part in self.state])
        # For each coordinate of the state, the operation that gives its next value.
        self.ops = np.repeat([node.op for node in self.nexts], [node.size for node in self.nexts])

        # Links number the gated cells, or else the ReLU units. Neither counts beside a stack.
        self.gated = [node for node in self.nexts if node.op == "accumulate"]
        own = all(p.next.args[1] is p.value for p in self.state if p.next in self.gated)
        counting = self.ops == ("accumulate" if self.gated else "relu")
        self.cells = np.flatnonzero(counting & own & (self.stack is None))

        gates = [x for node in self.gated for x in node.args[::2]]
        actions = self.stack.args if self.stack else ()
        self.step = Program(self.inputs, [*self.nexts, *gates, *actions])
        self.next = self.step.columns(self.nexts)  # where the step leaves the next state
        self.readout = Program(self.values, [graph.logits])
        self.logits = self.readout.spans[graph.logits]
        self.alike = cache(self._alike)

    def _alike(self, arithmetic: Arithmetic) -> list[tuple[int, int]]:
        """Equal for coordinates of the state whose values a step cannot tell apart."""
        gone = [node for node in self.nexts if forgets(node, Intervals(arithmetic))]
        return [(x.number, n) for x in self.values for n in alike_coordinates(self.graph, x, gone)]

    @property
    def stack_width(self) -> int:
        return self.stack.size if self.stack else 0
