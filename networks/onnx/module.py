"""Stands in for the torch module of a network that is judged as an ONNX file."""

import torch
from torch import Tensor, nn

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.networks.model import Model, State
from hardwire.networks.network import Network
from hardwire.networks.onnx.export import export
from hardwire.networks.onnx.session import Session


class InOnnxruntime(Model):
    """Every answer comes from a run of the whole graph on whole strings, all of one length."""

    def __init__(self, network: Network) -> None:
        super().__init__(nn.Identity())
        self._session = Session(export(network), network.source)
        self.wiring, self.tokens = network.wiring, network.tokens
        self._symbols = torch.zeros(network.token_count, dtype=torch.long)
        self._symbols[network.tokens] = torch.arange(len(network.alphabet))
        self._width = 4 * len(network.units) + network.token_count
        # In a linear RNN, each string gathers a copy of its symbol's matrix.
        self._matrix = network.hidden**2 if network.architecture == "linear" else 0
        attention, self._place = network.metadata.attention, Place(network.source)
        # Every layer of attention but the last scores each pair of positions.
        self._pairs = attention.heads if attention and network.layers > 1 else 0

    def initial(self, batch: int) -> State:
        return (self._symbols.new_zeros(0, batch),)

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """The graph does its own wiring, so it is given the symbols back."""
        length, wiring = tokens.shape[1], self.wiring
        symbols = self._symbols[tokens[:, len(wiring.before) : length - len(wiring.after)]]
        values = (length + 1) * (self._width + length * self._pairs) + self._matrix
        hint = f"this string has length {length:,}; a .safetensors file is run in pieces"
        limits.ONNX_VALUES.check(values, self._place, hint=hint)
        return torch.from_numpy(self._session.logits(symbols.numpy(), values))
