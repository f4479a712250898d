"""What a network computes, as plain data: named state, a step and a readout.

Every value is a vector. A *domain* gives the operations a meaning, such as intervals or SMT terms,
with one method for each. An operation that a domain lacks raises `NoRule`, and has no default.

Operations are as large as the arguments about rounding need. A runtime may add the terms of one
`sum` in any order, and may compute a fused gate in several ways, so neither is taken apart.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.sparse import Matrix, Sparse

# Each operation, with its arguments and then its data. These act on each coordinate apart:
ELEMENTWISE = {
    "tanh",
    "sigmoid",
    "relu",
    "silu",
    "softplus",
    "exp",
    "add",
    "softmax",  # (mine, other): the first entry of a softmax of two
    "power",  # (x; exponent): 2, -1, 1/2 or -1/2
    "multiply",
    "maximum",
    "accumulate",  # (forget, cell, addition): an LSTM's forget * cell + addition
    "blend",  # (gate, old, new): a GRU's gate * old + (1 - gate) * new
}
OPERATIONS = ELEMENTWISE | {
    "constant",  # (; values)
    "slice",  # (x; start, stop)
    "gather",  # (x; indices)
    "pool",  # (x; size): the sum of each run of that size
    "normalize",  # (x; size, epsilon, mean): each run over the root of its squares' sum or mean
    "standardize",  # (x; epsilon, centred): a stock LayerNorm or RMSNorm, less its weights
    "sum",  # (x, y, ...; weights): weights[0] @ x + weights[1] @ y + ...
    "lookup",  # (token; weights): the same for a one-hot token, with no arithmetic
    "select",  # (token, x; weights): weights[token] @ x, with the matrices one under another
    "shift",  # (window, x): drops the window's oldest entries, and appends x
    # These remember their arguments at other steps. The stock modules give their equations.
    "stack",  # (push, pop, value; depth): the top cell after this step
    "scalar_stacks",  # (actions, values): the top two cells of each
    "weighted_stack",  # (push, pop, value): the top, to a total strength of 1
    "attention",  # (queries, keys and values side by side; settings)
}


class NoRule(Exception):
    """A network is outside what a domain or a graph can express; the argument says how."""


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    size: int
    args: tuple["Node", ...] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    number: int = field(default_factory=count().__next__)  # above those of its arguments

    def __post_init__(self) -> None:
        sizes = [x.size for x in self.args]
        if self.op in ELEMENTWISE and set(sizes) != {self.size}:
            raise NoRule(f"the arguments of `{self.op}` differ in size")
        if self.op == "sum" and [w.size / self.size for w in self.data["weights"]] != sizes:
            raise NoRule("the weights of a `sum` do not fit its arguments")
        if self.op == "stack" and sizes != [1, 1, self.size]:
            raise NoRule("a `stack` takes one push, one pop and a value")
        # The rules for the fused gates rest on gates and additions of at most 1.
        if self.op in ("accumulate", "blend") and self.args[0].op != "sigmoid":
            raise NoRule(f"the gate of `{self.op}` is not a sigmoid")
        if self.op == "accumulate" and not self.args[2].is_squashed:
            raise NoRule("what `accumulate` adds may be larger than 1")

    @property
    def is_squashed(self) -> bool:
        """Whether it is a tanh, a sigmoid or a product of those."""
        product = self.op == "multiply" and all(arg.is_squashed for arg in self.args)
        return product or self.op in ("tanh", "sigmoid")

    def chunks(self, parts: int) -> list["Node"]:
        size = self.size // parts
        return [self.part(start, start + size) for start in range(0, self.size, size)]

    def part(self, start: int, stop: int) -> "Node":
        if self.op != "sum":
            return Node("slice", stop - start, (self,), {"start": start, "stop": stop})
        weights = [weight.rows(start, stop) for weight in self.data["weights"]]
        return Node("sum", stop - start, self.args, {"weights": weights}, self.name)


Term = tuple[Matrix, Node]  # a matrix, and the value that it multiplies


def each(op: str, *args: Node) -> Node:
    """An operation whose result has the size of its first argument."""
    return Node(op, args[0].size, args)


def total(*terms: Term, name: str = "") -> Node:
    weights = [Sparse.of(matrix) for matrix, _ in terms]
    return Node("sum", len(weights[0]), tuple(x for _, x in terms), {"weights": weights}, name)


def bias(vector: Matrix) -> Term:
    return vector, Node("constant", 1, data={"values": np.ones(1)})


def plus(x: Node) -> Term:
    return Sparse.identity(x.size), x


def linear(tensors: Mapping[str, Matrix], prefix: str, x: Node, *more: Term) -> Node:
    """A stock Linear on `x`, whose tensors' names begin with `prefix`, and any more terms."""
    terms = (tensors[f"{prefix}weight"], x), bias(tensors[f"{prefix}bias"]), *more
    return total(*terms, name=prefix[:-1])


def embedded(tensors: Mapping[str, Array], token: Node) -> Node:
    """The token's row of the embedding, if there is one."""
    if (table := tensors.get("embedding.weight")) is None:
        return token
    return Node("lookup", table.shape[1], (token,), {"weights": [Sparse.of(table.T)]})


def read_out(tensors: Mapping[str, Matrix], x: Node) -> Node:
    if "readout.weight" in tensors:
        return linear(tensors, "readout.", x)
    return linear(tensors, "readout.2.", each("relu", linear(tensors, "readout.0.", x)))


def given(name: str, size: int) -> Node:
    """A token, or a part of the state as a step finds it."""
    return Node("input", size, name=name)


class State(NamedTuple):
    value: Node
    initial: Array
    next: Node  # from the state and the token


class Graph(NamedTuple):
    token: Node  # one-hot
    state: Sequence[State]
    logits: Node  # from the state
    before: tuple[int, ...] = ()  # tokens that are fed ahead of every string
    after: tuple[int, ...] = ()  # and behind it


def in_order(outputs: Iterable[Node], known: Iterable[Node]) -> list[Node]:
    """What must be computed to get from `known` to `outputs`, each after its arguments."""
    found, pending, known = set(), list(outputs), set(known)
    while pending:
        if (node := pending.pop()) not in known and node not in found:
            found.add(node)
            pending += node.args
    return sorted(found, key=lambda node: node.number)


def rule_for(domain: object, op: str) -> Callable[..., Any]:
    rule: Callable[..., Any] | None = getattr(domain, op, None) if op in OPERATIONS else None
    if rule is None:
        raise NoRule(f"there is no rule for the operation `{op}`")
    return rule


def evaluate(domain: object, outputs: Sequence[Node], known: Mapping[Node, Any]) -> list[Any]:
    values = dict(known)
    for node in in_order(outputs, known):
        values[node] = rule_for(domain, node.op)(*(values[x] for x in node.args), **node.data)
    return [values[node] for node in outputs]
