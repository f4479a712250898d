"""The rule for a feedforward network, whose answer depends on its window alone.

A *context* is a position of the machine and a window that some string leads to. A string's context
and its next symbol give the next context, so the checker lists them all, shortest string first, and
bounds the network on each. If no new one appears, the claim holds for all lengths. A proof has only
its lengths to state.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import Contexts, Doubted, require
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow
from hardwire.verify.checker.domains.stages import Program
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.layers import Trail, layers, spelled
from hardwire.verify.checker.setting import Setting
from hardwire.verify.specification import Position

_VALUES_AT_ONCE = 2**18


class Context(NamedTuple):
    position: Position
    window: tuple[int, ...]


class ContextChecker(Checker[Contexts]):
    def __init__(self, proof: Contexts, setting: Setting) -> None:
        super().__init__(proof, setting)
        network = setting.network
        require(network.architecture == "feedforward", "contexts are for a feedforward network")
        self.expected = cache(setting.question.demanded)
        self._embedding = network.tensors["embedding.weight"].astype(np.float64)
        self.graph = network.graph()
        self.program = Program([part.value for part in self.graph.state], [self.graph.logits])
        self.logits = self.program.spans[self.graph.logits]

    def check(self) -> None:
        """Raises `Doubted` with a string from whose length on the proof does not hold."""
        pending = self.contexts()
        while block := list(islice(pending, max(16, _VALUES_AT_ONCE // self.program.width))):
            for row in np.flatnonzero(~self._are_right(block)).tolist():
                raise Doubted("the output may be wrong", spelled(block[row][1]))

    def contexts(self) -> Iterator[tuple[Context, Trail]]:
        """Those that a string of the claimed lengths may lead to."""
        question, network = self.setting.question, self.network
        step, matters = cache(question.step), cache(question.matters)
        tokens = list(zip(network.alphabet, network.tokens, strict=True))

        def moves(context: Context) -> Iterator[tuple[str, Context]]:
            for symbol, token in tokens:
                if matters(position := step(context.position, symbol)):
                    yield symbol, Context(position, (*context.window[1:], token))

        padded = (network.token_count,) * network.layout.window + network.wiring.before
        start = Context(question.start, padded[-network.layout.window :])
        for layer in layers(self.proof, start, moves, limits.CONTEXTS):
            yield from layer.items()

    def inputs(self, context: Context) -> Array:
        window = context.window + self.setting.network.wiring.after
        return self._embedding[list(window[-len(context.window) :])].ravel()

    def _are_right(self, block: list[tuple[Context, Trail]]) -> Array:
        tick()
        points = np.array([self.inputs(context) for context, _ in block])
        kernel = Intervals(self.setting.arithmetic)
        try:
            logits = self.program.run(kernel, Batch.of(Box(points, points))).dense(self.logits)
        except MayOverflow:
            raise Doubted("a sum may overflow", spelled(block[0][1])) from None
        expected = np.array([self.expected(context.position) for context, _ in block])
        return are_right(self.setting.network, logits, expected)
