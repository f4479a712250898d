"""torch's own file format, read with `weights_only=True` so that nothing in a file is run."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.networks.dtypes import DTYPES, Array
from hardwire.networks.metadata import KEY

_MODULE_PARTS = ("_modules", "_parameters", "_buffers")
_PLAIN = re.compile(
    r"torch\.nn\.modules\.\w+\.((RNN|GRU|LSTM)(Cell)?|Linear|Embedding|Dropout|Identity)"
)
_RANDOM_STATE = re.compile(r"(\w+_)?(rng|random)(_states?)?")
_SCORE = re.compile(
    r"((best|last|train|val|valid|dev|test|global)_)*(loss(es)?|acc(uracy)?|epoch|step)"
)


def to_tensor(array: Array) -> torch.Tensor:
    """A copy. torch cannot take NumPy's bfloat16, so its bits cross as integers."""
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


def to_array(tensor: torch.Tensor) -> Array:
    tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    if tensor.dtype == torch.bfloat16:
        bits: Array = tensor.view(torch.int16).numpy().view(DTYPES["bfloat16"].storage)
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
        stand_ins: list[Any] = [(type(name, (_StandIn,), {}), name) for name in unsafe]
        with warnings.catch_warnings(action="ignore"), safe_globals(stand_ins):
            content = torch.load(source, map_location="cpu", weights_only=True)
        found = list(
            islice(_tensors(_without_bookkeeping(content), ()), limits.CHECKPOINT_PARTS.most + 1)
        )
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


def _without_bookkeeping(content: object) -> object:
    """Leaves out what training loops save beside a state dict, and never what is inside one."""
    if not isinstance(content, dict) or any("weight_" in str(key) for key in content):
        return content

    def is_bookkeeping(key: object, value: object) -> bool:
        if isinstance(value, dict) and "param_groups" in value:
            return True
        values = value if isinstance(value, list | tuple) else [value]
        tensors = [v for v in values if isinstance(v, torch.Tensor)]
        if _RANDOM_STATE.fullmatch(str(key)):
            return not any(tensor.is_floating_point() for tensor in tensors)
        return bool(_SCORE.fullmatch(str(key))) and not any(tensor.ndim for tensor in tensors)

    return {key: value for key, value in content.items() if not is_bookkeeping(key, value)}


def _tensors(part: object, path: tuple[object, ...]) -> Iterator[tuple[str, torch.Tensor | None]]:
    """One item for each container too, so that a file which repeats them cannot run on."""
    name = ".".join(str(key) for key in path if key not in _MODULE_PARTS)
    if isinstance(part, torch.Tensor):
        yield name, part
        return
    if isinstance(part, _StandIn):
        kind, part = type(part).__name__, getattr(part, "state", None)
        if isinstance(part, dict) and "_modules" in part:
            for remark in _remarks(kind, part):
                yield f"{name}.<{remark}>".lstrip("."), torch.zeros(0)
            part = {key: value for key, value in part.items() if key != "_flat_weights"}
    if isinstance(part, dict | list | tuple):
        yield "", None
        for key, value in part.items() if isinstance(part, dict) else enumerate(part):
            yield from _tensors(value, (*path, key))


def _remarks(kind: str, module: dict[Any, Any]) -> Iterator[str]:
    """What a pickled module computes beyond its tensors. Each must be explained, like a tensor."""
    if module.get("_forward_hooks") or module.get("_forward_pre_hooks"):
        yield "hooks"
    if module.get("max_norm") is not None:
        yield "max_norm"
    if not module["_modules"] and not _PLAIN.fullmatch(kind):
        yield kind.rpartition(".")[2]
    if kind.endswith((".RNN", ".RNNCell")):
        yield str(module.get("mode", module.get("nonlinearity"))).lower().removeprefix("rnn_")
