"""Whether a graph's output is a logit or a probability, from the operators that it ends in."""

import re

import onnx
from onnx import inliner, numpy_helper

from hardwire.networks.io.description import OutputKind

_ENDINGS: dict[str, OutputKind] = {
    **dict.fromkeys(("Sigmoid", "HardSigmoid", "Softmax", "Hardmax"), "probability"),
    **dict.fromkeys(("QLinearSigmoid", "QLinearSoftmax"), "probability"),
    "LogSoftmax": "log-probability",
}
# These give some values of their first input, or an average of them.
_KEEPING = re.compile(
    r"Identity|Dropout|Cast(Like)?|Reshape|Flatten|(Uns|S)queeze|Transpose|Expand|Tile|Slice|Split"
    r"|Gather(ND|Elements)?|Reduce(Mean|Max|Min)|Clip|(Deq|Q)uantizeLinear"
)
# What comes out of a layer with weights is a logit, and a comparison gives 0 or 1.
_FRESH = re.compile(
    r".*(MatMul|Gemm|Conv).*|Einsum|RNN|GRU|.*LSTM|Shape|Size|Greater.*|Less.*|Equal|Arg(Max|Min)"
)
_CHANCY_NAME = re.compile(r"prob|sigmoid|softmax|confidence|likelihood", re.IGNORECASE)


def output_kind(model: onnx.ModelProto, output: str) -> OutputKind | None:
    """None if it is not plain: when, say, a sigmoid's result goes through more arithmetic."""
    graph = (inliner.inline_local_functions(model) if model.functions else model).graph
    kind = _kinds(graph, {}).get(output, "logit")
    return None if kind == "logit" and _CHANCY_NAME.search(output) else kind


def _kinds(
    graph: onnx.GraphProto, outer: dict[str, OutputKind | None]
) -> dict[str, OutputKind | None]:
    """Of every value. Nodes are stored in the order in which they can run."""
    kinds = dict(outer)
    stored = [(t.name, t) for t in graph.initializer]
    stored += [
        (n.output[0], a.t) for n in graph.node if n.op_type == "Constant" for a in n.attribute
    ]
    ones = {name for name, tensor in stored if _is_one(tensor)}
    made = {name for node in graph.node for name in node.output}
    for node in graph.node:
        given = [kinds.get(name, None if name in made else "logit") for name in node.input]
        for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            inner = _kinds(body, kinds)
            given += [inner.get(value.name, "logit") for value in body.output]
        kinds |= dict.fromkeys(filter(None, node.output), _kind(node, given, ones))
    return kinds


def _is_one(tensor: onnx.TensorProto) -> bool:
    small = tensor.data_type and all(size == 1 for size in tensor.dims)
    return bool(small and numpy_helper.to_array(tensor) == 1)


def _kind(
    node: onnx.NodeProto, given: list[OutputKind | None], ones: set[str]
) -> OutputKind | None:
    operator = node.op_type
    if operator in _ENDINGS:
        return _ENDINGS[operator]
    if not given or _FRESH.fullmatch(operator):
        return "logit"
    if _KEEPING.fullmatch(operator):
        return given[0]
    if operator in ("Concat", "Min", "Max", "Mean") and len(set(given)) == 1:
        return given[0]
    if operator == "Sub" and node.input[0] in ones and given[1:] == ["probability"]:
        return "probability"
    if operator == "Log" and given == ["probability"]:
        return "log-probability"
    if operator == "Exp" and given == ["log-probability"]:
        return "probability"
    # A sigmoid may be spelled out, with Exp or Softplus.
    plain = set(given) == {"logit"} and operator not in ("Exp", "Softplus")
    return "logit" if plain else None
