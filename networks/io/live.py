"""Live torch modules -> a Network."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn
from torch.nn.utils import parametrizations

from hardwire.base.errors import HardwireError
from hardwire.networks.io.checkpoints import to_array
from hardwire.networks.io.contents import Contents
from hardwire.networks.io.description import describe
from hardwire.networks.io.foreign import foreign_network
from hardwire.networks.network import Network

_RECURRENT = (nn.RNN, nn.GRU, nn.LSTM, nn.RNNCell, nn.GRUCell, nn.LSTMCell)


def from_parts(
    rnn: Any,
    readout: Any,
    embedding: Any,
    h0: Tensor | None,
    c0: Tensor | None,
    keys: Mapping[str, Any],
) -> Network:
    layers = list(rnn) if isinstance(rnn, Sequence | nn.ModuleList) else [rnn]
    parts: dict[str, Any] = {
        f"rnn.{k}": _stock(layer, *_RECURRENT) for k, layer in enumerate(layers)
    }
    if type(readout) is nn.Sequential and len(readout) == 3:
        _stock(_stock(readout, nn.Sequential)[1], nn.ReLU)
        parts |= {f"readout.{k}": _stock(readout[k], nn.Linear) for k in (0, 2)}
    else:
        parts["readout"] = _stock(readout, nn.Linear)
    if embedding is not None:
        parts["embedding"] = _stock(embedding, nn.Embedding)
        if embedding.max_norm is not None:
            raise HardwireError("an embedding with max_norm changes its weights as it runs")

    activations = {_activation(layer) for layer in layers}
    activations.update(filter(None, [keys.get("activation")]))
    if len(activations) != 1:
        raise HardwireError("expected recurrent layers with one activation")
    tensors = {
        f"{name}.{key}": t for name, part in parts.items() for key, t in part.state_dict().items()
    }
    for name, state in (("h0", h0), ("c0", c0)):
        if not isinstance(state, Tensor | None):
            raise HardwireError(f"{name} must be a tensor, not a {type(state).__name__}")
        tensors |= {} if state is None else {name: state}
    named = {name: name for name in parts if not name.startswith("rnn")}
    if "tensors" in keys:
        raise HardwireError("`tensors` is for a file: here the arguments say which part is which")
    # There is no `forward` to guess at: these arguments define the network.
    keys = {"read_at": "ends", **keys}
    description = describe(keys, activation=activations.pop(), tensors=named)
    contents = Contents({name: to_array(tensor) for name, tensor in tensors.items()})
    return foreign_network(contents, description, "<network>")


def _activation(layer: Any) -> str:
    """A module runs by its `mode`, and a cell by its `nonlinearity`."""
    if isinstance(layer, nn.RNNBase):
        return "relu" if layer.mode == "RNN_RELU" else "tanh"
    return str(getattr(layer, "nonlinearity", "tanh"))


def _stock(module: Any, *kinds: type[nn.Module]) -> Any:
    """A verdict is about the stock equations, so a module that may compute others is refused."""
    stock = any(isinstance(module, kind) and type(module).forward is kind.forward for kind in kinds)
    if not stock or module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        expected = " or ".join(f"nn.{kind.__name__}" for kind in kinds)
        hint = "for any other model, give `verify` a function from strings to logits"
        cause = f"expected a stock {expected} without hooks, not this {type(module).__name__}"
        raise HardwireError(cause, hint=hint)
    if loose := [name for name, value in vars(module).items() if isinstance(value, Tensor)]:
        raise HardwireError(f"this {type(module).__name__}'s {loose[0]} is not a parameter")
    # Any with two parts has the tensors' names of weight_norm, and would be computed as that.
    for chain in getattr(module, "parametrizations", {}).values():
        if [type(step) for step in chain] != [parametrizations._WeightNorm]:
            cause = f"this {type(module).__name__} has a parametrization other than weight_norm"
            raise HardwireError(cause, hint="remove it with `remove_parametrizations`")
    return module
