"""Which of a checkpoint's tensors are the model, and the weights that they stand for."""

import re
from collections.abc import Mapping

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.io.contents import Contents
from hardwire.networks.io.description import Description, is_under

# The older weight_norm, and the one in torch.nn.utils.parametrizations.
_NORMS = (
    (re.compile(r"(.*weight\w*)_g"), r"\1_v", r"\1"),
    (
        re.compile(r"(.*)parametrizations\.(\w+)\.original0"),
        r"\1parametrizations.\2.original1",
        r"\1\2",
    ),
)


def unused_copies(contents: Contents, description: Description, source: str) -> list[str]:
    """The paths to leave out, where a file holds several models: a best and a last, say."""
    copies, chosen = _copies(contents, description), description.weights
    if chosen is None:
        for name, tensors in copies.items():
            if not all(map(np.array_equal, tensors, next(iter(copies.values())))):
                cause = f"{name} is one of {len(copies)} models in this file; choose with --weights"
                raise description.refusal(
                    f"{cause} {' or '.join(copies)}", source, weights=next(iter(copies))
                )
        return list(copies)[1:]
    if chosen in copies:
        return [name for name in copies if name != chosen]
    if not any(is_under(name, chosen) for name in contents.tensors):
        tops = dict.fromkeys(name.partition(".")[0] for name in contents.tensors)
        cause = f"there are no weights under {chosen}; there are some under {', '.join(tops)}"
        raise description.refusal(cause, source)
    return [name for name in (*contents.tensors, *contents.remarks) if not is_under(name, chosen)]


def _copies(contents: Contents, description: Description) -> dict[str, list[Array]]:
    """State dicts or modules of one shape, each with a recurrent layer and a matrix besides."""
    held: dict[str, dict[str, Array]] = {}
    for name, holder in contents.holders.items():
        if contents.tensors[name].ndim and not description.ignores(name):
            held.setdefault(holder, {})[name] = contents.tensors[name]
    models = {
        holder: list(tensors.values())
        for holder, tensors in held.items()
        if holder
        and any("weight_hh" in name for name in tensors)
        and any(t.ndim == 2 and not re.search("weight_[ih]h", n) for n, t in tensors.items())
    }
    shapes = {tuple(tensor.shape for tensor in tensors) for tensors in models.values()}
    return models if len(models) > 1 and len(shapes) == 1 else {}


def folded(stored: Mapping[str, Array]) -> dict[str, Array]:
    """With each pruned or weight-normalised tensor computed as the module does before it runs."""
    tensors = dict(stored)
    for name in stored:
        weight, mask = name.removesuffix("_orig"), name.removesuffix("orig") + "mask"
        if weight != name and mask in stored and stored[mask].shape == stored[name].shape:
            tensors[weight] = tensors.pop(name) * tensors.pop(mask).astype(stored[name].dtype)
    for name in list(tensors):
        for pattern, direction, weight in _NORMS:
            match = pattern.fullmatch(name)
            if not match or (other := match.expand(direction)) not in tensors:
                continue
            if (result := _weight_norm(tensors[other], tensors[name])) is not None:
                del tensors[name], tensors[other]
                tensors[match.expand(weight)] = result
    return tensors


def _weight_norm(direction: Array, size: Array) -> Array | None:
    """By torch's own kernel, so that each bit is the same. The shape of `size` gives the axis."""
    import torch

    from hardwire.networks.io.checkpoints import to_array, to_tensor

    axes: dict[tuple[int, ...], int] = {(): -1}
    for axis in reversed(range(direction.ndim)):
        shape = tuple(n if k == axis else 1 for k, n in enumerate(direction.shape))
        axes[shape] = axis
    if size.shape not in axes or size.dtype != direction.dtype or size.dtype.kind in "iubc":
        return None
    return to_array(torch._weight_norm(to_tensor(direction), to_tensor(size), axes[size.shape]))
