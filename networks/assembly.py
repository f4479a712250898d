"""Network -> torch module, by `load_state_dict` into stock parts."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from hardwire.networks.checkpoints import to_tensor
from hardwire.networks.network import Network
from hardwire.networks.recognizer import Recognizer
from hardwire.networks.stack_rnn import StackRNN

_STOCK: dict[str, Callable[..., nn.RNNBase]] = {
    "srnn": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
    "gru": nn.GRU,
    "lstm": nn.LSTM,
}


def assemble(network: Network, stepwise: bool) -> Recognizer:
    # On the meta device no weights are drawn, so the caller's random state is left alone.
    with torch.device("meta"):
        module = _empty_module(network)
        if "embedding.weight" in network.tensors:
            module.embedding = nn.Embedding(*network.tensors["embedding.weight"].shape)
        for name in {"h0", "c0"} & network.tensors.keys():
            setattr(module, name, torch.empty(network.tensors[name].shape))
    module.load_state_dict({name: to_tensor(t) for name, t in network.tensors.items()}, assign=True)
    module.stepwise, module._wiring, module._tokens = stepwise, network.wiring, network.tokens
    return module.eval()


def _empty_module(network: Network) -> Recognizer:
    symbols, hidden = network.tensors["rnn.weight_ih_l0"].shape[1], network.hidden
    readout: nn.Module = nn.Linear(hidden, network.logit_count)
    if "readout.0.bias" in network.tensors:
        inner = len(network.tensors["readout.0.bias"])
        last = nn.Linear(inner, network.logit_count)
        readout = nn.Sequential(nn.Linear(hidden, inner), nn.ReLU(), last)
    if network.stack_width:
        module = StackRNN(symbols, hidden, network.stack_width)
        module.readout = readout
        return module
    stock = _STOCK[network.architecture]
    return Recognizer(stock(symbols, hidden, network.layers, batch_first=True), readout)
