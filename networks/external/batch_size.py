"""Makes sure that a cell does the same for a batch of any size from 2 up.

The cell is exported with that size as a symbol, B. torch refuses if the code tests B. What remains
is to see that B only ever says how large a tensor is, and that no string reads another's values.
"""

from collections.abc import Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import SymInt, Tensor, nn
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map

from hardwire.base.progress import OutOfTime
from hardwire.networks.external.symbols import MIXES
from hardwire.networks.graph import NoRule

VARIES = "what the cell computes varies with the batch"
_BY_POSITION = {"arange", "eye", "tril", "triu"}  # their entries depend on where they stand
_LARGE = 251  # a prime, so that no likely shift or stride brings each string back to its own row


def require_any_size(
    module: nn.Module, example: tuple[Any, ...], namespaces: Iterable[dict[str, Any]]
) -> None:
    """Each tensor of `example` has the batch first. `namespaces` are the globals of its code."""
    size = torch.export.Dim("batch", min=2)
    with ExitStack() as undo:
        for namespace in namespaces:
            undo.enter_context(_symbolic_len(namespace))
        shapes = tree_map(lambda _: {0: size}, example)
        try:
            program = torch.export.export(module, example, dynamic_shapes=shapes)
        except (OutOfTime, MemoryError):
            raise
        except Exception:  # it was exported at a fixed size, so the symbol is the cause
            raise NoRule(VARIES) from None
    if not all(map(_treats_strings_alike, program.graph.nodes)):
        raise NoRule(VARIES)


def require_apart(module: nn.Module, example: tuple[Any, ...]) -> None:
    """`example` is for a batch of one. A roll by 3 mixes no strings in a batch of 3, as traced.

    Some strings of a large batch are given NaN, which every operation with a rule passes on.
    """
    marked = torch.rand(_LARGE, generator=torch.Generator().manual_seed(0)) < 0.5

    def large(tensor: Tensor) -> Tensor:
        copies = tensor.repeat_interleave(_LARGE, 0)
        copies[marked] = torch.nan
        return copies

    results = module(*tree_map(large, example))
    if any(result.reshape(_LARGE, -1)[~marked].isnan().any() for result in results):
        raise NoRule(MIXES)


def _treats_strings_alike(node: Node) -> bool:
    values = tree_leaves(node.meta.get("val"))
    numbers = [n for v in values for n in (v.shape if isinstance(v, Tensor) else [v])]
    symbolic = [n.node.expr for n in numbers if hasattr(n, "node") and n.node.expr.free_symbols]
    # Anything but a multiple of B, such as B // 100 or min(B, 100), sets some sizes apart.
    if not all(expression.as_coeff_Mul()[1].is_Symbol for expression in symbolic):
        return False
    name = getattr(node.target, "_opname", "").rstrip("_")
    if not name or not any(isinstance(value, Tensor) for value in values):
        return True
    # Among an operator's arguments, a shape is a list. A size that stands alone is used as a value.
    alone = (arg for arg in (*node.args, *node.kwargs.values()) if isinstance(arg, Node))
    used = any(isinstance(arg.meta.get("val"), SymInt) for arg in alone)
    return not used and not (symbolic and name in _BY_POSITION)


@contextmanager
def _symbolic_len(namespace: dict[str, Any]) -> Iterator[None]:
    """Python's own `len` must give an int, so `len(h)` alone would count as a test of B."""

    def length(sized: Sized) -> int:
        return sized.shape[0] if isinstance(sized, Tensor) and sized.ndim else len(sized)

    namespace.setdefault("len", length)
    try:
        yield
    finally:
        if namespace.get("len") is length:
            del namespace["len"]
