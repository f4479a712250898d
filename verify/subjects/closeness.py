"""A language model against a pdfa, as a subject that enumeration and search can take.

Its scores are the tolerance less the error in each probability, so they say yes where it is right.
"""

import math
from collections import deque
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from hardwire.automata.analysis.graph import path_to
from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.specification import Away, Position, Question
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import MachineSubject

_SLOPE = 4  # a difference of two logits moves at least this many times as far as a probability


class _Probabilities(Question):
    def expected(self, position: Position, away: Away = None) -> tuple[float, ...]:
        return self.probabilities(position)


def probabilities(pdfa: Machine, question: Question, alphabet: Sequence[str]) -> MachineSubject:
    return MachineSubject(_Probabilities(pdfa, outputs=question.outputs, head="lm"), alphabet)


class Closeness(Subject):
    """An exact model is a pdfa, which gives probabilities. A network gives their logarithms."""

    def __init__(self, key: MachineSubject, model: Subject, question: Question) -> None:
        self._key, self._model, self._question = key, model, question
        self._limit = math.nextafter(question.tolerance or 0, math.inf)
        self.block, self.unrolls, self.exact = model.block, model.unrolls, model.exact
        self.rounding = model.rounding / _SLOPE

    @cached_property
    def measured(self) -> Subject:
        return Closeness(self._key, self._model.measured, self._question)

    def unmeasured(self, batch: Any) -> Any:
        return batch[0], self._model.unmeasured(batch[1])

    def slack(self, batch: Any) -> Array | float:
        return self._model.slack(batch[1]) / _SLOPE

    def sharpened(self, symbols: Array, slack: Array) -> Array:
        return self._model.sharpened(symbols, slack * _SLOPE) / _SLOPE

    def nudged(self, symbols: Array) -> list[Array]:
        right = self._key.whole(symbols)
        return [self._room(right, given) for given in self._model.nudged(symbols)]

    def whole(self, symbols: Array) -> Array:
        return self._room(self._key.whole(symbols), self._model.whole(symbols))

    def runs(self, symbols: Array) -> Array:
        return self._room(self._key.whole(symbols), self._model.runs(symbols))

    def start(self) -> Any:
        return self._key.start(), self._model.start()

    def step(self, batch: Any, rows: Array, symbols: Array) -> Any:
        return self._key.step(batch[0], rows, symbols), self._model.step(batch[1], rows, symbols)

    def scores(self, batch: Any) -> Array:
        return self._room(self._key.scores(batch[0]), self._model.scores(batch[1]))

    def features(self, batch: Any) -> Array:
        return self._model.features(batch[1])

    def along(self, symbols: Array, lengths: Array) -> Array:
        return self._room(self._key.along(symbols, lengths), self._model.along(symbols, lengths))

    def replay(self, string: String) -> Array:
        return self._room(self._key.replay(string), self._model.replay(string))

    def _room(self, right: Array, given: Array) -> Array:
        return np.asarray(self._limit - np.abs((given if self.exact else np.exp(given)) - right))


def probabilities_after(question: Question, prefix: String) -> dict[str, float]:
    position = reduce(question.step, prefix, question.start)
    return dict(zip(question.outputs or (), question.probabilities(position), strict=True))


def first_gap(question: Question, other: Machine, min_length: int) -> String | None:
    """A shortest prefix of at least `min_length` after which two pdfas are too far apart."""
    theirs = Question(other, outputs=question.outputs, head="lm")
    start = question.start, theirs.start, min_length
    parents, queue = {start: (start, "")}, deque([start])
    while queue:
        tick(f"comparing: {len(parents):,} pairs of states")
        limits.PAIRS.check(len(parents), question.machine.place(), other.place())
        left, right, owed = node = queue.popleft()
        gaps = np.abs(np.subtract(question.probabilities(left), theirs.probabilities(right)))
        if not owed and any(question.expected(left)) and gaps.max() > (question.tolerance or 0):
            return path_to(parents, start, node)
        for symbol in question.machine.alphabet:
            child = question.step(left, symbol), theirs.step(right, symbol), max(owed - 1, 0)
            if child not in parents and question.matters(child[0]):
                parents[child] = node, symbol
                queue.append(child)
    return None
