"""ReLU layers on a sliding window. The embedding's last row is padding, which no string holds.

The state is the embeddings of the last tokens, oldest first.
"""

from itertools import count
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hardwire.networks.architectures.interface import Architecture, Axes, Names, Readout, numbered
from hardwire.networks.graph import Graph, State, each, embedded, given, linear, read_out
from hardwire.networks.layouts import Layout, Sizes

if TYPE_CHECKING:
    from hardwire.networks.model import Model
    from hardwire.networks.network import Network


class Feedforward(Architecture):
    options: ClassVar = {"layers": 1, "window": 3}

    def layout(self, layout: Layout) -> None:
        layout.embedding(layout.size("embedding.weight", 0))
        layout.tokens -= 1
        layout.window = max(1, layout.size("layers.0.weight", 1) // layout.inputs)
        hidden = layout.hidden = layout.size("layers.0.weight", 0)
        layout.layers = next(k for k in count(1) if f"layers.{k}.weight" not in layout.tensors)
        for k in range(layout.layers):
            layout.linear(f"layers.{k}", hidden, hidden if k else layout.window * layout.inputs)
        layout.units = hidden * layout.layers
        layout.readout(hidden)

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        from hardwire.networks.modules.feedforward import Feedforward

        shape = sizes.embedded or sizes.hidden, sizes.window, sizes.hidden, sizes.layers
        return Feedforward(sizes.tokens, *shape, readout(sizes.hidden))

    def graph(self, network: "Network") -> Graph:
        tensors, token = network.tensors, given("token", network.token_count + 1)
        padding = np.tile(tensors["embedding.weight"][-1], network.layout.window)
        values = window = given("window", len(padding))
        for k in range(network.layers):
            values = each("relu", linear(tensors, f"layers.{k}.", values))
        state = State(window, padding, each("shift", window, embedded(tensors, token)))
        return Graph(token, [state], read_out(tensors, values))

    def labels(self, network: "Network", inputs: Names) -> dict[str, Axes]:
        columns, window = numbered("column", network.layout.inputs), network.layout.window
        axes = {"embedding.weight": Axes([*inputs, "padding"], columns)}
        below: Names = [f"{c}, {back} back" for back in reversed(range(window)) for c in columns]
        for k in range(network.layers):
            units = network.units[k * network.hidden :][: network.hidden]
            axes[f"layers.{k}.weight"], below = Axes(units, below), units
        return axes
