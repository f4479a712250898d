"""The linear RNN whose symbol picks a matrix: h' = transition.weight[symbol] @ h, from `h0`.

It is also known as a weighted automaton, or a second-order RNN with no activation.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from hardwire.networks.architectures.interface import Architecture, Axes, Names, Readout
from hardwire.networks.graph import Graph, Node, State, given, read_out
from hardwire.networks.layouts import Layout, Sizes
from hardwire.networks.sparse import Sparse, held

if TYPE_CHECKING:
    from torch import Tensor, nn

    from hardwire.networks.model import Model
    from hardwire.networks.network import Network

_MOST_GATHERED = 2**18  # values, with a copy of its matrix for each string


class Linear(Architecture):
    def layout(self, layout: Layout) -> None:
        layout.tokens, size = (layout.size("transition.weight", axis, 3) for axis in (0, 1))
        layout.hidden = layout.units = size
        layout.shapes |= {"transition.weight": (layout.tokens, size, size), "h0": (size,)}
        layout.readout(size)

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        from torch import empty, nn

        from hardwire.networks.modules.recognizer import Cell

        weight, start = empty(sizes.tokens, sizes.hidden, sizes.hidden), empty(sizes.hidden)
        for matrix in () if weight.is_meta else (*weight, start[None]):
            nn.init.orthogonal_(matrix)  # so that the state neither fades nor grows at first
        transition = nn.ParameterDict({"weight": weight})
        return Cell(_step, start, readout(sizes.hidden), transition=transition)

    def graph(self, network: "Network") -> Graph:
        token, hidden = given("token", network.token_count), given("h", network.hidden)
        weights = Sparse.of(held(network.tensors)["transition.weight"])
        weights = replace(weights, shape=(token.size * hidden.size, hidden.size))
        after = Node("select", hidden.size, (token, hidden), {"weights": weights})
        state = State(hidden, network.tensors["h0"], after)
        return Graph(token, [state], read_out(network.tensors, hidden))

    def labels(self, network: "Network", inputs: Names) -> dict[str, Axes]:
        return {"transition.weight": Axes(network.units, network.units, gates=inputs)}


def _step(module: "nn.Module", tokens: "Tensor", hidden: "Tensor") -> "Tensor":
    weight = module.get_parameter("transition.weight")
    if hidden.numel() * hidden.shape[1] <= _MOST_GATHERED:
        return weight[tokens].bmm(hidden[..., None])[..., 0]
    after = hidden.new_empty(hidden.shape)
    for token in set(tokens.tolist()):
        rows = (tokens == token).nonzero()[:, 0]
        after[rows] = hidden[rows] @ weight[token].T
    return after
