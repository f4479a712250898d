"""The max-pooling CNN. Its last input channel marks the edges of the string.

The state is the last channels, oldest first, and each filter's maximum so far, which starts
below any tanh.
"""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.networks.architectures.interface import Architecture, Axes, Names, Readout
from hardwire.networks.graph import Graph, State, bias, each, given, read_out, total
from hardwire.networks.layouts import Layout, Sizes

if TYPE_CHECKING:
    from hardwire.networks.model import Model
    from hardwire.networks.network import Network


class CNN(Architecture):
    options: ClassVar = {"window": 3}

    def layout(self, layout: Layout) -> None:
        filters, channels, width = (layout.size("conv.weight", axis, 3) for axis in range(3))
        limits.WINDOW.check(width, Place(layout.source))
        layout.tokens, layout.window = channels - 1, width
        layout.hidden = layout.units = filters
        layout.shapes |= {"conv.weight": (filters, channels, width), "conv.bias": (filters,)}
        layout.readout(filters)

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        from hardwire.networks.modules.convolution import Convolutional

        return Convolutional(sizes.tokens, sizes.hidden, sizes.window, readout(sizes.hidden))

    def graph(self, network: "Network") -> Graph:
        tensors, edge, width = network.tensors, network.token_count, network.layout.window
        token, maxima = given("token", edge + 1), given("maxima", network.hidden)
        window = given("window", width * token.size)
        shifted = each("shift", window, token)
        weight = tensors["conv.weight"].transpose(0, 2, 1).reshape(maxima.size, -1)
        filtered = each("tanh", total((weight, shifted), bias(tensors["conv.bias"])))
        state = [
            State(window, np.tile(np.arange(token.size) == edge, width) * 1.0, shifted),
            State(maxima, np.full(maxima.size, -2.0), each("maximum", maxima, filtered)),
        ]
        return Graph(token, state, read_out(tensors, maxima), after=(edge,) * max(1, width - 1))

    def labels(self, network: "Network", inputs: Names) -> dict[str, Axes]:
        places = range(network.layout.window)
        columns = [f"{name} at {n}" for name in (*inputs, "edge") for n in places]
        return {"conv.weight": Axes(network.units, columns)}
