"""Tells whether two traced graphs are one function, however their sums are grouped and ordered.

Each value becomes an integer modulo 2^64. Sums and products keep their laws there, and any other
operation is a hash of its arguments. So no difference is too small to show, and nothing saturates.
"""

import zlib

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Graph, Node, in_order


def fingerprint(graph: Graph) -> bytes:
    rng, inputs = np.random.default_rng(0), [graph.token, *(part.value for part in graph.state)]
    values = {x: rng.integers(2**64, size=x.size, dtype=np.uint64) for x in inputs}
    outputs = [graph.logits, *(part.next for part in graph.state)]
    for node in in_order(outputs, inputs):
        values[node] = _value(node, [values[x] for x in node.args])
    return b"".join(values[node].tobytes() for node in outputs)


def _value(node: Node, args: list[Array]) -> Array:
    result = np.zeros(node.size, np.uint64)
    match node.op:
        case "constant":
            return _numbers(node.data["values"])
        case "slice":
            return args[0][node.data["start"] : node.data["stop"]]
        case "multiply":
            return np.asarray(args[0] * args[1])
        case "sum":
            for weight, x in zip(node.data["weights"], args, strict=True):
                rows, columns, factors = weight.entries(len(x))
                np.add.at(result, rows, _numbers(factors) * x[columns])
            return result
        case "standardize":  # each result depends on the whole row
            args = [args[0], _hashed(args[0]).sum(keepdims=True)]
    result += np.uint64(zlib.crc32(f"{node.op} {node.data}".encode()))
    for x in args:
        result = _hashed(_hashed(result) + x)
    return result


def _numbers(values: Array) -> Array:
    """0 and 1 keep their meanings. The rest are odd, so that no product of them vanishes."""
    odd = _hashed(values.astype(np.float64).view(np.uint64)) | np.uint64(1)
    return np.where(values == 0, np.uint64(0), np.where(values == 1, np.uint64(1), odd))


def _hashed(x: Array) -> Array:
    for _ in range(3):
        x = (x ^ (x >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return x
