"""The engine that runs a network's twins on a GPU, a level of many subtrees at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from hardwire.base.errors import HardwireError
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.verify.subjects.rounding import Rounding
from hardwire.verify.subjects.twins import Twins

_VALUES = 2**25  # in the states of one level


def require_gpu() -> str:
    if not torch.cuda.is_available():
        hint = "leave out --device cuda, or install a build of torch and a driver for your GPU"
        raise HardwireError("torch finds no CUDA device", hint=hint)
    return "cuda"


class Device:
    def __init__(self, network: Network, alphabet: Sequence[str], device: str) -> None:
        self.name = f"torch on {device} with TF32 off"
        self._network, self._twins = network, Twins(Rounding(network), device)
        self._device = device
        self._order = np.array([network.alphabet.index(symbol) for symbol in alphabet])

    def subtrees(self, roots: Array, depth: int) -> Iterator[tuple[Array, Array]]:
        network, symbols = self._network, len(self._order)
        width = len(network.units) + symbols + network.stack_width * (roots.shape[1] + depth)
        size = max(1, _VALUES // (width * symbols**depth))
        for begin in range(0, len(roots), size):
            yield self._below(roots[begin : begin + size], depth)

    def copies(self, symbols: Array, lengths: Array) -> list[Array]:
        used, index = np.unique(lengths, return_inverse=True)
        every = (copy.prefixes(self._order[symbols], used) for copy in self._copies)
        return [scores[np.arange(len(symbols)), index] for scores in every]

    @cached_property
    def _copies(self) -> list[Runtime]:
        return [Runtime(copy, self._device) for copy in Rounding(self._network).copies()]

    def _below(self, roots: Array, depth: int) -> tuple[Array, Array]:
        twins, count = self._twins, len(roots)
        batch, rows, scores, slack = twins.start(), np.zeros(count, np.int64), [], []
        for column in self._order[roots].T:
            batch, rows = twins.step(batch, rows, column), np.arange(count)
        for _ in range(depth):
            symbols = np.tile(self._order, len(rows))
            batch = twins.step(batch, rows.repeat(len(self._order)), symbols)
            level, rows = twins.scores(batch), np.arange(len(symbols))
            scores.append(level[0].reshape(count, -1, level[0].shape[1]))
            slack.append(level[1].reshape(count, -1))
        return np.concatenate(scores, 1).transpose(1, 2, 0), np.concatenate(slack, 1).T
