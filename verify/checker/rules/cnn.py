"""The rule for CNNs, whose windows are too many to list.

The certificate gives each filter a *pattern*: the channels that may stand at each position of a
window. From the weights alone we bound the filter on the windows that fit its pattern, and on all
the rest. What the readout sees is then bounded by which patterns have *occurred*. That set is kept
by a finite matcher, and we walk the matcher and the machine together over all strings.

Rounding is monotone. So in any one order of summation, the window whose every term is largest has
the largest sum, and a bound for that window in every order is a bound for them all.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.graph import Node, given, total
from hardwire.networks.heads import best_of_others
from hardwire.networks.metadata import Wiring
from hardwire.verify.checker.certificate import Doubted, Rejected, Windows, require
from hardwire.verify.checker.domains.boxes import Batch, Box, side_by_side
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow
from hardwire.verify.checker.domains.stages import Program
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.layers import layers, spelled
from hardwire.verify.checker.setting import Setting
from hardwire.verify.specification import Position

_VALUES_AT_ONCE = 2**18


class _Node(NamedTuple):
    position: Position
    partial: int  # bit j * filters + f: the last j + 1 channels fit the start of f's pattern
    occurred: int  # bit f
    settled: int = 0  # the answer, as `_signs` gives it, if nothing that follows can change it


class WindowChecker(Checker[Windows]):
    def __init__(self, proof: Windows, setting: Setting) -> None:
        super().__init__(proof, setting)
        network, self.kernel = self.network, Intervals(self.arithmetic)
        require(network.architecture == "cnn", "windows are for a CNN")
        plain = (network.head, network.logit_count, network.wiring) == ("accept", 1, Wiring())
        self.classes = network.logit_count * network.head_type.classifies
        plain |= bool(self.classes) and network.wiring == Wiring(outputs=tuple(network.outputs))
        require(plain, "there is no rule for a CNN other than a plain acceptor or classifier")
        require(self.machine.is_finite, "a CNN is proved against finite machines only")
        self.filters, channels, self.width = network.tensors["conv.weight"].shape
        self.fits = _fits(proof, self.filters, channels, self.width)
        self._masks = [_bits(self.fits[:, channel].T) for channel in range(channels)]
        self._every = (1 << self.filters) - 1

        graph, terms = network.graph(), given("terms", self.width + 1)
        # Each is an input and an output: a filter's terms and their sum, the maxima and the logit.
        self.total = terms, total((np.ones((1, terms.size)), terms))
        self.readout = graph.state[-1].value, graph.logits
        self._programs = {part: Program(part[:1], part[1:]) for part in (self.total, self.readout)}
        self.signs: dict[tuple[int, bool], int] = {}
        bounds = side_by_side(*map(self._bounds, range(self.filters)))
        self.inputs, self.outputs = bounds, self.kernel.tanh(bounds)  # (fits or not, filters)

    def check(self) -> None:
        question = self.setting.question
        step, expected = cache(question.step), cache(question.expected)
        channels = {symbol: n for n, symbol in enumerate(self.network.alphabet)}

        def moves(node: _Node) -> Iterator[tuple[str, _Node]]:
            for symbol in self.machine.alphabet:
                yield symbol, self._read(node, step(node.position, symbol), channels[symbol])

        start = self._edges(_Node(question.start, 0, 0), self.width - 1)
        for layer in layers(self.proof, start, moves, limits.WINDOW_NODES, self._settled):
            ends = [self._edges(node, max(1, self.width - 1)).occurred for node in layer]
            for node, sign in zip(layer, self._signs(ends, more=False), strict=True):
                demand = expected(node.position)
                right = demand.index(1) + 1 if self.classes and any(demand) else demand[0]
                if right not in (0, node.settled or sign):
                    raise Doubted("the output may be wrong", spelled(layer[node]))

    def extremes(self, f: int) -> Array:
        """The terms (windows, width + 1) of filter f's sum at its extreme windows.

        They are the least and the greatest that fit, the least of all, and for each position where
        some channel does not fit, the greatest with such a channel there.
        """
        weight, fits = self.network.tensors["conv.weight"][f].astype(np.float64), self.fits[f]
        unfit = np.where(
            np.eye(self.width, dtype=bool),
            weight.max(0, where=~fits, initial=-np.inf),
            weight.max(0),
        )
        rows = [
            weight.min(0, where=fits, initial=np.inf),
            weight.max(0, where=fits, initial=-np.inf),
            weight.min(0),
            *unfit[~fits.all(0)],
        ]
        return np.column_stack([rows, [float(self.network.tensors["conv.bias"][f])] * len(rows)])

    def pooled(self, occurred: int, more: bool) -> Box:
        """Boxes that bound the logit, if these patterns have occurred, and perhaps `more`."""
        on, off, has = self.outputs.at(0), self.outputs.at(1), _unpacked(occurred, self.filters)
        lo = np.where(has, on.lo, np.minimum(on.lo, off.lo) if more else off.lo)
        hi = np.where(has | more, np.maximum(on.hi, off.hi), off.hi)
        if (weight := self.network.tensors.get("readout.weight")) is None or self.classes:
            return Box(lo[None], hi[None])
        # One sum is bounded by its extremes too, which may be exact where the box is not.
        corners = np.where([weight[0] > 0, weight[0] <= 0], lo, hi)
        return Box(corners, corners)

    def _bounds(self, f: int) -> Box:
        """(2, 1): the filter's sum on the windows that fit, and on the rest if there are any."""
        tick("bounding the filters")
        terms = self.extremes(f)
        lo, hi = self._run(self.total, Box(terms, terms))
        return Box(lo[[0, 2]], np.array([hi[1], hi[3:].max(0) if len(hi) > 3 else hi[2]]))

    def _signs(self, sets: Iterable[int], more: bool) -> list[int]:
        """1 if the logit is above 0, -1 if it is not, and 0 if the bounds do not say.

        For classes, it is the place of the logit that is strictly the largest, counting from 1.
        """
        keys = [(occurred, more) for occurred in sets]
        new = [key for key in dict.fromkeys(keys) if key not in self.signs]
        size = max(1, _VALUES_AT_ONCE // self.filters)
        for block in (new[begin : begin + size] for begin in range(0, len(new), size)):
            tick()
            boxes = Box(*map(np.vstack, zip(*(self.pooled(*key) for key in block), strict=True)))
            lo, hi = (e.reshape(len(block), -1) for e in self._run(self.readout, boxes))
            signs = np.where((lo > 0).all(1), 1, np.where((hi <= 0).all(1), -1, 0))
            if self.classes:
                signs = (lo > best_of_others(hi)) @ np.arange(1, self.classes + 1)
            self.signs.update(zip(block, signs.tolist(), strict=True))
        return [self.signs[key] for key in keys]

    def _run(self, part: tuple[Node, Node], boxes: Box) -> Box:
        program = self._programs[part]
        try:
            return program.run(self.kernel, Batch.of(boxes)).dense(program.spans[part[1]])
        except MayOverflow:
            raise Rejected(f"a sum may overflow {self.arithmetic.name}") from None

    def _settled(self, nodes: list[_Node]) -> list[_Node]:
        """Where no further pattern can change the answer, only the machine is left to walk."""
        signs = self._signs((node.occurred for node in nodes), more=True)
        return [
            _Node(node.position, 0, 0, node.settled or sign) if node.settled or sign else node
            for node, sign in zip(nodes, signs, strict=True)
        ]

    def _read(self, node: _Node, position: Position, channel: int) -> _Node:
        if node.settled:
            return _Node(position, 0, 0, node.settled)
        # A pattern that has occurred is not begun again, which saves nodes.
        partial = (node.partial << self.filters | self._every ^ node.occurred) & self._masks[
            channel
        ]
        whole = partial >> (shift := self.filters * (self.width - 1))
        return _Node(position, partial ^ whole << shift, node.occurred | whole)

    def _edges(self, node: _Node, edges: int) -> _Node:
        for _ in range(edges):
            node = self._read(node, node.position, -1)
        return node


def _fits(invariant: Windows, filters: int, channels: int, width: int) -> Array:
    """The patterns, as (filters, channels, width)."""
    require(len(invariant.patterns) == filters, "it does not have one pattern for each filter")
    fits = np.zeros((filters, channels, width), bool)
    for fit, pattern in zip(fits, invariant.patterns, strict=True):
        require(len(pattern) == width and all(pattern), "a pattern does not fill the window")
        require(max(map(max, pattern)) < channels, "a pattern names no channel")
        for position, allowed in enumerate(pattern):
            fit[allowed, position] = True
    return fits


def _bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _unpacked(bits: int, size: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little") > 0
