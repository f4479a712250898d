"""What the models of `transformers` share: a folder that says how they are built and read.

The network has an input for each symbol and one for the start, and the folder *spells* each as
one or more of the model's tokens. A step of the graph reads all the tokens of one input.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, TypeVar

import msgspec
import numpy as np

from hardwire.base.errors import HardwireError, Place
from hardwire.networks.architectures.interface import Architecture, Readout
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Graph, Node, NoRule, State, bias, each, given, total
from hardwire.networks.layouts import Layout, Sizes
from hardwire.networks.metadata import Folder
from hardwire.networks.sparse import Matrix, Sparse, held

if TYPE_CHECKING:
    from hardwire.networks.model import Model
    from hardwire.networks.network import Network

Size = Annotated[int, msgspec.Meta(ge=1, le=2**24)]
Depth = Annotated[int, msgspec.Meta(ge=1, le=1024)]
Epsilon = Annotated[float, msgspec.Meta(ge=1e-30, le=1)]
Shapes = dict[str, tuple[int, ...]]


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of config.json that decide what is computed. The module is given no others."""

    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Depth
    tie_word_embeddings: bool = False
    hidden_act: str = "silu"


_Config = TypeVar("_Config", bound=Config)


def filled(size: int, value: float) -> Node:
    return Node("constant", size, data={"values": np.full(size, value, np.float64)})


def gathered(x: Node, indices: Array) -> Node:
    return Node("gather", indices.size, (x,), {"indices": indices.ravel()})


def repeated(x: Node, times: int) -> Node:
    """Each coordinate that many times in a row."""
    return x if times == 1 else gathered(x, np.arange(x.size).repeat(times))


def pooled(x: Node, size: int) -> Node:
    return x if size == 1 else Node("pool", x.size // size, (x,), {"size": size})


def normalized(x: Node, size: int, epsilon: float, mean: bool) -> Node:
    return Node("normalize", x.size, (x,), {"size": size, "epsilon": epsilon, "mean": mean})


def times(x: Node, *factors: Node) -> Node:
    for factor in factors:
        x = each("multiply", x, factor)
    return x


class Pass:
    """One token's way through the model. A part of the state is made when it is first read."""

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self.tensors = tensors
        self.parts: dict[str, tuple[Node, float]] = {}  # as a step finds each, and its first value
        self.now: dict[str, Node] = {}

    def read(self, name: str, size: int, initial: float = 0) -> Node:
        value, _ = self.parts.setdefault(name, (given(name, size), initial))
        return self.now.setdefault(name, value)

    def is_zero(self, *prefixes: str) -> bool:
        return not any(self.tensors[n].any() for n in self.tensors if n.startswith(prefixes))

    def constant(self, name: str, copies: int = 1) -> Node:
        values = np.tile(self.tensors[name].astype(np.float64).ravel(), copies)
        return Node("constant", len(values), data={"values": values})

    def linear(self, name: str, x: Node, offset: str = "") -> Node:
        tensors, offset = held(self.tensors), offset or f"{name}.bias"
        terms = [bias(tensors[offset])] if offset in tensors else []
        return total((tensors[f"{name}.weight"], x), *terms, name=name)

    def rms_norm(self, name: str, x: Node, epsilon: float) -> Node:
        size = len(self.tensors[f"{name}.weight"])
        weight = self.constant(f"{name}.weight", x.size // size)
        return times(normalized(x, size, epsilon, mean=True), weight)

    def convolved(self, name: str, x: Node, first: int = 0) -> Node:
        """SiLU of a causal depthwise convolution, whose channels from `first` on take x."""
        rows = slice(first, first + x.size)
        taps = self.tensors[f"{name}.weight"][rows, 0].T
        while len(taps) > 1 and not taps[0].any():  # what only zeros multiply need not be kept
            taps = taps[1:]
        keys = [f"{name} {first} tap {n}" for n in range(len(taps) - 1)]
        window = [*(self.read(key, x.size) for key in keys), x]
        self.now |= zip(keys, window[1:], strict=True)
        diagonal = np.arange(x.size) * (x.size + 1)
        terms: list[tuple[Matrix, Node]] = [
            (Sparse((x.size, x.size), diagonal, tap), value)
            for tap, value in zip(taps, window, strict=True)
        ]
        if f"{name}.bias" in self.tensors:
            terms.append(bias(self.tensors[f"{name}.bias"][rows]))
        return each("silu", total(*terms, name=name))

    def decay(self, name: str, step: Node) -> Node:
        """exp(A step), where the tensor is the logarithm of -A."""
        rate = times(each("exp", self.constant(name)), filled(step.size, -1))
        return each("exp", times(rate, step))


class Pretrained(Architecture, Generic[_Config]):
    model_type: ClassVar[str]
    class_name: ClassVar[str]
    embedding: ClassVar[str]  # the name of its tensor
    config_type: type[_Config]

    @abstractmethod
    def shapes(self, config: _Config) -> Shapes:
        """Of every tensor but the embedding and the head."""

    @abstractmethod
    def width(self, config: _Config) -> tuple[int, int]:
        """How many layers are recurrent, and how many units each has."""

    @abstractmethod
    def features(self, config: _Config, token: Pass, x: Node) -> Node:
        """From a token's embedding to what the head reads. It leaves the state in `token.now`."""

    def completed(self, config: dict[str, Any]) -> dict[str, Any]:
        """A config.json, with the defaults that `transformers` works out from other keys."""
        return config

    def renamed(self, tensors: dict[str, Array]) -> dict[str, Array]:
        """Stored tensors, by the names that the stock module has for them."""
        return tensors

    def config(self, folder: Folder | None, source: str = "<network>") -> _Config:
        if folder is None:
            raise HardwireError(f"a {self.class_name} is read from its folder", Place(source))
        try:
            return msgspec.json.decode(folder.config, type=self.config_type)
        except msgspec.DecodeError as error:
            raise HardwireError(f"bad config.json: {error}", Place(source)) from None

    def all_shapes(self, config: _Config) -> Shapes:
        table = config.vocab_size, config.hidden_size
        return self.shapes(config) | {self.embedding: table, "lm_head.weight": table}

    def layout(self, layout: Layout) -> None:
        config = self.config(folder := layout.folder, layout.source)
        assert folder
        if not all(folder.spellings) or max(map(max, folder.spellings)) >= config.vocab_size:
            cause = f"the start and each symbol need tokens, from 0 to {config.vocab_size - 1}"
            raise HardwireError(cause, Place(layout.source))
        layout.shapes |= self.all_shapes(config)
        layout.tokens, layout.logits = len(folder.spellings), len(folder.columns)
        layout.layers, layout.hidden = self.width(config)
        layout.units = layout.layers * layout.hidden

    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        from hardwire.networks.modules.pretrained import Spelled, stock_model

        assert sizes.folder
        return Spelled(
            stock_model(self.class_name, sizes.folder.config), sizes.folder, sizes.hidden
        )

    def graph(self, network: "Network") -> Graph:
        config = self.config(folder := network.layout.folder)
        assert folder
        if network.dtype == "float64":
            raise NoRule(f"there is no rule for {self.class_name} in float64: parts stay float32")
        if config.hidden_act not in ("silu", "swish"):
            raise NoRule(f"there is no rule for the activation `{config.hidden_act}`")
        symbol, token = given("token", network.token_count), Pass(network.tensors)

        def looked_up(rows: Array) -> Node:
            return Node("lookup", rows.shape[1], (symbol,), {"weights": [Sparse.of(rows.T)]})

        head = network.tensors["lm_head.weight"][list(folder.columns)]
        logits = token.read("logits", len(head))
        for n in range(max(map(len, folder.spellings))):
            before = dict(token.now)
            ids = [spelling[n % len(spelling)] for spelling in folder.spellings]
            x = self.features(config, token, looked_up(network.tensors[self.embedding][ids]))
            token.now["logits"] = total((head, x), name="lm_head")
            # An input with fewer tokens keeps the state that it had. Products by 0 and 1 are exact.
            going = np.array([[n < len(spelling)] for spelling in folder.spellings], np.float64)
            for name, old in () if going.all() else before.items():
                on, off = (looked_up(flag.repeat(old.size, 1)) for flag in (going, 1 - going))
                token.now[name] = each("add", times(on, token.now[name]), times(off, old))
        state = [
            State(value, np.full(value.size, float(initial)), token.now[name])
            for name, (value, initial) in token.parts.items()
        ]
        return Graph(symbol, state, logits)
