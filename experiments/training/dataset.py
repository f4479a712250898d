"""What a network is to answer on each prefix of each string, and batches of that."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.dataset import Answers, Dataset, Example

_BATCH_SYMBOLS = 2**16


class Lesson(NamedTuple):
    symbols: Array  # (length): indices into the network's alphabet
    answers: Array  # (length + 1, scores): 1 for yes, -1 for no, and 0 where nothing is asked


class Batch(NamedTuple):
    symbols: Tensor  # (batch, length)
    answers: Tensor  # (batch, length + 1, scores)


class Teacher:
    """Turns strings into lessons for one network. An `lm` is told only the symbol that follows."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._index = {symbol: n for n, symbol in enumerate(network.alphabet)}
        self._head, self._outputs = network.head_type, tuple(network.outputs) or None
        self._row = cache(lambda legal: [1 if s in legal else -1 for s in network.outputs])

    def from_machine(
        self, machine: Machine, strings: Iterable[String], prefixes: bool
    ) -> list[Lesson]:
        """Without `prefixes`, `accept` and `class` are asked about whole strings only."""
        if self._head.is_model:
            return self.from_text([(string, True) for string in strings])
        key, lessons = Answers(machine, self._network.head, self._outputs), []
        for string in strings:
            tick()
            answers = np.nan_to_num(np.array(key.along(string))).astype(np.int8)
            if not (prefixes or self._head.predicts):
                answers[:-1] = 0
            lessons.append(self._lesson(string, answers))
        return lessons

    def from_dataset(self, dataset: Dataset, prefixes: bool = True) -> list[Lesson]:
        if strange := [symbol for symbol in dataset.alphabet if symbol not in self._index]:
            raise self._network.error(f"{dataset.source} has other symbols: {listing(strange)}")
        if dataset.outputs:
            return self._from_outputs(dataset, prefixes)
        if self._head.is_model:
            lessons = self.from_text(
                [(s, y is True) for s, y, _ in dataset.examples if y is not False]
            )
        else:
            lessons = list(filter(None, map(self._from_example, dataset.examples)))
        if not lessons:
            wanted = "labelled 1" if self._head.predicts else "labelled 0 or 1"
            cause = f"the head `{self._network.head}` needs strings {wanted}, and there are none"
            raise HardwireError(cause, Place(dataset.source))
        return lessons

    def from_text(self, drawn: Sequence[tuple[String, bool]]) -> list[Lesson]:
        """For an `lm`: strings, and whether each ended there or was cut.

        At the length of the cut only ends were recorded, and learning them would bias the model.
        """
        cut = max((len(string) for string, ends in drawn if not ends), default=None)
        return [self._predicting(string, ends and len(string) != cut) for string, ends in drawn]

    def _from_outputs(self, dataset: Dataset, prefixes: bool) -> list[Lesson]:
        if not self._head.classifies:
            cause = f"these labels are outputs, for the head `class` and not `{self._network.head}`"
            raise HardwireError(cause, Place(dataset.source))
        lessons = []
        for string, label, given in dataset.examples:
            tick()
            only_last = [frozenset[str]()] * len(string) + [frozenset([str(label)])]
            rows = given if prefixes and given else only_last
            answers = np.array(list(map(self._row, rows)), np.int8).clip(min=0)
            lessons.append(self._lesson(string, answers))
        return lessons

    def _from_example(self, example: Example) -> Lesson | None:
        string, label, following = example
        if self._head.predicts and following:
            return self._lesson(string, np.array(list(map(self._row, following)), np.int8))
        if bool(self._outputs) != isinstance(label, dict):
            return None
        said = label if isinstance(label, dict) else {"": label is True}
        answers = np.zeros((len(string) + 1, len(self._outputs or [""])), np.int8)
        answers[-1] = [2 * said[s] - 1 if s in said else 0 for s in self._outputs or [""]]
        return self._lesson(string, answers)

    def _predicting(self, string: String, ends: bool) -> Lesson:
        rows = [*(self._row((symbol,)) for symbol in string), self._row(("",) * ends)]
        return self._lesson(string, np.array(rows, np.int8).clip(min=0))

    def _lesson(self, string: String, answers: Array) -> Lesson:
        return Lesson(np.array([self._index[symbol] for symbol in string], np.int64), answers)


def batches(
    lessons: Sequence[Lesson],
    size: int,
    device: torch.device,
    rng: Random | None = None,
    pool: int = 16,
) -> Iterator[Batch]:
    """Every `pool` batches are sorted by length, to save padding. `rng` shuffles."""
    order = rng.sample(lessons, len(lessons)) if rng else lessons
    groups: list[list[Lesson]] = []
    for begin in range(0, len(order), size * pool):
        groups.append([])
        for lesson in sorted(order[begin : begin + size * pool], key=lambda x: len(x.symbols)):
            held = len(groups[-1])
            if held == size or held * len(lesson.symbols) > _BATCH_SYMBOLS:
                groups.append([])
            groups[-1].append(lesson)
    for group in rng.sample(groups, len(groups)) if rng else groups:
        symbols = np.zeros((len(group), *group[-1].symbols.shape), np.int64)
        answers = np.zeros((len(group), *group[-1].answers.shape), np.int8)
        for row, lesson in enumerate(group):
            symbols[row, : len(lesson.symbols)] = lesson.symbols
            answers[row, : len(lesson.answers)] = lesson.answers
        yield Batch(torch.from_numpy(symbols).to(device), torch.from_numpy(answers).to(device))
