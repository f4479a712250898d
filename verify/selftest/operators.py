"""The operations that the selftest probes, as each runtime carries them out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.networks.layouts import Sizes

if TYPE_CHECKING:
    from hardwire.networks.onnx.builder import Builder

Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Torch:
    gradients: bool  # torch picks other kernels when it records them

    def step(self, kind: str, weights: Weights, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        """One step of a stock layer on (batch, inputs). A state is (batch, hidden), or two such."""
        sizes = Sizes(x.shape[1], hidden=state[0].shape[1])
        module = ARCHITECTURES[kind].module(sizes, nn.Identity).get_submodule("rnn").to(x.dtype)
        module.load_state_dict(weights)
        before = tuple(part[None] for part in state)
        with torch.set_grad_enabled(self.gradients):
            _, after = module(x[:, None], before if state[1:] else before[0])
        return [part[0].detach() for part in (after if state[1:] else [after])]

    def apply(self, operator: str, x: Tensor) -> Tensor:
        return x.softmax(-1) if operator == "Softmax" else getattr(torch, operator.lower())(x)

    def linear(self, x: Tensor, weight: Tensor) -> Tensor:
        return nn.functional.linear(x, self._tracked(weight)).detach()

    def batched(self, matrices: Tensor, columns: Tensor) -> Tensor:
        return self._tracked(matrices).bmm(columns).detach()

    def convolve(self, x: Tensor, weight: Tensor, tanh: bool = False) -> Tensor:
        sums = nn.functional.conv1d(x, self._tracked(weight)).detach()
        return sums.tanh() if tanh else sums

    def _tracked(self, weight: Tensor) -> Tensor:
        return weight.clone().requires_grad_(self.gradients)


@dataclass(frozen=True)
class Onnxruntime:
    optimised: bool  # its optimiser fuses operators, and so picks other kernels

    def step(self, kind: str, weights: Weights, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        from hardwire.networks.onnx.recurrent import layer

        def write(op: "Builder", inputs: str, *before: str) -> list[str]:
            return layer(op, kind, state[0].shape[1], ["l0"], inputs, before)[1:]

        named = {f"rnn.{name}": weight for name, weight in weights.items()}
        return [part[0] for part in self._run(write, named, *(t[None] for t in (x, *state)))]

    def apply(self, operator: str, x: Tensor) -> Tensor:
        return self._run(lambda op, x: [op(operator, x)], {}, x)[0]

    def linear(self, x: Tensor, weight: Tensor) -> Tensor:
        weights = {"w.weight": weight, "w.bias": weight.new_zeros(len(weight))}
        return self._run(lambda op, x: [op.linear("w", x)], weights, x)[0]

    def batched(self, matrices: Tensor, columns: Tensor) -> Tensor:
        return self._run(lambda op, a, b: [op("MatMul", a, b)], {}, matrices, columns)[0]

    def convolve(self, x: Tensor, weight: Tensor, tanh: bool = False) -> Tensor:
        last = "Tanh" if tanh else "Identity"
        return self._run(lambda op, x: [op(last, op("Conv", x, "w"))], {"w": weight}, x)[0]

    def average(self, x: Tensor, masked: bool) -> Tensor:
        """Attention on (positions, size) with all scores 0. Without a mask one query is enough."""
        from hardwire.networks.onnx.attention import attend

        queries = torch.zeros_like(x if masked else x[:1])
        inputs = (part[None, None] for part in (queries, x.T, x))
        (means,) = self._run(lambda op, q, k, v: [attend(op, q, k, v, masked)], {}, *inputs)
        return means[0, 0].expand_as(x)

    def _run(self, write: Callable[..., list[str]], weights: Weights, *xs: Tensor) -> list[Tensor]:
        """`write` adds nodes that take the names of `xs` to the names of the results."""
        from hardwire.networks.onnx.builder import Builder, model_of, typed
        from hardwire.networks.onnx.session import Session

        op, inputs = Builder(), {f"x{n}": x.contiguous().numpy() for n, x in enumerate(xs)}
        outputs = {y: typed(f"y{n}", np.float32) for n, y in enumerate(write(op, *inputs))}
        for output in outputs.values():
            output.type.tensor_type.ClearField("shape")
        given = [typed(name, np.float32, *x.shape) for name, x in inputs.items()]
        graph = op.graph(given, outputs, {name: t.numpy() for name, t in weights.items()})
        results = Session(model_of(graph), "<selftest>", self.optimised).run(inputs)
        return list(map(torch.from_numpy, results))


Operators = Torch | Onnxruntime
