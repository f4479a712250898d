"""torch's operators, in those of the graph. Each allows at least the rounding that torch does.

An operator that is not here has no rule, and is named.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx.node import map_aggregate, map_arg

from hardwire.base.progress import tick
from hardwire.networks.external.symbols import Builder, Symbols, Terms, Value
from hardwire.networks.graph import NoRule

# These only move the entries of their first argument.
_MOVES = {
    *("view", "_unsafe_view", "reshape", "expand", "squeeze", "unsqueeze", "t", "transpose"),
    *("permute", "slice", "select", "split", "unsafe_split", "split_with_sizes", "unbind"),
    *("unsafe_split_with_sizes", "cat", "stack", "flip", "roll", "repeat", "clone", "alias"),
    *("detach", "index", "index_select", "gather", "diagonal", "embedding"),
}
# These move those of their first two.
_OVERWRITES = {"slice_scatter", "select_scatter", "copy"}
# On constants, these give the same bits in any runtime. So they are computed here.
_EXACT = {
    *("add", "sub", "rsub", "mul", "neg", "abs", "relu", "clamp", "where", "tril", "triu", "eye"),
    *("zeros", "ones", "full", "scalar_tensor", "arange", "lift_fresh_copy", "_to_copy", "fill"),
}
_FILLED = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "fill"}


@dataclass(frozen=True)
class _Index:
    """The `argmax` of the one-hot token, which can only pick a row of a table."""


def interpret(
    program: ExportedProgram, builder: Builder, token: Symbols, state: Sequence[Symbols]
) -> list[Value]:
    """The program's results, for those arguments."""
    signature, rules = program.graph_signature, _Rules(builder, token)
    values: dict[Any, Any] = {}
    arguments, stored = iter([token, *state]), {**program.state_dict, **program.constants}
    specs, (*nodes, output) = iter(signature.input_specs), program.graph.nodes
    for node in nodes:
        tick()
        if node.op == "placeholder":
            target = next(specs).target
            values[node] = next(arguments) if target is None else stored[target]
        elif node.op != "call_function":
            raise NoRule("there is no rule for control flow inside a cell")
        else:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = rules.apply(node, args, kwargs)
    results = zip(signature.output_specs, output.args[0], strict=True)
    return [values[node] for spec, node in results if spec.kind.name == "USER_OUTPUT"]


class _Rules:
    """A public method other than `apply` is the rule for the operator of its name."""

    def __init__(self, builder: Builder, token: Symbols) -> None:
        self._graph, self._token = builder, token

    def apply(self, node: Any, args: Any, kwargs: Any) -> Any:
        if node.target is operator.getitem:
            return args[0][args[1]]
        name = node.target._opname if getattr(node.target, "namespace", "") == "aten" else ""
        if name == "_assert_tensor_metadata":
            return None
        kinds: set[type] = set()
        map_aggregate((args, kwargs), lambda value: kinds.add(type(value)))
        exact = name in _MOVES | _OVERWRITES | _EXACT and kwargs.get("alpha", 1) == 1
        if exact and not kinds & {Symbols, _Index}:
            return node.target(*args, **kwargs)
        result = node.meta.get("val")
        result = result[0] if isinstance(result, list | tuple) else result
        if name in _FILLED and Symbols not in map(type, args[1:]):
            like = torch.zeros_like(self._graph.named(args[0]), dtype=result.dtype)
            return node.target(like, *args[1:], **kwargs)
        moves = name in _MOVES | _OVERWRITES | {"_to_copy"}
        rule = getattr(self, name.lstrip("_"), None) if name != "apply" else None
        try:
            if not (moves or rule):
                raise NotImplementedError
            if name != "argmax" and result.dtype != self._graph.dtype:
                raise NoRule(f"`{name}` changes the cell's values to {result.dtype}")
            if _Index in kinds:
                return self._looked_up(name, *args[:2])
            return rule(*args, **kwargs) if rule else self._moved(node.target, name, args, kwargs)
        except (NotImplementedError, TypeError):  # or it has an option that the rule lacks
            raise NoRule(f"there is no rule for the operation `{name or node.target}`") from None

    def _moved(self, target: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
        count = 1 + (name in _OVERWRITES)
        named: Any = self._graph.named
        names = target(*map_aggregate(args[:count], named), *args[count:], **kwargs)
        return Symbols(names) if isinstance(names, Tensor) else list(map(Symbols, names))

    def _looked_up(self, name: str, table: Any, index: Any) -> Symbols:
        index = index[0] if name == "index" and len(index) == 1 else index
        count = self._token.names.shape[1]
        if name not in ("embedding", "index") or not isinstance(index, _Index):
            raise NotImplementedError
        if not isinstance(table, Tensor) or len(table) < count:
            raise NotImplementedError
        rows = self.mm(self._token, table[:count].reshape(count, -1))
        return Symbols(rows.names.view(-1, *table.shape[1:]))

    def argmax(self, x: Value, dim: int | None = None) -> _Index:
        if x is not self._token or dim not in (1, -1):
            raise NotImplementedError
        return _Index()

    def to_copy(self, x: Value, **_: Any) -> Value:
        return x

    # Sums of products.

    def _term(self, a: Value, b: Value = 1) -> Terms:
        names, weights = self._graph.terms(a, b)
        return names[..., None], weights[..., None]

    def _products(self, a: Value, b: Value) -> Terms:
        """Of the matrices (..., n, k) and (..., k, m), as (..., n, m, k)."""
        rows = _arranged(a, lambda t: t[..., :, None, :])
        return self._graph.terms(rows, _arranged(b, lambda t: t.mT[..., None, :, :]))

    def mm(self, a: Value, b: Value) -> Symbols:
        return self._graph.total(self._products(a, b))

    bmm = mm

    def mv(self, a: Value, b: Value) -> Symbols:
        return self._graph.total(self._graph.terms(a, b))

    dot = mv

    def addmm(self, bias: Value, a: Value, b: Value) -> Symbols:
        return self._graph.total(self._products(a, b), self._term(bias))

    baddbmm = addmm

    def trilinear(self, a: Value, weight: Value, b: Value, *axes: Any) -> Symbols:
        """`nn.Bilinear`, which sums over its first argument and then over its second."""
        if [list(some) for some in axes[:4]] != [[1, 3], [0], [1, 2], [2, 3]]:
            raise NotImplementedError
        first = _arranged(a, lambda t: t[:, None, None])
        return self.mv(
            self.mv(first, _arranged(weight, lambda t: t.mT)), _arranged(b, lambda t: t[:, None])
        )

    def add(self, a: Value, b: Value, alpha: float = 1) -> Symbols:
        # As one operation, a gate that is shut keeps its state exactly, and so for any length.
        for gate, old, new in (*_blends(a, b), *_blends(b, a)) if alpha == 1 else ():
            with suppress(NoRule):  # the gate is no sigmoid
                return self._graph.each("blend", gate, old, new)
        total = self._graph.total(self._term(a), self._term(b, alpha))
        return replace(total, difference=(a, b) if alpha == -1 else ())

    def sub(self, a: Value, b: Value, alpha: float = 1) -> Symbols:
        return self.add(a, b, -alpha)

    def rsub(self, a: Value, b: Value, alpha: float = 1) -> Symbols:
        return self.add(b, a, -alpha)

    def neg(self, x: Value) -> Symbols:
        return self.mul(x, -1)

    def mul(self, a: Value, b: Value) -> Symbols:
        if isinstance(a, Symbols) and isinstance(b, Symbols):
            return replace(
                self.pow(a, 2) if a is b else self._graph.each("multiply", a, b), factors=(a, b)
            )
        return self._graph.total(self._term(a, b))

    def div(self, a: Value, b: Value) -> Symbols:
        if not isinstance(b, Symbols):
            fraction, exponent = (numbers := self._graph.numbers(b)).frexp()
            if (fraction.abs() == 0.5).all() and exponent.abs().max() < 100:  # powers of two
                return self.mul(a, 1 / numbers)
        return self._graph.each("multiply", a, self.pow(b, -1))

    def sum(self, x: Value, dim: Sequence[int] | None = None, keepdim: bool = False) -> Symbols:
        names = self._graph.named(x)
        axes = [axis % names.ndim for axis in dim or range(names.ndim)]
        rows = names.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes))
        total = self._graph.total(self._graph.terms(Symbols(rows), 1)).names
        kept = [1 if axis in axes else size for axis, size in enumerate(names.shape)]
        return Symbols(total.view(kept) if keepdim else total)

    def mean(self, x: Value, dim: Sequence[int] | None = None, keepdim: bool = False) -> Symbols:
        total = self.sum(x, dim, keepdim)
        return self.div(total, self._graph.named(x).numel() // total.names.numel())

    # Elementwise operations.

    def tanh(self, x: Value) -> Symbols:
        return self._graph.each("tanh", x)

    def sigmoid(self, x: Value) -> Symbols:
        return self._graph.each("sigmoid", x)

    def relu(self, x: Value) -> Symbols:
        return self._graph.each("relu", x)

    def exp(self, x: Value) -> Symbols:
        return self._graph.each("exp", x)

    def softplus(self, x: Value, beta: float = 1, threshold: float = 20) -> Symbols:
        if (beta, threshold) != (1, 20):
            raise NotImplementedError
        return self._graph.each("softplus", x)

    def silu(self, x: Value) -> Symbols:
        return self._graph.each("silu", x)

    def lerp(self, start: Value, end: Value, weight: Value) -> Symbols:
        return self._graph.each("blend", weight, end, start)

    def pow(self, x: Value, exponent: Any) -> Symbols:
        if not isinstance(exponent, int | float) or exponent not in (2, -1, 0.5, -0.5):
            raise NotImplementedError
        return self._graph.each("power", x, exponent=float(exponent))

    def sqrt(self, x: Value) -> Symbols:
        return self.pow(x, 0.5)

    def rsqrt(self, x: Value) -> Symbols:
        return self.pow(x, -0.5)

    def reciprocal(self, x: Value) -> Symbols:
        return self.pow(x, -1)

    # torch computes these four with no more rounding than their forms in relu allow.

    def maximum(self, a: Value, b: Value) -> Symbols:
        return self.add(b, self.relu(self.sub(a, b)))

    def minimum(self, a: Value, b: Value) -> Symbols:
        return self.sub(b, self.relu(self.sub(b, a)))

    def abs(self, x: Value) -> Symbols:
        return self.leaky_relu(x, -1)

    def leaky_relu(self, x: Value, negative_slope: float = 0.01) -> Symbols:
        return self.sub(self.relu(x), self.relu(self.neg(x)), negative_slope)

    def clamp(self, x: Value, min: Value | None = None, max: Value | None = None) -> Value:
        x = x if min is None else self.maximum(x, min)
        return x if max is None else self.minimum(x, max)

    def hardtanh(self, x: Value, min_val: float = -1, max_val: float = 1) -> Value:
        return self.clamp(x, min_val, max_val)

    # Normalisation.

    def native_layer_norm(
        self, x: Value, shape: Sequence[int], weight: Value | None, bias: Value | None, eps: float
    ) -> list[Symbols]:
        plain = self._graph.rows("standardize", x, len(shape), epsilon=eps, centred=True)
        return [self._scaled(plain, weight, bias)]

    def rms_norm(
        self, x: Value, shape: Sequence[int], weight: Value | None = None, eps: float | None = None
    ) -> Symbols:
        epsilon = torch.finfo(self._graph.dtype).eps if eps is None else eps
        plain = self._graph.rows("standardize", x, len(shape), epsilon=epsilon, centred=False)
        return self._scaled(plain, weight, None)

    def _scaled(self, x: Symbols, weight: Value | None, bias: Value | None) -> Symbols:
        terms = [self._term(x, 1 if weight is None else weight)]
        return self._graph.total(*terms, *([] if bias is None else [self._term(bias)]))


def _blends(a: Value, b: Value) -> Iterator[tuple[Value, Value, Value]]:
    """Each way to read a + b as gate * old + (1 - gate) * new, or as gate * (old - new) + new."""
    for gate, old in permutations(getattr(a, "factors", ()), 2):
        if old.difference and old.difference[1] is b:
            yield gate, old.difference[0], b
        for rest, new in permutations(getattr(b, "factors", ()), 2):
            one, taken = rest.difference or (0, 0)
            if taken is gate and isinstance(one, int | float) and one == 1:
                yield gate, old, new


def _arranged(value: Any, move: Callable[[Tensor], Tensor]) -> Value:
    return Symbols(move(value.names)) if isinstance(value, Symbols) else move(value)
