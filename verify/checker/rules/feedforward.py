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
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import Contexts, Doubted
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow
from hardwire.verify.checker.domains.stages import Program
from hardwire.verify.checker.rules.wellformed import require
from hardwire.verify.checker.setting import Setting
from hardwire.verify.specification import Position

_VALUES_AT_ONCE = 2**18


class Context(NamedTuple):
    position: Position
    window: tuple[int, ...]
    length: int
    last: "tuple[Context, str] | None"  # the step by which it was found

    @property
    def string(self) -> String:
        symbols, context = [], self
        while context.last:
            context, symbol = context.last
            symbols.append(symbol)
        return tuple(reversed(symbols))


class ContextChecker:
    def __init__(self, proof: Contexts, setting: Setting) -> None:
        network = setting.network
        require(network.architecture == "feedforward", "contexts are for a feedforward network")
        require(
            proof.max_length is None or proof.min_length <= proof.max_length, "it covers no length"
        )
        self.proof, self.setting, self.expected = proof, setting, cache(setting.question.demanded)
        self._embedding = network.tensors["embedding.weight"].astype(np.float64)
        self.graph = network.graph()
        self.program = Program([part.value for part in self.graph.state], [self.graph.logits])
        self.logits = self.program.spans[self.graph.logits]

    def check(self) -> None:
        """Raises `Doubted` with a string from whose length on the proof does not hold."""
        pending = self.contexts()
        while block := list(islice(pending, max(16, _VALUES_AT_ONCE // self.program.width))):
            for row in np.flatnonzero(~self._are_right(block)).tolist():
                raise Doubted("the output may be wrong", block[row].string)

    def contexts(self) -> Iterator[Context]:
        """Those that a string of the claimed lengths may lead to."""
        question, network, proof = self.setting.question, self.setting.network, self.proof
        step, matters = cache(question.step), cache(question.matters)
        padded = (network.token_count,) * network.layout.window + network.wiring.before
        found = [Context(question.start, padded[-network.layout.window :], 0, None)]
        # Below the least length a context is not judged, so there its length is part of it.
        seen = {(question.start, found[0].window, 0)}
        tokens = list(zip(network.alphabet, network.tokens, strict=True))
        for done, context in enumerate(found):
            tick(f"checking contexts: {done:,} of {len(found):,}")
            if context.length >= proof.min_length:
                yield context
            for symbol, token in tokens if context.length != proof.max_length else ():
                position, window = step(context.position, symbol), (*context.window[1:], token)
                key = position, window, min(context.length + 1, proof.min_length)
                if key not in seen and matters(position):
                    seen.add(key)
                    found.append(Context(position, window, context.length + 1, (context, symbol)))
            if len(found) > limits.CONTEXTS.most:
                raise Doubted("the contexts become too many", found[-1].string)

    def inputs(self, context: Context) -> Array:
        window = context.window + self.setting.network.wiring.after
        return self._embedding[list(window[-len(context.window) :])].ravel()

    def _are_right(self, block: list[Context]) -> Array:
        points = np.array([self.inputs(context) for context in block])
        kernel = Intervals(self.setting.arithmetic)
        try:
            logits = self.program.run(kernel, Batch.of(Box(points, points))).dense(self.logits)
        except MayOverflow:
            raise Doubted("a sum may overflow", block[0].string) from None
        expected = np.array([self.expected(context.position) for context in block])
        return are_right(self.setting.network, logits, expected)
