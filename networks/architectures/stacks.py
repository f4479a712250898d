"""One recurrent layer that controls a differentiable stack. The modules give the equations.

The state is the controller's, and then what it sees of the stack.
"""

from abc import abstractmethod
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hardwire.networks.architectures.interface import Axes, Names, Readout
from hardwire.networks.architectures.recurrent import LSTM, Recurrent
from hardwire.networks.graph import (
    Graph,
    Node,
    State,
    Term,
    each,
    embedded,
    given,
    linear,
    plus,
    read_out,
    total,
)
from hardwire.networks.layouts import Layout, Sizes

if TYPE_CHECKING:
    from hardwire.networks.model import Model
    from hardwire.networks.network import Network


def cell_names(network: "Network") -> list[str] | None:
    """What each coordinate of a stack cell stands for, if the compiler has named its reader."""
    read = network.tensors.get("stack.read.weight")
    if read is None or ((read != 0).sum(0) != 1).any() or len(read) != len(network.units):
        return None
    readers = [network.units[unit].partition("top == ") for unit in (read != 0).argmax(0)]
    return [name for *_, name in readers] if all(top for _, top, _ in readers) else None


class _Controller(Recurrent):
    options: ClassVar = {"stack_width": 5}
    stock_cell = False
    empty = 0.0  # what a cell holds at first

    @abstractmethod
    def stack(self, network: "Network", action: Node, value: Node) -> Node:
        """What the controller sees of the stack after a step."""

    def names(self, cells: Names) -> tuple[Names, Names]:
        """Of what it sees, and of its actions."""
        return cells, ("push", "pop")

    def reading(self, network: "Network", hidden: Node, top: Node) -> list[Term]:
        """The terms that stand in the place of U h + b'."""
        return [
            *self.terms(network, "hh_l0", hidden),
            plus(linear(network.tensors, "stack.read.", top)),
        ]

    def layout(self, layout: Layout) -> None:
        super().layout(layout)
        layout.stack_width = layout.size("stack.value.weight", 0)
        seen, actions = self.names([""] * layout.stack_width)
        layout.linear("stack.read", layout.hidden * len(self.gates), len(seen))
        layout.linear("stack.action", len(actions), layout.hidden)
        layout.linear("stack.value", layout.stack_width, layout.hidden)

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        module: Model = resolve_name(self.stock)(sizes.inputs, sizes.hidden, sizes.stack_width)
        module.readout = readout(sizes.hidden)
        return module

    def graph(self, network: "Network") -> Graph:
        tensors, token = network.tensors, given("token", network.token_count)
        old = self.values(network, 0)
        top = given("top", tensors["stack.read.weight"].shape[1])
        inputs = self.terms(network, "ih_l0", embedded(tensors, token))
        new = self.cell(inputs, self.reading(network, old[0], top), *old)
        sums = (linear(tensors, f"stack.{name}.", new[0]) for name in ("action", "value"))
        stack = State(top, np.full(top.size, self.empty), self.stack(network, *sums))
        return Graph(token, [*self.state(network, 0, old, new), stack], read_out(tensors, old[0]))

    def labels(self, network: "Network", inputs: Names) -> dict[str, Axes]:
        cells = [f"cell: {name}" for name in cell_names(network) or range(network.stack_width)]
        (seen, actions), units = self.names(cells), network.units
        return super().labels(network, inputs) | {
            "stack.read.weight": Axes(units, seen, self.gates),
            "stack.action.weight": Axes(actions, units),
            "stack.value.weight": Axes(cells, units),
        }


class SuzgunStack(_Controller):
    stock, stock_cell = "hardwire.networks.modules.stack_rnn:StackRNN", True

    def cell(self, inputs: list[Term], recurrent: list[Term], *state: Node) -> list[Node]:
        return [each("tanh", total(*inputs, *recurrent))]

    def reading(self, network: "Network", hidden: Node, top: Node) -> list[Term]:
        return self.terms(
            network, "hh_l0", linear(network.tensors, "stack.read.", top, plus(hidden))
        )

    def stack(self, network: "Network", action: Node, value: Node) -> Node:
        push, pop = action.chunks(2)
        args = each("softmax", push, pop), each("softmax", pop, push), each("sigmoid", value)
        return Node("stack", value.size, args, {"depth": network.wiring.stack_depth})


class JoulinStack(_Controller):
    stock, empty = "hardwire.networks.modules.other_stacks:JoulinStack", -1.0

    def names(self, cells: Names) -> tuple[Names, Names]:
        seen = [f"{at} of {cell}" for at in ("top", "second") for cell in cells]
        return seen, [f"{action} {cell}" for action in ("push", "pop", "keep") for cell in cells]

    def cell(self, inputs: list[Term], recurrent: list[Term], *state: Node) -> list[Node]:
        return [each("sigmoid", total(*inputs, *recurrent))]

    def stack(self, network: "Network", action: Node, value: Node) -> Node:
        return Node("scalar_stacks", 2 * value.size, (action, each("sigmoid", value)))


class GrefenstetteStack(_Controller, LSTM):
    stock = "hardwire.networks.modules.other_stacks:GrefenstetteStack"

    def stack(self, network: "Network", action: Node, value: Node) -> Node:
        args = *each("sigmoid", action).chunks(2), each("tanh", value)
        return Node("weighted_stack", value.size, args)
