"""A network's sizes, and the means by which an architecture states its tensors' shapes."""

from collections.abc import Mapping
from dataclasses import dataclass

from hardwire.base.errors import HardwireError, Place
from hardwire.networks.dtypes import Array
from hardwire.networks.metadata import Attention, Folder
from hardwire.networks.sparse import held


@dataclass
class Sizes:
    """All that a module is built from. Each architecture has only some."""

    tokens: int = 0  # one for each symbol, and any for the wiring's padding, start and end
    embedded: int = 0  # the width of the embedding, if there is one
    hidden: int = 0  # the width of a layer, in one direction
    layers: int = 1
    bidirectional: bool = False
    stack_width: int = 0
    window: int = 0  # the last tokens that it sees at once
    inner: int = 0  # the width of a Transformer's ReLU layers
    attention: Attention | None = None
    folder: Folder | None = None

    @property
    def inputs(self) -> int:
        return self.embedded or self.tokens


class Layout(Sizes):
    """Reads sizes off a few tensors, and collects the shapes that all must then have."""

    def __init__(
        self,
        tensors: Mapping[str, Array],
        source: str,
        attention: Attention | None,
        folder: Folder | None = None,
    ) -> None:
        super().__init__(attention=attention, folder=folder)
        self.tensors, self.source = tensors, source
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.logits = 0
        self.units = 0  # how many the metadata must name

    def size(self, name: str, axis: int, axes: int = 2) -> int:
        if name not in self.tensors:
            raise HardwireError(f"the tensor {name} is missing", Place(self.source))
        shape = held(self.tensors)[name].shape
        if len(shape) != axes or not shape[axis]:
            expected = "a matrix" if axes == 2 else f"{axes} axes"
            cause = f"{name} has shape {shape}, not that of {expected}"
            raise HardwireError(cause, Place(self.source))
        return int(shape[axis])

    def linear(self, name: str, outputs: int, inputs: int) -> None:
        self.shapes[f"{name}.weight"], self.shapes[f"{name}.bias"] = (outputs, inputs), (outputs,)

    def embedding(self, one_hot: int) -> None:
        """Counts the tokens: an embedding's rows if there is one, or else `one_hot`."""
        self.tokens = one_hot
        if "embedding.weight" in self.tensors:
            self.tokens, self.embedded = (self.size("embedding.weight", axis) for axis in (0, 1))
            self.shapes["embedding.weight"] = (self.tokens, self.embedded)

    def readout(self, inputs: int) -> None:
        name = "readout"
        if "readout.0.weight" in self.tensors:
            self.linear("readout.0", inner := self.size("readout.0.weight", 0), inputs)
            name, inputs = "readout.2", inner
        self.logits = self.size(f"{name}.weight", 0)
        self.linear(name, self.logits, inputs)
