"""Engines run a network faster than the stock module does, and round in their own way."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.subjects.rounding import Rounding

if TYPE_CHECKING:
    from hardwire.verify.enumerate.kernels.lanes import Kernels

# Whatever is not listed here runs on the stock module.
_ARCHITECTURES = ("srnn", "relu", "gru", "lstm", "stack-rnn")
_WIRING = {"inputs", "before", "after", "outputs", "accept_class", "threshold", "stack_depth"}
_MOST_LOGITS = 2**16  # of one string's children together


class Engine(Protocol):
    name: str

    def subtrees(self, roots: Array, depth: int) -> Iterator[tuple[Array, Array]]:
        """The scores (endings, scores, some roots) after every ending of 1 to `depth` symbols,
        and their slack (endings, as many roots or 1).

        The roots (count, length) are taken in order. Endings come by length, and then in the order
        of the alphabet.
        """

    def copies(self, symbols: Array, lengths: Array) -> list[Array]:
        """The scores (strings, scores) that each of `Rounding.copies` gives some padded strings."""


def is_known(network: Network) -> bool:
    """Whether its step is a function of its state and the symbol that is spelled out here."""
    wiring = network.wiring
    return (
        network.architecture in _ARCHITECTURES
        and network.is_recurrent
        and network.runtime == "torch"
        and all(
            getattr(wiring, key) == getattr(type(wiring)(), key)
            for key in set(wiring.__struct_fields__) - _WIRING
        )
    )


def engine_for(network: Network, alphabet: Sequence[str], device: str) -> Engine | str:
    """An engine, or else what a verdict should say about having none."""
    if device != "cuda":
        return kernels_for(network, alphabet) if device == "cpu" else ""
    if not _fits(network):
        return "the GPU takes only torch's recurrent recognisers in float32"
    from hardwire.verify.enumerate.device import Device, require_gpu

    return Device(network, alphabet, require_gpu())


def kernels_for(network: Network, alphabet: Sequence[str]) -> "Kernels | str":
    if not _fits(network):
        return ""
    if find_spec("llvmlite") is None:
        return 'for faster kernels, in Hardwire\'s folder run: pip install ".[fast]"'
    from hardwire.verify.enumerate.kernels.lanes import Kernels

    return Kernels(network, alphabet)


def _fits(network: Network) -> bool:
    few = len(network.alphabet) * network.logit_count <= _MOST_LOGITS
    known = is_known(network) and network.dtype == "float32"
    return known and few and Rounding(network).is_measured
