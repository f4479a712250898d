"""The frozen network type: named tensors, checked against the shapes of a stock module."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from hardwire.base import limits
from hardwire.base.display import Drawn
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.strings import as_string
from hardwire.networks.architectures.interface import Architecture
from hardwire.networks.architectures.registry import architecture_named
from hardwire.networks.dtypes import DTYPES, ONNX, ONNX_GRU, Arithmetic, Array, arithmetic_named
from hardwire.networks.graph import Graph
from hardwire.networks.heads import Decision, Head, head_named
from hardwire.networks.layouts import Layout
from hardwire.networks.metadata import Metadata, Wiring
from hardwire.networks.sparse import Sparse, Tensors, held

if TYPE_CHECKING:
    from hardwire.base.files import PathLike
    from hardwire.networks.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Network(Drawn):
    """Weights for a stock module. Get one from `hardwire.compile` or `hardwire.load`.

    `architecture`, `alphabet`, `head`, `units`, `dtype`, `tensors`, `accepts`, `output`,
    `log_probability`, `save` and `to_torch` are public. The rest is private.
    """

    metadata: Metadata
    tensors: Mapping[str, Array]
    source: str = "<network>"
    origins: Mapping[str, str] = field(default_factory=dict)  # ours: theirs, or theirs: "ignored"
    runtime: str = "torch"  # or "onnxruntime", for one that was read from an ONNX file

    def __post_init__(self) -> None:
        object.__setattr__(self, "tensors", Tensors(self.tensors))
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

    @cached_property
    def dtype(self) -> str:
        return max(held(self.tensors).values(), key=lambda tensor: tensor.size).dtype.name

    @property
    def definition(self) -> Architecture:
        return architecture_named(self.architecture, Place(self.source))

    @cached_property
    def layout(self) -> Layout:
        metadata = self.metadata
        layout = Layout(self.tensors, self.source, metadata.attention, metadata.folder or None)
        self.definition.layout(layout)
        return layout

    def graph(self) -> Graph:
        """What it computes, with its start and end tokens. Raises `NoRule` if no graph can say."""
        graph, wiring = self.definition.graph(self), self.wiring
        return graph._replace(before=graph.before + wiring.before, after=wiring.after + graph.after)

    @property
    def hidden(self) -> int:
        return self.layout.hidden

    @property
    def layers(self) -> int:
        return self.layout.layers

    @property
    def bidirectional(self) -> bool:
        return self.layout.bidirectional

    @property
    def stack_width(self) -> int:
        return self.layout.stack_width

    @property
    def is_recurrent(self) -> bool:
        """Whether it is a stock RNN, GRU or LSTM that runs one way, or a Stack-RNN."""
        return self.definition.stock_cell and not self.bidirectional

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in held(self.tensors).values())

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
        return self.layout.tokens

    @property
    def logit_count(self) -> int:
        return self.layout.logits

    @property
    def head_type(self) -> Head:
        return head_named(self.head, Place(self.source))

    @cached_property
    def decision(self) -> Decision:
        return self.head_type.decision(self)

    @property
    def logit_names(self) -> tuple[str | None, ...]:
        named = self.wiring.outputs
        return self.head_type.outputs(self.alphabet) if named is None else named

    @cached_property
    def outputs(self) -> dict[str, int]:
        """The logit of each output that has one. Among symbols, "" ends the string."""
        return {name: n for n, name in enumerate(self.logit_names) if name is not None}

    def fitted(self, alphabet: Sequence[str], outputs: Sequence[str]) -> "Network":
        """Ready for a machine with those symbols and outputs. Stored weights always are."""
        return self

    def rewired(self, **changes: Any) -> "Network":
        """With other metadata, or other keys of the wiring."""
        wired = {name: changes.pop(name) for name in Wiring.__struct_fields__ if name in changes}
        wiring = msgspec.structs.replace(self.wiring, **wired)
        return replace(
            self, metadata=msgspec.structs.replace(self.metadata, wiring=wiring, **changes)
        )

    def error(self, cause: str, hint: str = "") -> HardwireError:
        return HardwireError(cause, Place(self.source), hint=hint)

    def require_threshold(self) -> None:
        if self.decision.rival == "softmax" and self.decision.threshold is None:
            hint = 'add it to --describe, such as {"head": "lm", "threshold": 0.01}'
            hint = hint if self.metadata.foreign else "give `train` a --threshold, or use a pdfa"
            raise self.error("an `lm` needs a `threshold` to say what it allows", hint)

    def arithmetic(self, name: object = None) -> Arithmetic:
        """What its runtime computes in that dtype, or in its own; or else the real numbers."""
        arithmetic = arithmetic_named(self.dtype if name is None else name, real=True)
        if self.runtime == "torch" or arithmetic.is_real:
            return arithmetic
        if arithmetic.name != self.dtype:
            raise self.error(f"an ONNX file runs in {self.dtype}, not in {arithmetic.name}")
        return ONNX_GRU if self.architecture == "gru" else ONNX

    def cast(self, arithmetic: Arithmetic) -> "Network":
        """The network with its weights rounded to another type; the reals hold them as they are."""
        if arithmetic.is_real or arithmetic.name == self.dtype:
            return self
        with np.errstate(over="ignore"):
            # torch rounds to a 16-bit type by way of float32, and that can differ in the last bit.
            wide = np.promote_types(np.float32, arithmetic.storage)
            tensors = {
                n: t.astype(wide).astype(arithmetic.storage) for n, t in held(self.tensors).items()
            }
        return replace(self, tensors=Tensors(tensors))

    def accepts(self, string: str | Iterable[str]) -> bool:
        """Runs the stock module on a sequence of symbols, or on text such as "a^3 b^3"."""
        from hardwire.networks.runtime import Runtime

        return Runtime(self).accepts([as_string(string, self.alphabet)])[0]

    def output(self, string: str | Iterable[str]) -> str | None:
        """For the head `class`: the output whose logit is strictly the largest, if one is."""
        from hardwire.networks.runtime import Runtime

        if not self.head_type.classifies:
            raise self.error(f"the head `{self.head}` gives no output; `class` does")
        output: str | None = Runtime(self).answers([as_string(string, self.alphabet)])[0][0]
        return output

    def log_probability(self, string: str | Iterable[str], end: bool = True) -> float:
        """The natural log of an `lm`'s probability of this string and, with `end`, of its end."""
        from hardwire.networks.predicting import Predictor

        return Predictor(self).log_probabilities([as_string(string, self.alphabet)], end)[0]

    def save(self, path: "PathLike") -> None:
        """Writes a `.safetensors`, `.pt` or `.onnx` file, atomically."""
        from hardwire.networks.io.storage import save_network

        save_network(self, path)

    def to_torch(self, stepwise: bool = False, prefixes: bool = False) -> "Model":
        """A module from int64 symbols (batch, length) to logits: the last, or all `prefixes`."""
        from hardwire.networks.assembly import assemble

        return assemble(self, stepwise, prefixes)

    def __repr__(self) -> str:
        return f"<{self.architecture}: {len(self.units):,} units, {self.dtype}>"

    def _check_shapes(self) -> None:
        limits.UNITS.check(self.layout.units, Place(self.source))
        if len(set(self.alphabet) - {""}) != len(self.alphabet) or not self.alphabet:
            raise self.error("the alphabet is empty, or has a repeated or empty symbol")
        shapes = self.layout.shapes
        if extra := self.tensors.keys() - shapes.keys():
            raise self.error(f"{self.architecture} has no use for {listing(sorted(extra))}")
        for name, shape in shapes.items():
            if name not in self.tensors:
                raise self.error(f"the tensor {name} is missing")
            if (found := held(self.tensors)[name].shape) != shape:
                raise self.error(f"{name} has shape {found}, not {shape}")
        if len(self.units) != self.layout.units:
            raise self.error(f"{len(self.units)} names for {self.layout.units} units")

    def _check_values(self) -> None:
        for name, tensor in held(self.tensors).items():
            if tensor.dtype.name not in DTYPES or tensor.dtype.name != self.dtype:
                hint = f"all tensors must have one of these types: {', '.join(DTYPES)}"
                raise self.error(f"{name} holds {tensor.dtype.name}", hint)
            if not np.isfinite(tensor.values if isinstance(tensor, Sparse) else tensor).all():
                bad = (entries := Sparse.of(tensor)).at[~np.isfinite(entries.values)][0]
                index = [int(i) for i in np.unravel_index(bad, tensor.shape)]
                value = "NaN" if np.isnan(entries.span(bad, bad + 1)[0]) else "infinite"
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
        if wiring.stack_depth and self.architecture != "stack-rnn":
            raise self.error("only a Stack-RNN has a `stack_depth`")
        if wiring.read_at == "first":
            raise self.error("`read_at` is `first` only for a module that answers at each token")
        if wiring.read_at != "ends" and not self.bidirectional:
            raise self.error("only a bidirectional network has a `read_at`")
        decision = self.decision  # the head checks its own part of the wiring
        if wiring.accept_class == 0 and not decision.argmax:
            raise self.error("`accept_class` picks one of two logits, and this readout has others")
