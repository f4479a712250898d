"""torch's own file format, read with `weights_only=True` so that nothing in a file is run."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.networks.dtypes import Array
from hardwire.networks.metadata import KEY

_MODULE_PARTS = ("_modules", "_parameters", "_buffers")


def to_tensor(array: Array) -> torch.Tensor:
    """A copy. torch cannot take NumPy's bfloat16, so its bits cross as integers."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


def to_array(tensor: torch.Tensor) -> Array:
    tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    if tensor.dtype == torch.bfloat16:
        bits: Array = tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return bits
    return tensor.numpy()


def write_checkpoint(path: Path, tensors: Mapping[str, Array], metadata: str) -> None:
    # Given a path, torch would write that name into the archive, and the bytes would vary.
    with path.open("wb") as file:
        torch.save({KEY: metadata} | {name: to_tensor(t) for name, t in tensors.items()}, file)


class _StandIn:
    """Takes the place of any class or function that a pickle names, and only keeps its state."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state


def read_checkpoint(source: str) -> tuple[dict[str, Array], str | None]:
    """Every tensor by its dotted path, and our metadata if the file has it."""
    try:
        unsafe = get_unsafe_globals_in_checkpoint(source) if zipfile.is_zipfile(source) else []
        stand_ins: list[Any] = [(type("StandIn", (_StandIn,), {}), name) for name in unsafe]
        with warnings.catch_warnings(action="ignore"), safe_globals(stand_ins):
            content = torch.load(source, map_location="cpu", weights_only=True)
        found = list(islice(_tensors(content, ()), limits.CHECKPOINT_PARTS.most + 1))
        limits.CHECKPOINT_PARTS.check(len(found), Place(source))
        tensors = {name: tensor for name, tensor in found if tensor is not None}
        limits.NETWORK_BYTES.check(sum(t.nbytes for t in tensors.values()), Place(source))
        if len(tensors) != sum(tensor is not None for _, tensor in found):
            raise HardwireError("two tensors have the same name", Place(source))
        metadata = content.get(KEY) if isinstance(content, dict) else None
        arrays = {name: to_array(tensor) for name, tensor in tensors.items()}
    except HardwireError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        cause = "not a torch file that opens without running code; it may be truncated"
        hint = "save the weights with torch.save(model.state_dict(), path)"
        raise HardwireError(f"{cause} ({type(error).__name__})", Place(source), hint=hint) from None
    return arrays, metadata if isinstance(metadata, str) else None


def _tensors(part: object, path: tuple[object, ...]) -> Iterator[tuple[str, torch.Tensor | None]]:
    """One item for each container too, so that a file which repeats them cannot run on."""
    if isinstance(part, torch.Tensor):
        yield ".".join(str(key) for key in path if key not in _MODULE_PARTS), part
        return
    part = getattr(part, "state", None) if isinstance(part, _StandIn) else part
    if isinstance(part, dict | list | tuple):
        yield "", None
        for key, value in part.items() if isinstance(part, dict) else enumerate(part):
            if not _is_bookkeeping(key, value):
                yield from _tensors(value, (*path, key))


def _is_bookkeeping(key: object, value: object) -> bool:
    """What training loops save beside a model, and a pickled nn.RNN's second list of weights."""
    if isinstance(value, dict) and "param_groups" in value:
        return True
    if not isinstance(key, str):
        return False
    if re.search(r"rng|random_state|optimizer|scheduler|^_flat_weights$", key):
        return not isinstance(value, torch.Tensor) or not value.is_floating_point()
    scores = value if isinstance(value, list | tuple) else [value]
    scalar = all(isinstance(score, torch.Tensor) and not score.ndim for score in scores)
    return scalar and bool(re.search(r"loss|acc|epoch|step|score|best", key))
