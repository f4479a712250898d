"""A measure, for each string, of how far rounding has grown in a network.

Runtimes differ in the last bits of each sum and activation, and a network can amplify that on one
string alone. An error in the last bits of a sum is the same as one in its weights. So two *twins*
of the network run beside it, with every weight nudged by far more than rounding, one each way.

The *gap* of a string is the greatest distance between the twins' states so far. While it is small,
every runtime's state is well within it, and so its scores are within the *slack*, which is the gap
times the most that the readout can make of it. A larger gap may hide anything, so it has no slack.
Nor has a string on which a ReLU is on in just one twin: from there on they may both miss what a
runtime between them does.

The slack allows for the worst direction. For the few strings that it leaves in doubt, more copies
with nudges of their own, in the readout too, show how far the scores really move.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.sparse import Matrix, Sparse, Tensors, held

NUDGE = 64  # in units of roundoff
_SIDES = (1, -0.6)  # unequal, or an even function of the error would be the same in both twins
_COPIES = 3
_COVERED = 64  # the roundings in one sum that the usual nudge is enough for


class Rounding:
    def __init__(self, network: Network) -> None:
        self._network, self._tensors = network, held(network.tensors)
        self._roundoff = network.arithmetic().roundoff

    @cached_property
    def nudge(self) -> float:
        weights = (tensor for name, tensor in self._tensors.items() if "weight" in name)
        return NUDGE * self._roundoff * max(1, *(_roundings(w) / _COVERED for w in weights))

    @cached_property
    def is_measured(self) -> bool:
        """Not if the nudge is too coarse, as in 16 bits, or if a module hides its lower layers."""
        hidden = self._network.bidirectional and self._network.layers > 1
        hidden = hidden or not self._readout_layers
        return self.nudge < self._limit / 4 and not hidden

    @cached_property
    def _limit(self) -> float:
        """A smaller gap moves no sum by 1, so no activation can saturate it out of sight."""
        inner = (t for name, t in self._tensors.items() if not name.startswith("readout"))
        return 1 / max(8, *(float(_row_sizes(tensor, 2).max(initial=0)) for tensor in inner))

    @cached_property
    def twins(self) -> list[Network]:
        return self._nudged(0, _SIDES, readout=False)

    def copies(self) -> list[Network]:
        return [self._nudged(n + 1, [(-1) ** n], readout=True)[0] for n in range(_COPIES)]

    def _nudged(self, seed: int, sides: Sequence[float], readout: bool) -> list[Network]:
        copies: list[dict[str, Matrix]] = [dict(self._tensors) for _ in sides]
        for name, tensor, shift in self._shifts(seed, readout):
            for tensors, side in zip(copies, sides, strict=True):
                values = (tensor.values + side * self.nudge * shift).astype(tensor.dtype)
                moved = replace(tensor, values=values)
                tensors[name] = moved if isinstance(tensors[name], Sparse) else moved.dense
        return [replace(self._network, tensors=Tensors(t), runtime="torch") for t in copies]

    def _shifts(self, seed: int, readout: bool) -> Iterator[tuple[str, Sparse, Array]]:
        """Each tensor, and a random shift for each of its entries."""
        entries = {name: Sparse.of(tensor) for name, tensor in self._tensors.items()}
        # Seeded by the weights: repeatable, and yet no weights can be tuned to the nudge.
        digests = [zlib.crc32(tensor.values.tobytes()) for tensor in entries.values()]
        rng = np.random.default_rng([seed, *digests])
        for name, tensor in entries.items():
            weight, inner = name.replace("bias", "weight"), not name.startswith("readout")
            if inner and weight != name and weight in entries:
                # All biases move one way, by as much as their sums may err. So the twins part at
                # a ReLU that rounding could turn on, and a sum of zeros is disturbed too.
                tensor = Sparse(tensor.shape, np.arange(tensor.size), tensor.dense)
                shift = np.abs(tensor.values) + _row_sizes(entries[weight], 2) / 4
            else:
                shift = tensor.values * rng.choice([-1.0, 1.0], len(tensor.values))
            if inner or readout:
                yield name, tensor, shift * rng.uniform(0.5, 1.5, len(shift))

    @cached_property
    def readout(self) -> float:
        """About how far another order of summation in the readout could move a score."""
        size = 1.0  # the most that a value can be, from hidden values of at most 1
        for name in self._readout_layers:
            bias = np.abs(self._network.tensors[f"{name}.bias"].astype(np.float64))
            size = float((_row_sizes(self._tensors[f"{name}.weight"], 1) * size + bias).max())
        roundings = (_roundings(self._tensors[f"{name}.weight"]) for name in self._readout_layers)
        return max(4, sum(roundings)) * self._roundoff * size

    @property
    def _readout_layers(self) -> list[str]:
        """A model of `transformers` has none of ours."""
        return [n for n in ("readout", "readout.0", "readout.2") if f"{n}.bias" in self._tensors]

    @cached_property
    def _gain(self) -> float:
        """The most that a score moves with the state. It may be a difference of two logits."""
        *inner, last = (
            _row_sizes(self._tensors[f"{name}.weight"], 2) for name in self._readout_layers
        )
        return float(min(2, len(last)) * last.max() * np.prod(list(map(np.linalg.norm, inner))))

    def trusted(self, gap: Array) -> Array:
        """The gaps, with infinity for those that are too large, or NaN."""
        return np.where(gap < self._limit, gap, np.inf)

    def slack(self, distance: Array) -> Array:
        """How far a score may move if the state moves that far."""
        with np.errstate(invalid="ignore"):  # infinity times a readout of 0 is NaN: still in doubt
            return np.asarray(distance * self._gain + 2 * self.readout)


def sharper(scores: Sequence[Array], slack: Array) -> Array:
    """The spread of the copies' scores (strings, scores), and the slack without its nudge."""
    return np.asarray(np.ptp(scores, axis=0).max(1) + slack / NUDGE)


def _roundings(weights: Matrix) -> float:
    """A share of the terms in its longest sum. One order may lose each small term to a large one,
    where another keeps them, so their errors can add up and not cancel."""
    rows, _, _ = Sparse.of(weights).entries(weights.shape[-1])
    return float(np.bincount(rows).max(initial=0)) / 4


def _row_sizes(tensor: Matrix, power: int) -> Array:
    """The 1-norm or 2-norm of each row."""
    rows, _, values = Sparse.of(tensor).entries(max(1, tensor.size // max(1, len(tensor))))
    sums = np.bincount(rows, np.abs(values.astype(np.float64)) ** power, len(tensor))
    return np.asarray(sums ** (1 / power))
