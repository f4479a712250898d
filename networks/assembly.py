"""Network -> torch module, by `load_state_dict` into stock parts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from hardwire.networks.convolution import Convolutional
from hardwire.networks.feedforward import Feedforward
from hardwire.networks.io.checkpoints import to_tensor
from hardwire.networks.model import Model
from hardwire.networks.network import Network
from hardwire.networks.other_stacks import GrefenstetteStack, JoulinStack
from hardwire.networks.recognizer import Bidirectional, Recognizer
from hardwire.networks.stack_rnn import StackRNN
from hardwire.networks.transformer import transformer_for


class Undrawn(TorchFunctionMode):
    """On the meta device torch draws normal numbers in Python code that takes seconds to import."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None if func is nn.init.normal_ else func(*args, **kwargs or {})


def assemble(network: Network, stepwise: bool) -> Model:
    # On the meta device no weights are drawn, so the caller's random state is left alone.
    with torch.device("meta"), Undrawn():
        module = _MODULES[network.architecture](network, _readout(network))
        if "embedding.weight" in network.tensors:
            module.embedding = nn.Embedding(*network.tensors["embedding.weight"].shape)
        for name in {"h0", "c0"} & network.tensors.keys():
            setattr(module, name, torch.empty(network.tensors[name].shape))
    module.load_state_dict({name: to_tensor(t) for name, t in network.tensors.items()}, assign=True)
    module.stepwise, module._wiring, module._tokens = stepwise, network.wiring, network.tokens
    return module.eval()


def _readout(network: Network) -> nn.Module:
    def linear(name: str) -> nn.Linear:
        outputs, inputs = network.tensors[f"{name}.weight"].shape
        return nn.Linear(inputs, outputs)

    if "readout.weight" in network.tensors:
        return linear("readout")
    return nn.Sequential(linear("readout.0"), nn.ReLU(), linear("readout.2"))


def _recurrent(stock: Callable[..., nn.RNNBase], network: Network, readout: nn.Module) -> Model:
    inputs, both = network.tensors["rnn.weight_ih_l0"].shape[1], network.bidirectional
    rnn = stock(inputs, network.hidden, network.layers, batch_first=True, bidirectional=both)
    return (Bidirectional if both else Recognizer)(rnn, readout)


def _stack_rnn(kind: Callable[..., Model], network: Network, readout: nn.Module) -> Model:
    inputs = network.tensors["rnn.weight_ih_l0"].shape[1]
    module = kind(inputs, network.hidden, network.stack_width)
    module.readout = readout
    return module


def _cnn(network: Network, readout: nn.Module) -> Model:
    filters, _, width = network.tensors["conv.weight"].shape
    return Convolutional(network.token_count, filters, width, readout)


# Each gives a module of the right shapes around the readout.
_MODULES: dict[str, Callable[[Network, nn.Module], Model]] = {
    "srnn": partial(_recurrent, nn.RNN),
    "relu": partial(_recurrent, partial(nn.RNN, nonlinearity="relu")),
    "gru": partial(_recurrent, nn.GRU),
    "lstm": partial(_recurrent, nn.LSTM),
    "feedforward": Feedforward.shaped_like,
    "cnn": _cnn,
    "transformer": transformer_for,
    "stack-rnn": partial(_stack_rnn, StackRNN),
    "joulin-stack": partial(_stack_rnn, JoulinStack),
    "grefenstette-stack": partial(_stack_rnn, GrefenstetteStack),
}
