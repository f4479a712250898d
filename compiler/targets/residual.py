"""What `mamba` and `deltanet` share: a residual stream of named bits, and exact RMS norms.

The stream also holds a constant so large that the bits and epsilon vanish beside its square. The
width is a power of two, so the mean square is a power of four, and a norm divides by a power of
two. Its weights undo that. So every layer reads each bit as exactly 0 or 1, and the constant as 1.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hardwire.automata.machine import END, Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.networks.architectures.registry import PRETRAINED
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.heads import head_named
from hardwire.networks.io.folders import ACCEPTANCE, FolderReading, pretrained_network
from hardwire.networks.network import Network
from hardwire.networks.sparse import LARGE, Matrix, Sparse

ONE = "one"  # the name of the constant
HIGH = 128  # SiLU and softplus keep this exactly, and with exp they take -HIGH to exactly 0
_CONSTANT = 2**20
_DTYPES = ("float32", "bfloat16")

Form = Mapping[Hashable, float]  # a weight for each of some bits


def require_buildable(target: str, machine: Machine, head: str, arithmetic: Arithmetic) -> None:
    if head_named(head).predicts:
        cause = f"{target} is built with the heads `accept` and `class`, not `{head}`"
        raise HardwireError(cause, machine.place(), hint="use --head accept, or another target")
    if arithmetic.name not in _DTYPES:
        cause = f"{target} is built in {' and '.join(_DTYPES)}, not in {arithmetic.name}"
        raise HardwireError(cause, machine.place())


def unit_names(layer: str, used: Sequence[str], width: int) -> list[str]:
    names = *used, *(f"unused {n}" for n in range(len(used), width))
    return [f"{layer}: {name}" for name in names]


class Stream:
    """Collects a model's weights. A tensor that is never written is zero."""

    def __init__(self, bits: Iterable[Hashable], machine: Machine) -> None:
        self._machine, self._places = machine, {name: n for n, name in enumerate([ONE, *bits])}
        self.width = 1 << len(self._places).bit_length()  # with room for a second constant
        self._constants = [0] if self.width.bit_length() % 2 else [0, self.width - 1]
        self._entries: dict[str, dict[tuple[int, ...], float]] = defaultdict(dict)

    def set(self, tensor: str, index: tuple[int, ...], value: float) -> None:
        self._entries[tensor][index] = value

    def reads(self, layer: str, row: int, form: Form) -> None:
        for bit, weight in form.items():
            self.set(f"{layer}.weight", (row, self._places[bit]), weight)

    def writes(self, layer: str, column: int, changes: Iterable[tuple[Hashable, float]]) -> None:
        entries = self._entries[f"{layer}.weight"]
        for bit, weight in changes:
            at = self._places[bit], column
            entries[at] = entries.get(at, 0) + weight

    def norm(self, layer: str) -> None:
        root = math.isqrt(self.width // len(self._constants))
        for place in self._places.values():
            self.set(f"{layer}.weight", (place,), (_CONSTANT if place else 1) / root)

    def vocabulary(self, tokens: int) -> int:
        """There are as many logits as tokens, so there may be tokens that nothing is spelled by."""
        return max(tokens, len(self._machine.outputs or ACCEPTANCE))

    def network(
        self,
        target: str,
        config: Any,
        arithmetic: Arithmetic,
        spellings: Mapping[str, tuple[int, ...]],
        answers: Sequence[str | None],
        units: Sequence[str],
    ) -> Network:
        """Token n turns on the bit n, and at the end the bit n stands for `answers[n]`.

        Token 0 is the start.
        """
        machine, architecture = self._machine, PRETRAINED[target]
        for token in range(config.vocab_size):
            for place in self._constants:
                self.set(architecture.embedding, (token, place), _CONSTANT)
        for token in {0}.union(*spellings.values()):
            self.set(architecture.embedding, (token, self._places[token]), 1)
        outputs = machine.outputs or ACCEPTANCE
        for bit, answer in enumerate(answers):
            if said := answer if machine.outputs else ACCEPTANCE[answer == END]:
                self.reads("lm_head", outputs.index(said), {bit: 1})

        shapes = architecture.all_shapes(config)
        size = sum(map(math.prod, shapes.values())) * arithmetic.storage.itemsize
        limits.NETWORK_BYTES.check(size, machine.place())
        limits.UNITS.check(len(units), machine.place())
        reading = FolderReading(
            format=1,
            head="class" if machine.outputs else "accept",
            before=(0,),
            tokens={symbol: spellings[symbol] for symbol in machine.alphabet},
            outputs=(*outputs, *[None] * (config.vocab_size - len(outputs))),
            machine=machine.name,
            units=tuple(units),
        )
        tensors = {name: self._tensor(name, shape, arithmetic) for name, shape in shapes.items()}
        return pretrained_network(target, config, reading, tensors)

    def _tensor(self, name: str, shape: tuple[int, ...], arithmetic: Arithmetic) -> Matrix:
        entries = sorted(self._entries[name].items())
        indices = np.array([index for index, _ in entries], np.int64).reshape(-1, len(shape))
        values = np.array([value for _, value in entries]).astype(arithmetic.storage)
        tensor = Sparse(shape, np.asarray(np.ravel_multi_index(tuple(indices.T), shape)), values)
        return tensor if tensor.size >= LARGE else tensor.dense
