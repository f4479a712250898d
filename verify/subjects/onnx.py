"""Another program's ONNX acceptor, as the subject of a problem."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.verify.subjects.interface import Subject


class OnnxSubject(Subject):
    block = 2**11

    def __init__(self, acceptor: OnnxAcceptor, alphabet: Sequence[str], min_length: int) -> None:
        self._acceptor, self._tokens = acceptor, acceptor.encode(alphabet)
        self._min_length = min_length

    def whole(self, symbols: Array) -> Array:
        if symbols.shape[1] < self._min_length:  # nothing is asked, and the graph may not take them
            return np.zeros((len(symbols), len(self._acceptor.outputs) or 1))
        return self._acceptor.scores(self._tokens[symbols]).reshape(len(symbols), -1)

    def replay(self, string: String) -> Array:
        return self._acceptor([string]).ravel()


def acceptor_assumptions(acceptor: OnnxAcceptor) -> dict[str, Any]:
    wiring: dict[str, Any] = json.loads(msgspec.json.encode(acceptor.wiring))
    return acceptor.reading() | wiring
