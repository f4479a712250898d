"""Runs batches of whole strings, and judges their prefixes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Inquiry, margins, mistakes

_SYMBOLS_AT_ONCE = 2**20
_ENDS = 4


class Trial(NamedTuple):
    wrong: int | None  # the length of the shortest wrong prefix
    margin: float  # the least over the later half of the prefixes


def try_strings(inquiry: Inquiry, strings: Sequence[Array]) -> list[Trial]:
    trials: dict[int, Trial] = {}
    for numbers in _batches(inquiry, strings):
        batch = [strings[n] for n in numbers]
        ends = np.array([min(len(string), inquiry.max_length) for string in batch])
        symbols = np.zeros((len(batch), ends.max()), np.int64)
        for row, string in enumerate(batch):
            symbols[row, : ends[row]] = string[: ends[row]]
        lengths = np.arange(ends.max() + 1)
        lengths = lengths if inquiry.subject.unrolls else lengths[-_ENDS:]
        asked = (inquiry.min_length <= lengths) & (lengths <= ends[:, None])
        expected = inquiry.key.along(symbols, lengths)
        scores = inquiry.screen.along(symbols, lengths, expected * asked[..., None])
        wrong = mistakes(expected, scores) & asked
        least = np.where(
            asked & (2 * lengths >= ends[:, None]), margins(expected, scores), np.inf
        ).min(1)
        for row, first in enumerate(wrong.argmax(1).tolist()):
            length = int(lengths[first]) if wrong[row, first] else None
            trials[numbers[row]] = Trial(length, float(least[row]))
    return [trials[n] for n in range(len(strings))]


def _batches(inquiry: Inquiry, strings: Sequence[Array]) -> Iterator[list[int]]:
    """A subject that takes each prefix anew is asked only about the last few, so lengths match."""
    groups: dict[int, list[int]] = {}
    for n, string in enumerate(strings):
        groups.setdefault(0 if inquiry.subject.unrolls else len(string), []).append(n)
    for numbers in groups.values():
        size = max(1, _SYMBOLS_AT_ONCE // (max(len(strings[n]) for n in numbers) + 1))
        size = size if inquiry.subject.unrolls else min(size, inquiry.subject.block)
        yield from (numbers[begin : begin + size] for begin in range(0, len(numbers), size))


def wrong_prefixes(inquiry: Inquiry, strings: Sequence[Array]) -> list[Array]:
    """The shortest wrong prefix of each string that has one, shortest first."""
    pairs = zip(strings, try_strings(inquiry, strings), strict=True)
    return sorted(
        (string[: trial.wrong] for string, trial in pairs if trial.wrong is not None), key=len
    )


def submit_some(inquiry: Inquiry, suspects: Sequence[Array]) -> bool:
    """Submits until there are enough, and at least until one is confirmed."""
    confirmed = False
    for suspect in suspects[: inquiry.wanted + 8]:
        confirmed |= inquiry.submit(inquiry.spell(suspect))
        if confirmed and inquiry.satisfied:
            break
    return confirmed
