"""What an architecture must say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from hardwire.networks.graph import Graph
from hardwire.networks.layouts import Layout, Sizes

if TYPE_CHECKING:
    from torch import nn

    from hardwire.networks.model import Model
    from hardwire.networks.network import Network

Names = Sequence[str]
Readout = Callable[[int], "nn.Module"]  # makes one for that many inputs


class Axes(NamedTuple):
    rows: Names
    columns: Names
    gates: Names = ()  # if there are any, each has all the rows in turn


def numbered(noun: str, size: int) -> list[str]:
    return [f"{noun} {n}" for n in range(size)]


class Architecture(ABC):
    options: ClassVar[Mapping[str, int]] = {}  # the sizes that `train` may set, and their defaults
    stock_cell: ClassVar[bool] = False  # its step is torch's RNN, GRU or LSTM, perhaps with a stack
    assumptions: ClassVar[Mapping[str, str]] = {}  # what each verdict must say of how it is run

    @abstractmethod
    def layout(self, layout: Layout) -> None:
        """Reads the sizes off the tensors, and states every tensor's shape."""

    @abstractmethod
    def module(self, sizes: Sizes, readout: Readout) -> "Model":
        """The stock module, with the random weights that training starts from."""

    @abstractmethod
    def graph(self, network: "Network") -> Graph:
        """What the module computes, leaving out the wiring's start and end tokens."""

    def labels(self, network: "Network", inputs: Names) -> Mapping[str, Axes]:
        """For each matrix but the readout's, given the tokens' names. The rest are numbered."""
        return {}
