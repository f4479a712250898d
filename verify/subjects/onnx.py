"""Another program's ONNX acceptor, as the subject of an inquiry."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.onnx.acceptor import OnnxAcceptor


class OnnxSubject:
    """A batch is the tokens themselves, (strings, length)."""

    block, unrolls = 2**11, False

    def __init__(self, acceptor: OnnxAcceptor, alphabet: Sequence[str], min_length: int) -> None:
        self._acceptor, self._tokens = acceptor, acceptor.encode(alphabet)
        self._min_length = min_length

    def start(self) -> Array:
        return np.zeros((1, 0), np.int64)

    def step(self, batch: Array, rows: Array, symbols: Array) -> Array:
        return np.column_stack([batch[rows], self._tokens[symbols]])

    def scores(self, batch: Array) -> Array:
        if batch.shape[1] < self._min_length:  # nothing is asked, and the graph may not take them
            return np.zeros((len(batch), 1))
        return self._acceptor.scores(batch)[:, None]

    def features(self, batch: Array) -> Array:
        return np.zeros((len(batch), 0))

    def along(self, symbols: Array, lengths: Array) -> Array:
        return np.stack([self.scores(self._tokens[symbols[:, :n]]) for n in lengths.tolist()], 1)

    def replay(self, string: String) -> Array:
        return self._acceptor([string])


def acceptor_assumptions(acceptor: OnnxAcceptor) -> dict[str, Any]:
    wiring: dict[str, Any] = json.loads(msgspec.json.encode(acceptor.wiring))
    return acceptor.reading() | wiring
