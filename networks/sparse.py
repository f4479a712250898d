"""Large matrices that are mostly zero are held as their entries, and made dense only on demand."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hardwire.networks.dtypes import Array

LARGE = 2**20  # values in a matrix; a smaller one is never worth holding as entries
PIECE = 2**20  # values that are dense at once while streaming


@dataclass(frozen=True, eq=False)
class Sparse:
    """A tensor that has `values` at the rising flat indices `at`, and +0 elsewhere."""

    shape: tuple[int, ...]
    at: Array
    values: Array

    @staticmethod
    def of(tensor: "Matrix") -> "Sparse":
        if isinstance(tensor, Sparse):
            return tensor
        flat = np.ravel(tensor)
        at = np.flatnonzero(flat.view(f"u{flat.itemsize}") != 0)  # by its bits, so that -0 is kept
        return Sparse(tensor.shape, at, flat[at])

    @staticmethod
    def identity(size: int) -> "Sparse":
        return Sparse((size, size), np.arange(size) * (size + 1), np.ones(size))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Of the dense tensor."""
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def astype(self, dtype: Any) -> "Sparse":
        return replace(self, values=self.values.astype(dtype))

    def entries(self, width: int) -> tuple[Array, Array, Array]:
        """The rows, columns and values that are not zero, in a matrix of that width."""
        kept = self.values != 0
        rows, columns = np.divmod(self.at[kept], width)
        return rows, columns, self.values[kept]

    def rows(self, start: int, stop: int) -> "Sparse":
        width = self.size // len(self)
        held = slice(*self.at.searchsorted([start * width, stop * width]))
        shape = (stop - start, *self.shape[1:])
        return Sparse(shape, self.at[held] - start * width, self.values[held])

    def span(self, begin: int, end: int) -> Array:
        """The dense values between two flat indices."""
        dense, held = np.zeros(end - begin, self.dtype), slice(*self.at.searchsorted([begin, end]))
        dense[self.at[held] - begin] = self.values[held]
        return dense

    @cached_property
    def dense(self) -> Array:
        dense = self.span(0, self.size).reshape(self.shape)
        dense.flags.writeable = False
        return dense


Matrix = Array | Sparse


def pieces(tensor: Matrix) -> Iterator[memoryview]:
    """The bytes of the dense tensor, in order."""
    if isinstance(tensor, Sparse):
        for begin in range(0, tensor.size, PIECE):
            yield tensor.span(begin, min(begin + PIECE, tensor.size)).view(np.uint8).data
    else:
        yield np.ravel(tensor).view(np.uint8).data


class Tensors(Mapping[str, Array]):
    """Read-only dense arrays by name. Whatever must fit in memory at any size reads `held`."""

    def __init__(self, tensors: Mapping[str, Matrix]) -> None:
        self.held = dict(sorted(held(tensors).items()))
        for tensor in self.held.values():
            (tensor.values if isinstance(tensor, Sparse) else tensor).flags.writeable = False

    def __getitem__(self, name: str) -> Array:
        tensor = self.held[name]
        return tensor.dense if isinstance(tensor, Sparse) else tensor

    def __contains__(self, name: object) -> bool:
        return name in self.held

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)


def held(tensors: Mapping[str, Matrix]) -> Mapping[str, Matrix]:
    """The tensors as they are in memory, with none made dense."""
    return tensors.held if isinstance(tensors, Tensors) else tensors
