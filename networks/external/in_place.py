"""Refuses the changes in place that the exporter would misread.

It rewrites each as if the arguments were read first, and the result then written to every view.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hardwire.networks.dtypes import Array
from hardwire.networks.graph import NoRule


def require_known_views(program: ExportedProgram, after: tuple[Tensor, ...]) -> None:
    """The exporter does not follow `unsafe_chunk` and its like. And it traces a contiguous state,
    which `reshape` may share where it would copy another, or the reverse.
    """
    schemas = [n.target._schema for n in program.graph.nodes if hasattr(n.target, "_schema")]
    if any(schema.is_mutable for schema in schemas):
        if not all(part.is_contiguous() for part in after):
            raise NoRule("the cell works in place, and gives a state that is not contiguous")
        for name in (schema.name for schema in schemas if "unsafe" in schema.name):
            raise NoRule(f"the cell works in place, and uses `{name.removeprefix('aten::')}`")


class Overlaps(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Notes an operator that may read what it has just written. torch reports only some."""

    found = ""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        formals = func._schema.arguments
        given = dict(zip((formal.name for formal in formals), args, strict=False)) | (kwargs or {})
        entrywise = torch.Tag.pointwise in func.tags or func is torch.ops.aten.copy_.default
        for name in (f.name for f in formals if f.alias_info and f.alias_info.is_write):
            others = _tensors([value for key, value in given.items() if key != name])
            if any(_overlaps(x, others, entrywise) for x in _tensors(given.get(name))):
                self.found = func._opname
        return func(*args, **kwargs or {})


def _overlaps(written: Tensor, others: list[Tensor], entrywise: bool) -> bool:
    mine, storage = _places(written), written.untyped_storage().data_ptr()
    shared = (_places(x) for x in others if x.untyped_storage().data_ptr() == storage)
    return np.unique(mine).size < mine.size or any(
        np.isin(read, mine).any() and not (entrywise and np.array_equal(read, mine))
        for read in shared
    )


def _places(tensor: Tensor) -> Array:
    """Where each entry lies in its storage."""
    every = torch.arange(tensor.untyped_storage().nbytes() // tensor.element_size())
    return every.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).numpy()


def _tensors(values: Any) -> list[Tensor]:
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]
