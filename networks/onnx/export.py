"""Network -> ONNX model. Its initializers are the network's tensors, under their own names."""

from collections.abc import Callable

import numpy as np

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.base.extras import needing
from hardwire.networks.metadata import KEY, encode_metadata
from hardwire.networks.network import Network
from hardwire.networks.onnx.attention import transformer
from hardwire.networks.onnx.builder import Builder, model_of, typed
from hardwire.networks.onnx.recurrent import STOCK, linear, recurrent, stack_rnn

with needing("onnx"):
    import onnx


def export(network: Network) -> onnx.ModelProto:
    if network.dtype != "float32":
        cause = f"an ONNX file holds float32, and this network is {network.dtype}"
        raise network.error(cause, "use --dtype float32, or write a .safetensors file")
    if network.architecture not in _SUMMARIES:
        raise network.error(f"there is no ONNX graph for {network.architecture}")
    limits.ONNX_BYTES.check(4 * network.parameters, Place(network.source))
    op, wiring = Builder(), network.wiring
    tokens = op.between(wiring.before, op("Gather", network.tokens, "symbols"), wiring.after)
    summary = _SUMMARIES[network.architecture](op, network, tokens)
    if "readout.weight" in network.tensors:
        logits = op.linear("readout", summary)
    else:
        logits = op.two_layers("readout", summary)
    output = {logits: typed("logits", np.float32, "batch", network.logit_count)}
    if network.logit_count == 1:
        output = {op("Squeeze", logits, [1]): typed("logit", np.float32, "batch")}
    symbols = typed("symbols", np.int64, "batch", "length")
    model = model_of(op.graph([symbols], output, network.tensors))
    model.producer_name = "hardwire"
    model.metadata_props.add(key=KEY, value=encode_metadata(network.metadata))
    return model


def _cnn(op: Builder, network: Network, tokens: str) -> str:
    edge, width = network.token_count, network.tensors["conv.weight"].shape[2]
    channels = op.between([edge] * (width - 1), tokens, [edge] * max(1, width - 1))
    inputs = op("OneHot", channels, edge + 1, [0.0, 1.0], axis=1)
    filtered = op("Tanh", op("Conv", inputs, "conv.weight", "conv.bias"))
    return op("ReduceMax", filtered, axes=[2], keepdims=0)


def _feedforward(op: Builder, network: Network, tokens: str) -> str:
    size = network.layout.window
    window = op.part(op.between([network.token_count] * size, tokens, ()), 1, -size)
    values = op("Flatten", op("Gather", "embedding.weight", window))
    for k in range(network.layers):
        values = op("Relu", op.linear(f"layers.{k}", values))
    return values


# Each takes tokens (batch, length) to what the readout sees (batch, some).
_SUMMARIES: dict[str, Callable[[Builder, Network, str], str]] = {
    **dict.fromkeys(STOCK, recurrent),
    "stack-rnn": stack_rnn,
    "linear": linear,
    "cnn": _cnn,
    "transformer": transformer,
    "feedforward": _feedforward,
}
