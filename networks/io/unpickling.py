"""Reads what `torch.save` wrote, as inert data.

A pickle is a program that names classes and functions, and calls them. Here no name is ever looked
up: each becomes a `Pickled`, which only records how it was called. So nothing in a file can run,
and a file opens whatever objects it holds. torch's `weights_only` reader is as safe, but refuses
newer pickle protocols and common training state.
"""

import io
import math
import pickle
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.progress import tick
from hardwire.networks.dtypes import DTYPES, Array

ZIP, PICKLE = b"PK\x03\x04", b"\x80"  # how the two formats begin
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_MOST_LISTED = 2**16
_STORAGES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}


class Pickled:
    """Stands for any object: `kind` names its class, or the function whose result it is."""

    kind = ""
    args: tuple[Any, ...]
    state: Any  # its attributes
    entries: dict[Any, Any]  # what it holds, if it is a kind of dict or list

    def __new__(cls, *args: Any, **_: Any) -> Any:
        if cls.kind.endswith("multiarray.scalar") and (values := _numpy_values(*args)):
            return values[0]  # a setting means the same in NumPy's types as in Python's
        made = super().__new__(cls)
        made.args, made.state, made.entries = args, None, {}
        return made

    def __call__(self, *args: Any) -> Any:
        return Pickled(self, *args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def extend(self, values: Iterable[Any]) -> None:
        self.entries.update(enumerate(values, len(self.entries)))

    def append(self, value: Any) -> None:
        self.extend([value])


@dataclass(eq=False)
class _Storage:
    """The memory that tensors are views of."""

    kind: str
    data: bytes = b""

    @property
    def dtype(self) -> np.dtype[Any]:
        name = _STORAGES.get(self.kind.rpartition(".")[2].removesuffix("Storage"), "uint8")
        return DTYPES[name].storage if name in DTYPES else np.dtype(name)


class _Unpickler(pickle._Unpickler):  # the one in C allocates whatever a damaged index asks for
    def __init__(self, file: IO[bytes], storages: dict[str, _Storage]) -> None:
        super().__init__(file, encoding="latin1")
        self._storages = storages

    def find_class(self, module: str, name: str) -> type[Pickled]:
        return type("Pickled", (Pickled,), {"kind": f"{module}.{name}"})

    def persistent_load(self, pid: Any) -> Any:
        if pid[0] == "module":  # the legacy format keeps a class's source beside it
            return pid[1]
        _, kind, key, _, _, *view = pid
        if any(view):
            raise ValueError("it was written before torch 0.4")
        return self._storages.setdefault(key, _Storage(kind.kind))


def unpickle(source: str) -> Any:
    with open(source, "rb") as file:
        return _zipped(file, source) if file.peek().startswith(ZIP) else _legacy(file)


def _zipped(file: IO[bytes], source: str) -> Any:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        folder = names[0].partition("/")[0]
        limits.NETWORK_BYTES.check(sum(i.file_size for i in archive.infolist()), Place(source))
        if f"{folder}/constants.pkl" in names or f"{folder}/archive_format" in names:
            what = "TorchScript" if f"{folder}/constants.pkl" in names else "a torch.export program"
            hint = (
                "if you trust it, load it with torch in Python and give `verify` a function "
                "that calls it; or save its state_dict()"
            )
            raise HardwireError(f"this is {what}, which holds code", Place(source), hint=hint)
        if f"{folder}/data.pkl" not in names:
            cause = f"torch.save did not write this zip archive, which begins with {names[0]}"
            raise HardwireError(cause, Place(source))
        if f"{folder}/byteorder" in names and archive.read(f"{folder}/byteorder") != b"little":
            raise HardwireError("it was saved on a big-endian computer", Place(source))
        storages: dict[str, _Storage] = {}
        content = _Unpickler(io.BytesIO(archive.read(f"{folder}/data.pkl")), storages).load()
        for key, storage in storages.items():
            tick("reading the checkpoint")
            storage.data = archive.read(f"{folder}/data/{key}")
        return content


def _legacy(file: IO[bytes]) -> Any:
    """Five pickles and then the storages; or one pickle, if `pickle.dump` wrote it."""
    storages: dict[str, _Storage] = {}
    if (first := _Unpickler(file, storages).load()) != _LEGACY_MAGIC:
        return first
    _, _, content, keys = (_Unpickler(file, storages).load() for _ in range(4))
    for key in keys:
        storage = storages[key]
        size = int.from_bytes(file.read(8), "little") * storage.dtype.itemsize
        storage.data = file.read(min(size, limits.NETWORK_BYTES.most))
        if len(storage.data) != size:
            raise EOFError("it ends within a tensor")
    return content


def is_tensor(part: Any) -> bool:
    return isinstance(part, Pickled) and part.kind.startswith(
        ("torch._utils._rebuild_", "torch._tensor._rebuild_")
    )


def as_view(tensor: Pickled) -> Array | None:
    """A read-only view that costs no memory, or None for any but a plain dense tensor."""
    how = tensor.kind.rpartition("._rebuild_")[2]
    if how.startswith("parameter"):
        return as_view(tensor.args[0])
    if how.startswith("from_type") and tensor.args[1].kind == "torch.Tensor":
        return as_view(tensor.args[0](*tensor.args[2]))
    if how not in ("tensor", "tensor_v2") or any(tensor.args[6:]):
        return None
    storage, offset, shape, strides = tensor.args[:4]
    if isinstance(storage, Pickled):  # `pickle.dump` wraps each storage in a file of its own
        (data,) = storage.args
        storage = _legacy(io.BytesIO(as_bytes(data)))
    values = np.frombuffer(storage.data, storage.dtype)
    if not math.prod(shape):
        return np.zeros(shape, storage.dtype)
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if min(offset, *shape, *strides, 0) < 0 or last >= len(values):
        raise ValueError("a tensor reaches past its data")
    steps = [stride * values.itemsize for stride in strides]
    return np.ndarray(shape, values.dtype, storage.data, offset * values.itemsize, steps)


def as_list(part: Any) -> Any:
    """A short NumPy vector as a list, and anything else as it is."""
    is_array = isinstance(part, Pickled) and part.kind.endswith("multiarray._reconstruct")
    if not is_array or len(shape := part.state[1]) != 1 or shape[0] > _MOST_LISTED:
        return part
    dtype, _, data = part.state[2:]
    return data if isinstance(data, list) else _numpy_values(dtype, data) or part


def _numpy_values(dtype: Pickled, data: Any) -> list[Any]:
    """Only numbers and text, so that no bytes are taken for objects."""
    if not re.fullmatch(r"b1|[iu][1248]|f[248]|U[1-9]\d{0,3}", dtype.args[0]):
        return []
    return list(np.frombuffer(as_bytes(data), dtype.state[1][:1] + dtype.args[0]).tolist())


def as_bytes(data: Any) -> bytes:
    """Protocol 2 has no bytes, and writes them as a call that encodes text."""
    if isinstance(data, Pickled):
        data = data.args[0] if data.args else ""
    return data if isinstance(data, bytes) else str.encode(data, "latin1")
