"""Writes the nodes of an ONNX graph, one call for each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from hardwire.base.extras import needing
from hardwire.networks.dtypes import Array

with needing("onnx"):
    import onnx
    from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 17, 8
END = 2**63 - 1  # of a slice

# The name of a value, or else a constant: integers are int64 and all other numbers float32.
Input = str | float | Sequence[float] | Array


class Builder:
    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._numbers = numbers or count()

    def __call__(self, operator: str, *inputs: Input, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, outputs: int, operator: str, *inputs: Input, **attributes: Any) -> list[str]:
        given = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        names = [f"{operator}_{next(self._numbers)}" for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, given, names, **attributes))
        return names

    def inner(self) -> "Builder":
        """For the body of a loop, whose names must differ from those around it."""
        return Builder(self._numbers)

    def size(self, value: str, axis: int) -> str:
        """The size of one axis, as a vector of one number."""
        return self("Shape", value, start=axis, end=axis + 1)

    def part(self, value: str, axis: int, begin: int, end: int = END) -> str:
        return self("Slice", value, [begin], [end], [axis])

    def linear(self, name: str, value: str, parts: Sequence[str] = (".weight", ".bias")) -> str:
        weight, bias = (name + part for part in parts)
        return self("Add", self("MatMul", value, self("Transpose", weight)), bias)

    def two_layers(self, name: str, value: str) -> str:
        return self.linear(f"{name}.2", self("Relu", self.linear(f"{name}.0", value)))

    def between(self, before: Sequence[int], tokens: str, after: Sequence[int]) -> str:
        """Each string of (batch, length), with some tokens at each end."""
        if not (before or after):
            return tokens
        shape = self("Concat", self.size(tokens, 0), [1], axis=0)
        first, last = ([self("Expand", end, shape)] if end else [] for end in (before, after))
        return self("Concat", *first, tokens, *last, axis=1)

    def graph(
        self,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Mapping[str, onnx.ValueInfoProto],
        tensors: Mapping[str, Array] | None = None,
    ) -> onnx.GraphProto:
        """`outputs` gives the name and the type under which each of some values leaves."""
        named = [helper.make_node("Identity", [value], [to.name]) for value, to in outputs.items()]
        weights = [numpy_helper.from_array(t, name) for name, t in (tensors or {}).items()]
        nodes = self._nodes + named
        return helper.make_graph(nodes, "hardwire", inputs, list(outputs.values()), weights)

    def _constant(self, value: Input) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        return self("Constant", value=numpy_helper.from_array(array))


def typed(name: str, dtype: type, *shape: str | int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    opset = helper.make_opsetid("", _OPSET)
    return helper.make_model(graph, opset_imports=[opset], ir_version=_IR_VERSION)
