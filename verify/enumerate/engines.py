"""Engines run a network faster than the stock module does, and round in their own way."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hardwire.networks.dtypes import DTYPES, Array
from hardwire.networks.network import Network
from hardwire.networks.sparse import Sparse, held

if TYPE_CHECKING:
    from hardwire.verify.enumerate.kernels.lanes import Kernels

# Whatever is not listed here runs on the stock module.
_ARCHITECTURES = ("srnn", "relu", "gru", "lstm", "stack-rnn")
_HEADS = ("accept", "next")
_WIRING = {"inputs", "before", "after", "outputs", "accept_class", "threshold", "stack_depth"}
_MOST_LOGITS = 2**16  # of one string's children together

# Values of `heaviest_sum`: above what training gives, and above what the compiler does.
HEAVY, HUGE = 2**8, 2**16
SAFETY = 8  # a margin is relied on only if it is this many times the deviation
AMPLIFIES = "the network may amplify rounding, so nothing else was relied on"


class Engine(Protocol):
    name: str

    def subtrees(self, roots: Array, depth: int) -> Iterator[Array]:
        """The logits (endings, logits, some roots) after every ending of 1 to `depth` symbols.

        The roots (count, length) are taken in order. Endings come by length, and then in the order
        of the alphabet. NaN stands for a logit that the engine cannot vouch for.
        """


def is_known(network: Network) -> bool:
    """Whether its step is a function of its state and the symbol that is spelled out here."""
    wiring = network.wiring
    return (
        network.architecture in _ARCHITECTURES
        and network.is_recurrent
        and network.runtime == "torch"
        and network.head in _HEADS
        and all(
            getattr(wiring, key) == getattr(type(wiring)(), key)
            for key in set(wiring.__struct_fields__) - _WIRING
        )
    )


def engine_for(network: Network, alphabet: Sequence[str], device: str) -> Engine | str:
    """An engine, or else what a verdict should say about having none."""
    if device != "cuda":
        return kernels_for(network, alphabet) if device == "cpu" else ""
    if (refusal := _refusal(network)) is not None:
        return refusal or "the GPU takes only torch's recurrent recognisers in float32"
    from hardwire.verify.enumerate.device import Device, require_gpu

    return Device(network, alphabet, require_gpu())


def kernels_for(network: Network, alphabet: Sequence[str], verdict: bool = True) -> "Kernels | str":
    """Where no `verdict` rests on them, they take heavy sums of whole numbers too."""
    if (refusal := _refusal(network, verdict)) is not None:
        return refusal
    if find_spec("llvmlite") is None:
        return 'for faster kernels, in Hardwire\'s folder run: pip install ".[fast]"'
    from hardwire.verify.enumerate.kernels.lanes import Kernels

    return Kernels(network, alphabet)


def _refusal(network: Network, verdict: bool = True) -> str | None:
    if not is_known(network) or network.dtype != "float32":
        return ""
    if len(network.alphabet) * network.logit_count > _MOST_LOGITS:
        return ""
    # Heavy weights can amplify rounding on one rare string, where no sample would show it.
    most = HEAVY if verdict or not _is_whole(network) else HUGE
    return AMPLIFIES if heaviest_sum(network) > most else None


def readout_size(network: Network) -> float:
    """The most that a logit can be, from hidden values of at most 1."""
    size = 1.0
    for name in ("readout.0", "readout.2", "readout"):
        if (weight := network.tensors.get(f"{name}.weight")) is not None:
            bias = np.abs(network.tensors[f"{name}.bias"].astype(np.float64))
            size = float((np.abs(weight.astype(np.float64)).sum(1) * size + bias).max())
    return size


def deviation(network: Network, scores: Array, real: Array) -> float:
    """Of an engine's scores from the stock ones. One past `readout_size` counts in proportion."""
    with np.errstate(all="ignore"):
        off = np.abs(scores - real) / np.fmax(1, np.abs(real) / readout_size(network))
    return float(np.nan_to_num(off[~np.isnan(scores)], nan=np.inf).max(initial=0))


def most_deviation(network: Network) -> float:
    """Past this the network amplifies rounding, and a sample says little of the other strings."""
    return 128 * DTYPES["float32"].roundoff * readout_size(network)


def scores_of(network: Network, logits: Array) -> Array:
    """(some, logits, strings) -> (some, scores, strings), as `Runtime` defines scores."""
    if network.head != "accept":
        return logits[:, list(network.outputs.values())]
    if network.logit_count == 1:
        return logits
    accepting = network.wiring.accept_class
    return np.asarray(logits[:, [accepting]] - logits[:, [1 - accepting]])


def heaviest_sum(network: Network) -> float:
    """The most that the sizes of one hidden sum's weights come to. Rounding grows with it."""
    sums = [0.0]
    for name, tensor in held(network.tensors).items():
        if not name.startswith("readout") and tensor.size:
            rows, _, values = Sparse.of(tensor).entries(tensor.size // len(tensor))
            sums.append(np.bincount(rows, np.abs(values.astype(np.float64))).max(initial=0))
    return float(max(sums))


def _is_whole(network: Network) -> bool:
    entries = (Sparse.of(tensor).values for tensor in held(network.tensors).values())
    return all((values == np.floor(values)).all() for values in entries)
