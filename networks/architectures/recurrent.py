"""torch's own recurrent layers: the Elman RNN with tanh or ReLU, the GRU and the LSTM.

The state is every layer's hidden units, and then any cells.
"""

from abc import abstractmethod
from itertools import chain, count, product
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hardwire.networks.architectures.interface import Architecture, Axes, Names, Readout, numbered
from hardwire.networks.graph import (
    Graph,
    Node,
    NoRule,
    State,
    Term,
    bias,
    each,
    embedded,
    given,
    plus,
    read_out,
    total,
)
from hardwire.networks.layouts import Layout, Sizes
from hardwire.networks.sparse import Sparse, held

if TYPE_CHECKING:
    from hardwire.networks.model import Model
    from hardwire.networks.network import Network

_WAYS = ("", "_reverse")


class Recurrent(Architecture):
    options: ClassVar = {"layers": 1, "bidirectional": False}
    stock_cell = True
    stock: str  # the module's class, by name
    gates: Names = ("",)  # the blocks of rows in each tensor
    starts: Names = ("h0",)  # the optional tensor that each part of the state starts from

    @abstractmethod
    def cell(self, inputs: list[Term], recurrent: list[Term], *state: Node) -> list[Node]:
        """One layer's next state, from the terms W x + b and U h + b' and its state."""

    def layout(self, layout: Layout) -> None:
        tensors, hidden = layout.tensors, layout.size("rnn.weight_hh_l0", 1)
        layout.embedding(layout.size("rnn.weight_ih_l0", 1))
        if "layers" in self.options:
            layout.layers = next(k for k in count(1) if f"rnn.weight_hh_l{k}" not in tensors)
            layout.bidirectional = "rnn.weight_hh_l0_reverse" in tensors
        ways, rows = _WAYS[: 1 + layout.bidirectional], hidden * len(self.gates)
        for k, way in product(range(layout.layers), ways):
            layout.shapes |= {
                f"rnn.weight_ih_l{k}{way}": (rows, hidden * len(ways) if k else layout.inputs),
                f"rnn.weight_hh_l{k}{way}": (rows, hidden),
                f"rnn.bias_ih_l{k}{way}": (rows,),
                f"rnn.bias_hh_l{k}{way}": (rows,),
            }
        layout.shapes |= {
            s: (layout.layers * len(ways), hidden) for s in self.starts if s in tensors
        }
        layout.hidden, layout.units = hidden, hidden * len(ways) * layout.layers
        layout.readout(hidden * len(ways))

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        from hardwire.networks.modules.recognizer import Bidirectional, OneWay

        rnn, both = self.layers(sizes), sizes.bidirectional
        return (Bidirectional if both else OneWay)(rnn, readout(sizes.hidden * (1 + both)))

    def layers(self, sizes: Sizes, **options: Any) -> Any:
        options |= {"batch_first": True, "bidirectional": sizes.bidirectional}
        return resolve_name(self.stock)(sizes.inputs, sizes.hidden, sizes.layers, **options)

    def graph(self, network: "Network") -> Graph:
        if network.bidirectional:
            raise NoRule(
                "there is no rule for a bidirectional network unless one direction is idle"
            )
        token, layers = given("token", network.token_count), []
        below = embedded(network.tensors, token)
        for k in range(network.layers):
            values = self.values(network, k)
            terms = (
                self.terms(network, f"ih_l{k}", below),
                self.terms(network, f"hh_l{k}", values[0]),
            )
            layers.append(self.state(network, k, values, self.cell(*terms, *values)))
            below = layers[-1][0].next
        logits = read_out(network.tensors, values[0])
        return Graph(token, [*chain(*zip(*layers, strict=True))], logits)

    def values(self, network: "Network", k: int) -> list[Node]:
        return [given(f"{start[0]} of layer {k}", network.hidden) for start in self.starts]

    def terms(self, network: "Network", suffix: str, x: Node) -> list[Term]:
        tensors = held(network.tensors)
        return [(tensors[f"rnn.weight_{suffix}"], x), bias(tensors[f"rnn.bias_{suffix}"])]

    def state(self, network: "Network", k: int, old: list[Node], new: list[Node]) -> list[State]:
        zeros = np.zeros((network.layers, network.hidden))
        return list(map(State, old, (network.tensors.get(s, zeros)[k] for s in self.starts), new))

    def labels(self, network: "Network", inputs: Names) -> dict[str, Axes]:
        size, ways, axes = network.hidden, _WAYS[: 1 + network.bidirectional], {}
        if "embedding.weight" in network.tensors:
            columns = numbered("column", network.layout.inputs)
            axes["embedding.weight"], inputs = Axes(inputs, columns), columns
        for k in range(network.layers):
            layer = network.units[k * len(ways) * size :][: len(ways) * size]
            for n, way in enumerate(ways):
                units = layer[n * size :][:size]
                axes[f"rnn.weight_ih_l{k}{way}"] = Axes(units, inputs, self.gates)
                axes[f"rnn.weight_hh_l{k}{way}"] = Axes(units, units, self.gates)
            inputs = layer
        return axes


class Elman(Recurrent):
    stock = "torch.nn:RNN"

    def __init__(self, activation: str) -> None:
        self.activation = activation

    def cell(self, inputs: list[Term], recurrent: list[Term], *state: Node) -> list[Node]:
        return [each(self.activation, total(*inputs, *recurrent))]

    def layers(self, sizes: Sizes, **options: Any) -> Any:
        rnn = super().layers(sizes, nonlinearity=self.activation)
        # Le, Jaitly and Hinton (2015): a ReLU network starts by keeping its state.
        for name, parameter in rnn.named_parameters() if self.activation == "relu" else ():
            if name.startswith("weight_ih") and not parameter.is_meta:
                parameter.data.normal_(std=0.01)
            elif not parameter.is_meta:
                parameter.data.zero_()
                if name.startswith("weight_hh"):
                    parameter.data.fill_diagonal_(1)
        return rnn


class GRU(Recurrent):
    stock, gates = "torch.nn:GRU", ("reset gate", "update gate", "candidate")

    def cell(self, inputs: list[Term], recurrent: list[Term], *state: Node) -> list[Node]:
        size = state[0].size
        reset, update, _ = total(*inputs, *recurrent).chunks(3)
        product = each("multiply", each("sigmoid", reset), total(*recurrent).chunks(3)[2])
        # The candidate is tanh(W x + b + r * (U h + b')): that product is one of its terms.
        driven = ((Sparse.of(weight).rows(2 * size, 3 * size), x) for weight, x in inputs)
        candidate = each("tanh", total(*driven, plus(product)))
        return [each("blend", each("sigmoid", update), state[0], candidate)]


class LSTM(Recurrent):
    stock, gates = "torch.nn:LSTM", ("input gate", "forget gate", "candidate", "output gate")
    starts = ("h0", "c0")

    def cell(self, inputs: list[Term], recurrent: list[Term], *state: Node) -> list[Node]:
        sums = total(*inputs, *recurrent).chunks(4)
        i, f, g, o = map(each, ("sigmoid", "sigmoid", "tanh", "sigmoid"), sums)
        cell = each("accumulate", f, state[1], each("multiply", i, g))
        return [each("multiply", o, each("tanh", cell)), cell]
