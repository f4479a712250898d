"""Network files: `.safetensors`, `.pt` through torch, and `.onnx`."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors

from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import PathLike, naming, replacing
from hardwire.networks.dtypes import Array
from hardwire.networks.io.description import Description
from hardwire.networks.io.foreign import foreign_network
from hardwire.networks.io.streaming import read_sparse, write_safetensors
from hardwire.networks.metadata import KEY, decode_metadata, encode_metadata
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.networks.sparse import Tensors, held

SUFFIXES = (".safetensors", ".pt", ".pth", ".onnx")


def is_network_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def is_onnx_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".onnx"


def require_network_suffix(path: PathLike) -> None:
    if not is_network_file(path):
        hint = "end the name with .safetensors, .pt or .onnx"
        raise HardwireError("the extension names no network format", Place(str(path)), hint=hint)


def save_network(network: Network, path: PathLike) -> None:
    require_network_suffix(path)
    if is_onnx_file(path):
        from hardwire.networks.onnx.export import export

        with replacing(path) as scratch:
            scratch.write_bytes(export(network).SerializeToString())
        return
    metadata = encode_metadata(network.metadata)
    with replacing(path) as scratch:
        if Path(path).suffix.lower() == ".safetensors":
            write_safetensors(scratch, held(network.tensors), {KEY: metadata})
        else:
            from hardwire.networks.io.checkpoints import write_checkpoint

            tensors = {name: np.ascontiguousarray(t) for name, t in network.tensors.items()}
            write_checkpoint(scratch, tensors, metadata)


def load_network(path: PathLike, description: Description) -> Network | OnnxAcceptor:
    source = os.fspath(path)
    if is_onnx_file(path):
        from hardwire.networks.onnx.reading import read_onnx

        if isinstance(loaded := read_onnx(source, description), Network):
            _warn_if_described(source, description)
        return loaded
    with naming(path, "read"), open(path, "rb") as file:
        limits.NETWORK_BYTES.check(os.fstat(file.fileno()).st_size, Place(source))
    if Path(path).suffix.lower() == ".safetensors":
        tensors, metadata = _read_safetensors(source)
    else:
        from hardwire.networks.io.checkpoints import read_checkpoint

        tensors, metadata = read_checkpoint(source)
    if metadata is None:
        return foreign_network(tensors, description, source)
    _warn_if_described(source, description)
    return Network(decode_metadata(metadata, source), tensors, source)


def _warn_if_described(source: str, description: Description) -> None:
    # `inputs` alone may come from --alphabet, which is also for the machine.
    if description != Description(inputs=description.inputs):
        cause = f"{source}: this file describes itself, so the description is not used"
        warnings.warn(cause, HardwireWarning, stacklevel=4)


def _read_safetensors(source: str) -> tuple[Mapping[str, Array], str | None]:
    try:
        with safetensors.safe_open(source, "numpy") as file:
            tensors = read_sparse(source)
            tensors |= {name: file.get_tensor(name) for name in set(file.keys()) - set(tensors)}
            return Tensors(tensors), (file.metadata() or {}).get(KEY)
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        cause = f"not a whole safetensors file of floats; it may be truncated ({error})"
        raise HardwireError(cause, Place(source)) from None
