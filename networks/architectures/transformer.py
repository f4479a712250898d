"""The Transformer with no positions. The embedding's last row is the start token.

The units are the coordinates of the residual stream, and the state is the stream at the last
position. Without a causal mask, attention sees later positions too, and the first one is read.
"""

from itertools import count
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hardwire.base.errors import HardwireError, Place
from hardwire.networks.architectures.interface import Architecture, Axes, Names, Readout, numbered
from hardwire.networks.graph import (
    Graph,
    Node,
    State,
    each,
    embedded,
    given,
    linear,
    plus,
    read_out,
)
from hardwire.networks.layouts import Layout, Sizes

if TYPE_CHECKING:
    from hardwire.networks.model import Model
    from hardwire.networks.network import Network


class Transformer(Architecture):
    options: ClassVar = {"layers": 1, "bidirectional": False, "attention_heads": 1}

    def layout(self, layout: Layout) -> None:
        layout.embedding(layout.size("embedding.weight", 0))
        width = layout.hidden = layout.units = layout.inputs
        layout.tokens -= 1
        if layout.attention is None or width % layout.attention.heads:
            cause = f"`attention` must give a number of heads that divides the width, {width}"
            raise HardwireError(cause, Place(layout.source))
        layout.inner = layout.size("layers.0.mlp.0.weight", 0)
        layout.layers = next(k for k in count() if f"layers.{k}.mlp.0.weight" not in layout.tensors)
        for k in range(layout.layers):
            layout.shapes[f"layers.{k}.attention.in_proj_weight"] = (3 * width, width)
            layout.shapes[f"layers.{k}.attention.in_proj_bias"] = (3 * width,)
            layout.linear(f"layers.{k}.attention.out_proj", width, width)
            layout.linear(f"layers.{k}.mlp.0", layout.inner, width)
            layout.linear(f"layers.{k}.mlp.2", width, layout.inner)
        layout.readout(width)

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        from hardwire.networks.modules.transformer import Transformer

        assert sizes.attention
        shape = sizes.tokens, sizes.hidden, sizes.attention.heads, sizes.layers, sizes.inner
        return Transformer(*shape, sizes.attention.causal, readout(sizes.hidden))

    def graph(self, network: "Network") -> Graph:
        tensors, token = network.tensors, given("token", network.token_count + 1)
        stream, last = embedded(tensors, token), given("stream", network.hidden)
        for layer in (f"layers.{k}" for k in range(network.layers)):
            projected = linear(tensors, f"{layer}.attention.in_proj_", stream)
            mixed = Node(
                "attention", last.size, (projected,), {"settings": network.layout.attention}
            )
            stream = linear(tensors, f"{layer}.attention.out_proj.", mixed, plus(stream))
            inner = each("relu", linear(tensors, f"{layer}.mlp.0.", stream))
            stream = linear(tensors, f"{layer}.mlp.2.", inner, plus(stream))
        state = State(last, np.zeros(last.size), stream)
        return Graph(token, [state], read_out(tensors, last), before=(network.token_count,))

    def labels(self, network: "Network", inputs: Names) -> dict[str, Axes]:
        units, relus = network.units, numbered("relu", network.layout.inner)
        dimensions = numbered("dimension", network.hidden)
        axes = {"embedding.weight": Axes([*inputs, "start token"], units)}
        for layer in (f"layers.{k}" for k in range(network.layers)):
            axes |= {
                f"{layer}.attention.in_proj_weight": Axes(
                    dimensions, units, ("query", "key", "value")
                ),
                f"{layer}.attention.out_proj.weight": Axes(units, dimensions),
                f"{layer}.mlp.0.weight": Axes(relus, units),
                f"{layer}.mlp.2.weight": Axes(units, relus),
            }
        return axes
