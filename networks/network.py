"""The frozen network type: named tensors, checked against the shapes of a stock module."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.files import PathLike
from hardwire.base.strings import as_string
from hardwire.networks.dtypes import DTYPES, Arithmetic, Array
from hardwire.networks.metadata import Metadata

if TYPE_CHECKING:
    from hardwire.networks.recognizer import Recognizer

GATES = {"srnn": 1, "relu": 1, "stack-rnn": 1, "gru": 3, "lstm": 4}


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Weights for a stock module. Get one from `hardwire.compile` or `hardwire.load`.

    `architecture`, `alphabet`, `head`, `units`, `dtype`, `tensors`, `accepts`, `save` and
    `to_torch` are public. The rest is private.
    """

    metadata: Metadata
    tensors: Mapping[str, Array]
    source: str = "<network>"

    def __post_init__(self) -> None:
        for tensor in self.tensors.values():
            tensor.flags.writeable = False
        object.__setattr__(self, "tensors", MappingProxyType(dict(sorted(self.tensors.items()))))
        self._check_shapes()
        self._check_values()

    @property
    def architecture(self) -> str:
        return self.metadata.architecture

    @property
    def alphabet(self) -> tuple[str, ...]:
        return self.metadata.alphabet

    @property
    def head(self) -> str:
        return self.metadata.head

    @property
    def units(self) -> tuple[str, ...]:
        return self.metadata.units

    @property
    def dtype(self) -> str:
        return self.tensors["rnn.weight_hh_l0"].dtype.name

    @property
    def hidden(self) -> int:
        return self._size("rnn.weight_hh_l0", 1)

    @property
    def layers(self) -> int:
        return next(k for k in count(1) if f"rnn.weight_hh_l{k}" not in self.tensors)

    @property
    def stack_width(self) -> int:
        return self._size("stack.value.weight", 0) if self.architecture == "stack-rnn" else 0

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in self.tensors.values())

    def error(self, cause: str, hint: str = "") -> HardwireError:
        return HardwireError(cause, Place(self.source), hint=hint)

    def cast(self, arithmetic: Arithmetic) -> "Network":
        """The network with its weights rounded to another type; the reals hold them as they are."""
        if arithmetic.is_real or arithmetic.name == self.dtype:
            return self
        with np.errstate(over="ignore"):
            tensors = {name: t.astype(arithmetic.storage) for name, t in self.tensors.items()}
        return replace(self, tensors=tensors)

    def accepts(self, string: str | Iterable[str]) -> bool:
        """Runs the stock module on a sequence of symbols, or on text such as "a^3 b^3"."""
        from hardwire.networks.runtime import Runtime

        return Runtime(self).accepts([as_string(string, self.alphabet)])[0]

    def save(self, path: PathLike) -> None:
        """Writes a `.safetensors` or a `.pt` file, atomically."""
        from hardwire.networks.storage import save_network

        save_network(self, path)

    def to_torch(self, stepwise: bool = False) -> "Recognizer":
        """A module from int64 symbols (batch, length), with optional `lengths`, to logits."""
        from hardwire.networks.assembly import assemble

        return assemble(self, stepwise)

    def __repr__(self) -> str:
        return f"<{self.architecture}: {len(self.units):,} units, {self.dtype}>"

    def _size(self, name: str, axis: int) -> int:
        if name not in self.tensors:
            raise self.error(f"the tensor {name} is missing")
        if self.tensors[name].ndim != 2 or not self.tensors[name].shape[axis]:
            raise self.error(f"{name} has shape {self.tensors[name].shape}, not that of a matrix")
        return int(self.tensors[name].shape[axis])

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of every tensor that the network must have, or has and may have."""
        hidden, rows = self.hidden, self.hidden * GATES[self.architecture]
        shapes: dict[str, tuple[int, ...]] = {}

        def linear(name: str, outputs: int, inputs: int) -> None:
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (outputs, inputs), (outputs,)

        for k in range(1 if self.stack_width else self.layers):
            shapes[f"rnn.weight_ih_l{k}"] = (rows, hidden if k else len(self.alphabet))
            shapes[f"rnn.weight_hh_l{k}"] = (rows, hidden)
            shapes[f"rnn.bias_ih_l{k}"] = shapes[f"rnn.bias_hh_l{k}"] = (rows,)
        initial = {"h0", "c0"} if self.architecture == "lstm" else {"h0"}
        shapes |= dict.fromkeys(initial & self.tensors.keys(), (self.layers, hidden))
        if "readout.0.weight" in self.tensors:
            linear("readout.0", self._size("readout.0.weight", 0), hidden)
            linear("readout.2", 1, self._size("readout.0.weight", 0))
        else:
            linear("readout", 1, hidden)
        if self.stack_width:
            linear("stack.read", hidden, self.stack_width)
            linear("stack.action", 2, hidden)
            linear("stack.value", self.stack_width, hidden)
        return shapes

    def _check_shapes(self) -> None:
        limits.UNITS.check(self.hidden * self.layers, Place(self.source))
        if len(set(self.alphabet) - {""}) != len(self.alphabet) or not self.alphabet:
            raise self.error("the alphabet is empty, or has a repeated or empty symbol")
        shapes = self._shapes()
        if extra := self.tensors.keys() - shapes.keys():
            raise self.error(f"{self.architecture} has no use for {listing(sorted(extra))}")
        for name, shape in shapes.items():
            if name not in self.tensors:
                raise self.error(f"the tensor {name} is missing")
            if self.tensors[name].shape != shape:
                raise self.error(f"{name} has shape {self.tensors[name].shape}, not {shape}")
        if len(self.units) != self.hidden * self.layers:
            raise self.error(f"{len(self.units)} names for {self.hidden * self.layers} units")

    def _check_values(self) -> None:
        for name, tensor in self.tensors.items():
            if tensor.dtype.name not in DTYPES or tensor.dtype.name != self.dtype:
                hint = f"all tensors must have one of these types: {', '.join(DTYPES)}"
                raise self.error(f"{name} holds {tensor.dtype.name}", hint)
            if not (finite := np.isfinite(tensor)).all():
                index = [int(i) for i in np.unravel_index(finite.argmin(), tensor.shape)]
                value = "NaN" if np.isnan(tensor[tuple(index)]) else "infinite"
                raise self.error(f"{name}{index} is {value} in {self.dtype}")
