"""Network files: `.safetensors`, and `.pt` through torch."""

import os
import warnings
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import PathLike, naming, replacing
from hardwire.networks.description import Description
from hardwire.networks.dtypes import Array
from hardwire.networks.foreign import foreign_network
from hardwire.networks.metadata import KEY, decode_metadata, encode_metadata
from hardwire.networks.network import Network

SUFFIXES = (".safetensors", ".pt", ".pth")


def is_network_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def require_network_suffix(path: PathLike) -> None:
    if not is_network_file(path):
        hint = "end the name with .safetensors or .pt"
        raise HardwireError("the extension names no network format", Place(str(path)), hint=hint)


def save_network(network: Network, path: PathLike) -> None:
    require_network_suffix(path)
    metadata = encode_metadata(network.metadata)
    # safetensors would silently store a non-contiguous array wrong.
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in network.tensors.items()}
    with replacing(path) as scratch:
        if Path(path).suffix.lower() == ".safetensors":
            try:
                safetensors.numpy.save_file(tensors, scratch, {KEY: metadata})
            except safetensors.SafetensorError as error:
                raise OSError(error) from None
        else:
            from hardwire.networks.checkpoints import write_checkpoint

            write_checkpoint(scratch, tensors, metadata)


def load_network(path: PathLike, description: Description) -> Network:
    source = os.fspath(path)
    with naming(path, "read"), open(path, "rb") as file:
        limits.NETWORK_BYTES.check(os.fstat(file.fileno()).st_size, Place(source))
    if Path(path).suffix.lower() == ".safetensors":
        tensors, metadata = _read_safetensors(source)
    else:
        from hardwire.networks.checkpoints import read_checkpoint

        tensors, metadata = read_checkpoint(source)
    if metadata is None:
        return foreign_network(tensors, description, source)
    # `inputs` alone may come from --alphabet, which is also for the machine.
    if description != Description(inputs=description.inputs):
        cause = f"{source}: this file describes itself, so the description is not used"
        warnings.warn(cause, HardwireWarning, stacklevel=3)
    return Network(decode_metadata(metadata, source), tensors, source)


def _read_safetensors(source: str) -> tuple[dict[str, Array], str | None]:
    try:
        with safetensors.safe_open(source, "numpy") as file:
            names: list[str] = file.keys()
            return {name: file.get_tensor(name) for name in names}, (file.metadata() or {}).get(KEY)
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        cause = f"not a whole safetensors file of floats; it may be truncated ({error})"
        raise HardwireError(cause, Place(source)) from None
