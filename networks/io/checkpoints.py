"""Tensors to and from torch, and writing its file format."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from hardwire.networks.dtypes import DTYPES, Array
from hardwire.networks.metadata import KEY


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
