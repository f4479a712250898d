"""Network files: `.safetensors`, `.pt` through torch, and `.onnx`."""

import os
from pathlib import Path

import numpy as np
import safetensors

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.extras import needing
from hardwire.base.files import PathLike, naming
from hardwire.base.outputs import Output, guard
from hardwire.base.writing import all_or_nothing, replacing
from hardwire.networks.architectures.registry import PRETRAINED
from hardwire.networks.io.contents import Contents, read_checkpoint
from hardwire.networks.io.description import Description
from hardwire.networks.io.folders import (
    WEIGHTS,
    folder_outputs,
    is_own_folder,
    read_folder,
    write_folder,
)
from hardwire.networks.io.foreign import foreign_network
from hardwire.networks.io.mistaken import unreadable
from hardwire.networks.io.restating import restated
from hardwire.networks.io.streaming import read_sparse, write_safetensors
from hardwire.networks.io.unpickling import PICKLE, ZIP
from hardwire.networks.metadata import KEY, decode_metadata, encode_metadata
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.networks.sparse import Tensors, held

SUFFIXES = (".safetensors", ".pt", ".pth", ".onnx")
_READ_ONLY = (".ckpt", ".bin", ".pkl", ".pickle", ".tar")


def is_network_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def holds_network(path: PathLike) -> bool:
    """Whether to read it as one. Checkpoints have all sorts of names, but begin as no text does."""
    name = os.fspath(path).lower().removesuffix(".gz")
    if Path(name).suffix in SUFFIXES + _READ_ONLY or is_own_folder(path):
        return True
    if not os.path.isfile(path):  # what is read from a pipe is gone
        return False
    start = _start(path)
    return start.startswith((ZIP, PICKLE)) or _is_safetensors(start)


def _start(path: PathLike) -> bytes:
    with naming(path, "read"), open(path, "rb") as file:
        return file.read(32)


def _is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # the length of a JSON header, and its first character


def is_onnx_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".onnx"


def require_network_suffix(path: PathLike) -> None:
    if not is_network_file(path):
        hint = "end the name with .safetensors, .pt or .onnx"
        raise HardwireError("the extension names no network format", Place(str(path)), hint=hint)


def network_outputs(path: PathLike, architecture: str | None) -> list[Output]:
    """What saving such a network writes, for the guard. Raises unless the name suits it."""
    if architecture not in PRETRAINED:
        require_network_suffix(path)
        return [(path, None)]
    if is_network_file(path):
        cause = "this network is written as a folder, and the name is that of a file"
        raise HardwireError(cause, Place(str(path)), hint="leave the extension out")
    return folder_outputs(path)


def save_network(network: Network, path: PathLike) -> None:
    outputs = network_outputs(path, network.architecture)
    if network.layout.folder:
        with all_or_nothing():
            guard(outputs)
            write_folder(network, path)
        return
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
    if is_own_folder(path):
        _start(weights := os.path.join(source, WEIGHTS))  # which says so if it cannot be read
        limits.NETWORK_BYTES.check(os.path.getsize(weights), Place(weights))
        return restated(read_folder(path, _read_safetensors(weights).tensors), description)
    if is_onnx_file(path):
        with needing("onnx"):
            from hardwire.networks.onnx.reading import read_onnx

        return read_onnx(source, description)
    start = _start(path)
    limits.NETWORK_BYTES.check(os.path.getsize(path), Place(source))
    if _is_safetensors(start):
        contents = _read_safetensors(source)
    elif start.startswith((ZIP, PICKLE)):
        contents = read_checkpoint(source)
    else:
        cause = "neither torch.save nor safetensors wrote this file, or it is truncated"
        raise unreadable(start, source, cause)
    if not isinstance(metadata := contents.settings.get(KEY), str):
        return foreign_network(contents, description, source)
    network = Network(decode_metadata(metadata, source), contents.tensors, source)
    return restated(network, description)


def _read_safetensors(source: str) -> Contents:
    try:
        with safetensors.safe_open(source, "numpy") as file:
            tensors = read_sparse(source)
            tensors |= {n: file.get_tensor(n) for n in sorted(set(file.keys()) - set(tensors))}
            return Contents(Tensors(tensors), dict(sorted((file.metadata() or {}).items())))
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        cause = f"not a whole safetensors file of floats; it may be truncated ({error})"
        raise HardwireError(cause, Place(source)) from None
