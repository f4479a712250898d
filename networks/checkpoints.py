"""torch's own file format, read with `weights_only=True` so that nothing in a file is run."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import ml_dtypes
import numpy as np
import torch

from hardwire.base.errors import HardwireError, Place
from hardwire.networks.dtypes import Array
from hardwire.networks.metadata import KEY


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


def read_checkpoint(source: str) -> tuple[dict[str, Array], str | None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            content = torch.load(source, map_location="cpu", weights_only=True)
        metadata = content.pop(KEY, None)
        tensors = {str(name): to_array(tensor) for name, tensor in content.items()}
    except Exception as error:  # a damaged pickle can raise anything
        cause = "not a whole torch file of plain tensors; it may be truncated"
        raise HardwireError(f"{cause} ({type(error).__name__})", Place(source)) from None
    return tensors, metadata if isinstance(metadata, str) else None
