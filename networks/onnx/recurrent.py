"""The recurrent architectures: ONNX's own RNN, GRU and LSTM, and a Loop for the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from hardwire.networks.architectures.recurrent import Recurrent
from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.networks.network import Network
from hardwire.networks.onnx.builder import Builder, typed

# For each of torch's layers, ONNX's operator, where torch keeps each of its gates, and attributes.
_OPERATORS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "torch.nn:RNN": ("RNN", [0], {}),
    "torch.nn:GRU": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "torch.nn:LSTM": ("LSTM", [0, 3, 1, 2], {}),
}
STOCK = {
    name: a
    for name, a in ARCHITECTURES.items()
    if isinstance(a, Recurrent) and a.stock in _OPERATORS
}


def layer(
    op: Builder, architecture: str, hidden: int, names: Sequence[str], x: str, state: Sequence[str]
) -> list[str]:
    """One layer on `x` (length, batch, inputs), from `state` (directions, batch, hidden each).

    `names` end the tensors of each direction, such as "l0". This gives the outputs (length,
    directions, batch, hidden), and then the last state.
    """
    operator, order, attributes = _OPERATORS[STOCK[architecture].stock]
    if architecture == "relu":
        attributes = {"activations": ["Relu"] * len(names)}

    def arranged(kind: str, *columns: int) -> str:
        gates = (op("Reshape", f"rnn.{kind}_{name}", [1, len(order), hidden, -1]) for name in names)
        ordered = op("Gather", op("Concat", *gates, axis=0), order, axis=1)
        return op("Reshape", ordered, [len(names), len(order) * hidden, *columns])

    weights = arranged("weight_ih", -1), arranged("weight_hh", -1)
    biases = op("Concat", arranged("bias_ih"), arranged("bias_hh"), axis=1)
    direction = "bidirectional" if names[1:] else "forward"
    attributes = {**attributes, "direction": direction, "hidden_size": hidden}
    return op.several(1 + len(state), operator, x, *weights, biases, "", *state, **attributes)


def recurrent(op: Builder, network: Network, tokens: str) -> str:
    # onnxruntime aborts on an empty axis. It is padded to 1, and the result there is not used.
    batch, empty = op.size(tokens, 0), op("Equal", op("Shape", tokens), [0, 0])
    tokens = op(
        "Pad", tokens, op("Concat", [0, 0], op("Cast", empty, to=TensorProto.INT64), axis=0)
    )
    x = _inputs(op, network, tokens)
    ways = ("", "_reverse")[: 1 + network.bidirectional]
    for k in range(network.layers):
        state = [
            _initial(op, network, name, tokens, k * len(ways), len(ways))
            for name in STOCK[network.architecture].starts
        ]
        names = [f"l{k}{way}" for way in ways]
        outputs, last, *_ = layer(op, network.architecture, network.hidden, names, x, state)
        if k + 1 < network.layers:
            x = op("Transpose", outputs, perm=[0, 2, 1, 3])
            x = op("Reshape", x, [0, 0, len(ways) * network.hidden])
    if network.wiring.read_at == "last":
        last = op("Gather", outputs, -1)
    last = op("Transpose", op("Where", op("Gather", empty, 1), state[0], last), perm=[1, 0, 2])
    return op("Slice", op("Flatten", last), [0], batch, [0])


def stack_rnn(op: Builder, network: Network, tokens: str) -> str:
    """The equations of stack_rnn.py as they stand: the stack is a cell deeper after each step."""
    x, width = _inputs(op, network, tokens), network.stack_width
    hidden = op("Gather", _initial(op, network, "h0", tokens, 0, 1), 0)
    bottom = op("ConstantOfShape", op("Concat", [1], op.size(tokens, 0), [width], axis=0))

    do = op.inner()
    driven = do.linear("rnn.", do("Gather", x, "step"), ("weight_ih_l0", "bias_ih_l0"))
    read = do("Add", "hidden", do.linear("stack.read", do("Gather", "stack", 0)))
    after = do("Tanh", do("Add", driven, do.linear("rnn.", read, ("weight_hh_l0", "bias_hh_l0"))))
    push, pop = do.several(2, "Split", do("Softmax", do.linear("stack.action", after)), axis=1)
    value = do("Unsqueeze", do("Sigmoid", do.linear("stack.value", after)), [0])
    pushed = do("Mul", push, do("Concat", value, "stack", axis=0))
    popped = do("Mul", pop, do("Concat", do.part("stack", 0, 1), bottom, bottom, axis=0))
    stack = do("Add", pushed, popped)
    if depth := network.wiring.stack_depth:
        stack = do.part(stack, 0, 0, depth)

    def carried(end: str) -> list[Any]:
        return [
            typed(f"going{end}", np.bool_),
            typed(f"hidden{end}", np.float32, "batch", network.hidden),
            typed(f"stack{end}", np.float32, f"depth{end}", "batch", width),
        ]

    results = dict(zip(("going", after, stack), carried("_after"), strict=True))
    body = do.graph([typed("step", np.int64), *carried("")], results)
    steps = op("Squeeze", op.size(tokens, 1), [0])
    return op.several(2, "Loop", steps, "", hidden, bottom, body=body)[0]


def linear(op: Builder, network: Network, tokens: str) -> str:
    shape = op("Concat", op.size(tokens, 0), [network.hidden, 1], axis=0)
    do = op.inner()
    matrices = do("Gather", "transition.weight", do("Gather", tokens, "step", axis=1))
    going = [typed(f"going{end}", np.bool_) for end in ("", "_after")]
    hidden = [
        typed(f"hidden{end}", np.float32, "batch", network.hidden, 1) for end in ("", "_after")
    ]
    results = {"going": going[1], do("MatMul", matrices, "hidden"): hidden[1]}
    body = do.graph([typed("step", np.int64), going[0], hidden[0]], results)
    steps, start = op("Squeeze", op.size(tokens, 1), [0]), op("Unsqueeze", "h0", [1])
    return op("Squeeze", op("Loop", steps, "", op("Expand", start, shape), body=body), [2])


def _inputs(op: Builder, network: Network, tokens: str) -> str:
    """(batch, length) -> (length, batch, inputs)."""
    tokens = op("Transpose", tokens)
    if "embedding.weight" in network.tensors:
        return op("Gather", "embedding.weight", tokens)
    return op("OneHot", tokens, network.token_count, [0.0, 1.0])


def _initial(op: Builder, network: Network, name: str, tokens: str, first: int, rows: int) -> str:
    """Some rows of h0 or c0, as (rows, batch, hidden)."""
    shape = op("Concat", [rows], op.size(tokens, 0), [network.hidden], axis=0)
    if name not in network.tensors:
        return op("ConstantOfShape", shape)
    return op("Expand", op("Unsqueeze", op.part(name, 0, first, first + rows), [1]), shape)
