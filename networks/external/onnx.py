"""Another program's ONNX graph that predicts the next symbol, as a module."""

from typing import Any

import numpy as np
import torch

from hardwire.networks.external.calling import Caller
from hardwire.networks.external.module import BoundModule, Module
from hardwire.networks.external.network import Code, External
from hardwire.networks.io.description import ONNX_KEYS
from hardwire.networks.onnx.acceptor import OnnxAcceptor


class Predicting(Code):
    name = "ONNX graph"
    more_keys = ("ignore", *ONNX_KEYS)

    def __init__(self, model: Any) -> None:
        self._model, self.caller = model, Caller()

    def bound(self, network: External) -> BoundModule:
        outputs = network.wiring.outputs or network.head_type.outputs(network.metadata.alphabet)
        description = network.description.adding(outputs=outputs)
        graph = OnnxAcceptor(self._model, network.source, network.wiring, description)

        def logits(tokens: torch.Tensor) -> torch.Tensor:
            values = graph.values(tokens.numpy())
            if graph.output_kind != "logit":
                with np.errstate(divide="ignore"):
                    values = np.log(values) if graph.output_kind == "probability" else values
                    if not network.head_type.is_model:  # each probability stands alone
                        values = values - np.log(-np.expm1(values.clip(max=0)))
            return torch.tensor(values)

        return BoundModule(Module(logits), network)
