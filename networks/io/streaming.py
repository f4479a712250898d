"""Reads and writes a safetensors file a piece at a time, so that its zeros never fill memory.

The file is an 8-byte length, a JSON header of that length, and then each tensor's bytes.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from hardwire.base.progress import tick
from hardwire.networks import sparse
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.sparse import Matrix, Sparse

_CODES = {"float64": "F64", "float32": "F32", "bfloat16": "BF16", "float16": "F16"}
_ARITHMETICS = {code: DTYPES[name] for name, code in _CODES.items()}
_FULLEST = 1 / 8  # the share of its values that a sparse matrix may have


def write_safetensors(path: Path, tensors: Mapping[str, Matrix], metadata: dict[str, str]) -> None:
    """The bytes are those that the safetensors library writes for tensors of one dtype."""
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name, tensor in tensors.items():
        span = end, (end := end + tensor.nbytes)
        code = _CODES[tensor.dtype.name]
        header[name] = {"dtype": code, "shape": tensor.shape, "data_offsets": span}
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors.values():
            for piece in sparse.pieces(tensor):
                tick(f"writing the network: {file.tell() / max(1, end):.0%}")
                file.write(piece)


def read_sparse(path: str) -> dict[str, Matrix]:
    """The large matrices that are mostly zero, of a file that the library has found to be whole."""
    found: dict[str, Matrix] = {}
    with open(path, "rb") as file:
        header = msgspec.json.decode(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
        header.pop("__metadata__", None)
        for name, entry in header.items():
            shape, arithmetic = tuple(entry["shape"]), _ARITHMETICS.get(entry["dtype"])
            dtype = arithmetic.storage if arithmetic else None  # NumPy may only now learn bfloat16
            if dtype is not None and len(shape) > 1 and math.prod(shape) >= sparse.LARGE:
                file.seek(start + entry["data_offsets"][0])
                if (matrix := _entries(file, shape, dtype)) is not None:
                    found[name] = matrix
    return found


def _entries(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Sparse | None:
    size, count, at, values = math.prod(shape), 0, [], []
    for begin in range(0, size, sparse.PIECE):
        tick(f"reading the network: {begin / size:.0%}")
        data = file.read(min(sparse.PIECE, size - begin) * dtype.itemsize)
        piece = Sparse.of(np.frombuffer(data, dtype))
        at.append(piece.at + begin)
        values.append(piece.values)
        if (count := count + len(piece.at)) > size * _FULLEST:
            return None
    return Sparse(shape, np.concatenate(at), np.concatenate(values))
