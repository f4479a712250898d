"""Network -> torch module, by `load_state_dict` into stock parts."""

from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from hardwire.networks.io.checkpoints import to_tensor
from hardwire.networks.model import Model
from hardwire.networks.network import Network


class Undrawn(TorchFunctionMode):
    """On the meta device torch draws normal numbers in Python code that takes seconds to import."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None if func is nn.init.normal_ else func(*args, **kwargs or {})


def assemble(network: Network, stepwise: bool, prefixes: bool) -> Model:
    def readout(inputs: int) -> nn.Module:
        if "readout.weight" in network.tensors:
            return nn.Linear(inputs, network.logit_count)
        inner = len(network.tensors["readout.0.bias"])
        return nn.Sequential(
            nn.Linear(inputs, inner), nn.ReLU(), nn.Linear(inner, network.logit_count)
        )

    # On the meta device no weights are drawn, so the caller's random state is left alone.
    with torch.device("meta"), Undrawn():
        module = network.definition.module(network.layout, readout)
        if "embedding.weight" in network.tensors:
            module.embedding = nn.Embedding(*network.tensors["embedding.weight"].shape)
        for name in {"h0", "c0"} & network.tensors.keys():
            setattr(module, name, torch.empty(network.tensors[name].shape))
    module.load_state_dict({name: to_tensor(t) for name, t in network.tensors.items()}, assign=True)
    module.stepwise, module.wiring, module.tokens = stepwise, network.wiring, network.tokens
    module.prefixes = prefixes
    return module.eval()
