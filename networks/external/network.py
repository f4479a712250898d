"""A network that is run by its owner's code. It has a head and a wiring, and no tensors of ours."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from hardwire.base.errors import HardwireError, Place
from hardwire.networks.architectures.interface import Architecture, Readout
from hardwire.networks.dtypes import Arithmetic, arithmetic_named
from hardwire.networks.graph import Graph
from hardwire.networks.heads import head_named
from hardwire.networks.io.description import Description, describe
from hardwire.networks.io.inputs import default_inputs, named, settled
from hardwire.networks.layouts import Layout, Sizes
from hardwire.networks.metadata import Metadata, Wiring
from hardwire.networks.network import Network

if TYPE_CHECKING:
    from hardwire.base.files import PathLike
    from hardwire.networks.external.calling import Caller
    from hardwire.networks.model import Model

_KEYS = {*Wiring.__struct_fields__, "head", "max_length"} - {"stack_depth"}


class Code(Architecture):
    """The owner's code, which stands where an architecture does. `bound` is how it is run."""

    name: str
    caller: "Caller"
    has_graph: ClassVar[bool] = False
    more_keys: ClassVar[tuple[str, ...]] = ()  # of a description, beyond those that all take

    @abstractmethod
    def bound(self, network: "External") -> "Bound":
        """Tries the code on a few strings, and raises if it cannot be judged."""

    def completed(
        self, description: Description, alphabet: Sequence[str] | None, source: str
    ) -> Description:
        """With all that the model says of itself, and with `inputs` unless nothing names them."""
        inputs = settled(description, None, 0, source, "the model")
        if inputs is None and alphabet is not None:
            inputs = default_inputs(alphabet, description.before + description.after, source)
        return description.adding(inputs=inputs)

    def layout(self, layout: Layout) -> None:
        raise NotImplementedError  # `External` takes all three from the `Bound`

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        raise NotImplementedError

    def graph(self, network: Network) -> Graph:
        raise NotImplementedError


class Bound(ABC):
    """Code that has been tried with one wiring."""

    logits: int
    dtype: str
    units: tuple[str, ...] = ()  # those that can be seen

    @property
    def shortest(self) -> int:
        """The least length for which it has an answer."""
        return 0

    @abstractmethod
    def model(self) -> "Model": ...

    @abstractmethod
    def graph(self) -> Graph: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class External(Network):
    """Get one from `hardwire.from_module`, `from_step` or `load`. The code is not copied."""

    code: Code
    description: Description  # as the user gave it
    tried: Bound | None = None

    def __post_init__(self) -> None:
        if self.tried:
            self._check_wiring()

    @property
    def bound(self) -> Bound:
        if not self.tried:
            hint = "list them in the order of its tokens, with `inputs` or --alphabet"
            raise self.error("this model does not name its symbols", hint)
        return self.tried

    @property
    def alphabet(self) -> tuple[str, ...]:
        return self.metadata.alphabet if self.bound else ()

    @property
    def units(self) -> tuple[str, ...]:
        return self.bound.units

    @cached_property
    def dtype(self) -> str:
        return self.bound.dtype

    @property
    def definition(self) -> Code:
        return self.code

    @cached_property
    def layout(self) -> Layout:
        layout = Layout({}, self.source, None)
        layout.tokens, layout.logits = len(self.wiring.inputs or ()), self.bound.logits
        layout.hidden = layout.units = len(self.units) or layout.logits
        return layout

    @property
    def parameters(self) -> int:
        return self.code.caller.parameters

    def graph(self) -> Graph:
        return self.bound.graph()._replace(before=self.wiring.before, after=self.wiring.after)

    def fitted(self, alphabet: Sequence[str], outputs: Sequence[str]) -> "External":
        """It is tried afresh, since its owner may have trained it since."""
        description = self.description
        if outputs and "head" not in description.given:
            description = description.adding(head="class")
        return external(self.code, description, self.source, alphabet)

    def rewired(self, **changes: Any) -> "External":
        keys = {key: value for key, value in changes.items() if key in _KEYS}
        metadata = Network.rewired(self, **changes).metadata
        alphabet = None if "inputs" in keys else self.description.alphabet
        description = describe(self.description.given | keys, alphabet)
        return replace(self, metadata=metadata, description=description)

    def arithmetic(self, name: object = None) -> Arithmetic:
        if name is not None and arithmetic_named(name, real=True).name != self.dtype:
            raise self.error(f"this model runs in {self.dtype}, and is judged as it is")
        return arithmetic_named(self.dtype)

    def save(self, path: "PathLike") -> None:
        raise self.error("this model is its owner's code, and no network file can hold it")

    def to_torch(self, stepwise: bool = False, prefixes: bool = False) -> "Model":
        model = self.bound.model()
        model.stepwise, model.prefixes = stepwise, prefixes
        model.wiring, model.tokens = self.wiring, self.tokens
        return model

    def __repr__(self) -> str:
        return f"<{self.architecture}: head {self.head}>"

    def _check_wiring(self) -> None:
        if not self.decision.argmax and not self.wiring.accept_class:
            raise self.error("`accept_class` picks one of two logits, and this model has others")


def external(
    code: Code, description: Description, source: str, alphabet: Sequence[str] | None = None
) -> External:
    """`alphabet` is a machine's, for inputs that nothing else names."""
    if unusable := description.given.keys() - {*_KEYS, *code.more_keys}:
        cause = f"this model is run as it is, so `{min(unusable)}` cannot apply to it"
        raise HardwireError(cause, Place(source), hint=f"it takes {', '.join(sorted(_KEYS))}")
    full = code.completed(description, alphabet, source)
    if full.outputs and "head" not in full.given:
        full = full.adding(head="class")
    symbols = named(full.inputs or ())
    if full.inputs is not None:
        if len(set(symbols) - {""}) != len(symbols) or not symbols:
            raise full.refusal("the alphabet is empty, or has a repeated or empty symbol", source)
        missing = max(full.before + full.after, default=0) + 1 - len(full.inputs)
        full = describe(full.given | {"inputs": [*full.inputs, *[None] * missing]})

    def described(full: Description, tried: Bound | None = None) -> External:
        facts: dict[str, Any] = {"max_length": full.max_length, "wiring": full.wiring()}
        metadata = Metadata(code.name, symbols, full.head, (), foreign=True, **facts)
        return External(metadata, {}, source, code=code, description=description, tried=tried)

    if not symbols:
        return described(full)
    tried = code.bound(described(full))
    return described(_with_outputs(full, symbols, tried.logits, source), tried)


def _with_outputs(
    full: Description, symbols: Sequence[str], count: int, source: str
) -> Description:
    head = head_named(full.head)
    if count > 2 and "head" not in full.given:
        return full.adding(head="class")
    if full.outputs is None and head.predicts and count != len(symbols) + 1:
        if count == len(symbols) and tuple(symbols) == (full.inputs or ())[:count]:
            return full.adding(outputs=symbols)
        cause = f"the model gives {count} logits for {len(symbols)} symbols and the end"
        raise full.refusal(cause, source, outputs=[*(full.inputs or ()), *[None] * count][:count])
    return full
