"""The frozen network type: named tensors, checked against the shapes of a stock module."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.files import PathLike
from hardwire.base.strings import as_string
from hardwire.networks.dtypes import DTYPES, Arithmetic, Array
from hardwire.networks.metadata import Metadata, Wiring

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
    origins: Mapping[str, str] = field(default_factory=dict)  # ours: theirs, or theirs: "ignored"

    def __post_init__(self) -> None:
        for tensor in self.tensors.values():
            tensor.flags.writeable = False
        object.__setattr__(self, "tensors", MappingProxyType(dict(sorted(self.tensors.items()))))
        self._check_shapes()
        self._check_values()
        self._check_wiring()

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

    @property
    def wiring(self) -> Wiring:
        return self.metadata.wiring

    @property
    def tokens(self) -> list[int]:
        """The input of each symbol of the alphabet."""
        if self.wiring.inputs is not None:
            return [n for n, symbol in enumerate(self.wiring.inputs) if symbol is not None]
        fed = {*self.wiring.before, *self.wiring.after}
        return [n for n in range(self.token_count) if n not in fed]

    @property
    def token_count(self) -> int:
        embedded = "embedding.weight" in self.tensors
        return self._size("embedding.weight", 0) if embedded else self._size("rnn.weight_ih_l0", 1)

    @property
    def logit_count(self) -> int:
        return self._size(
            "readout.2.weight" if "readout.0.weight" in self.tensors else "readout.weight", 0
        )

    @property
    def outputs(self) -> dict[str, int]:
        """For a `next` or `lm` head, the logit of each symbol that has one; "" ends the string."""
        names = (*self.alphabet, "") if self.wiring.outputs is None else self.wiring.outputs
        return {name: n for n, name in enumerate(names) if name is not None}

    def rewired(self, **changes: Any) -> "Network":
        """With other metadata, or other keys of the wiring."""
        wired = {name: changes.pop(name) for name in Wiring.__struct_fields__ if name in changes}
        wiring = msgspec.structs.replace(self.wiring, **wired)
        return replace(
            self, metadata=msgspec.structs.replace(self.metadata, wiring=wiring, **changes)
        )

    def error(self, cause: str, hint: str = "") -> HardwireError:
        return HardwireError(cause, Place(self.source), hint=hint)

    def cast(self, arithmetic: Arithmetic) -> "Network":
        """The network with its weights rounded to another type; the reals hold them as they are."""
        if arithmetic.is_real or arithmetic.name == self.dtype:
            return self
        with np.errstate(over="ignore"):
            # torch rounds to a 16-bit type by way of float32, and that can differ in the last bit.
            wide = np.promote_types(np.float32, arithmetic.storage)
            tensors = {
                n: t.astype(wide).astype(arithmetic.storage) for n, t in self.tensors.items()
            }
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

        inputs = self.token_count
        if "embedding.weight" in self.tensors:
            inputs = self._size("embedding.weight", 1)
            shapes["embedding.weight"] = (self.token_count, inputs)
        for k in range(1 if self.stack_width else self.layers):
            shapes[f"rnn.weight_ih_l{k}"] = (rows, hidden if k else inputs)
            shapes[f"rnn.weight_hh_l{k}"] = (rows, hidden)
            shapes[f"rnn.bias_ih_l{k}"] = shapes[f"rnn.bias_hh_l{k}"] = (rows,)
        initial = {"h0", "c0"} if self.architecture == "lstm" else {"h0"}
        shapes |= dict.fromkeys(initial & self.tensors.keys(), (self.layers, hidden))
        if "readout.0.weight" in self.tensors:
            linear("readout.0", self._size("readout.0.weight", 0), hidden)
            linear("readout.2", self.logit_count, self._size("readout.0.weight", 0))
        else:
            linear("readout", self.logit_count, hidden)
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

    def _check_wiring(self) -> None:
        wiring, count = self.wiring, self.token_count
        named = tuple(s for s in wiring.inputs or self.alphabet if s is not None)
        if (
            len(self.tokens) != len(named)
            or named != self.alphabet
            or len(wiring.inputs or range(count)) != count
        ):
            raise self.error(f"the alphabet does not fit the network's {count} inputs")
        if max(wiring.before + wiring.after, default=0) >= count:
            raise self.error(f"`before` and `after` must be inputs from 0 to {count - 1}")
        if wiring.stack_depth and not self.stack_width:
            raise self.error("only a Stack-RNN has a `stack_depth`")
        if wiring.accept_class == 0 and (self.head, self.logit_count) != ("accept", 2):
            raise self.error("`accept_class` picks one of two logits, and this readout has others")
        if self.head == "accept":
            if self.logit_count > 2 or wiring.outputs is not None or wiring.threshold:
                raise self.error(
                    "the head `accept` has one or two logits, and no outputs or threshold"
                )
            return
        names = (*self.alphabet, "") if wiring.outputs is None else wiring.outputs
        if len(names) != self.logit_count or len(self.outputs) != len(names) - names.count(None):
            raise self.error(f"`outputs` must name each of the {self.logit_count} logits once")
        if not self.outputs or (wiring.threshold and self.head != "lm"):
            raise self.error("`outputs` must name a symbol, and only an `lm` has a threshold")
