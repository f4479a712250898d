"""Runs batches of whole strings, and judges their prefixes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.enumerate.screening import Screen
from hardwire.verify.findings import Findings, margins, mistakes
from hardwire.verify.problem import Problem

_SYMBOLS_AT_ONCE = 2**20
_ENDS = 4
_screens = WeakKeyDictionary[Problem, Screen]()


class Trial(NamedTuple):
    wrong: int | None  # the length of the shortest wrong prefix
    margin: float  # the least over the later half of the prefixes


def try_strings(findings: Findings, strings: Sequence[Array]) -> list[Trial]:
    problem = findings.problem
    trials: dict[int, Trial] = {}
    for numbers in _batches(findings, strings):
        batch = [strings[n] for n in numbers]
        ends = np.array([min(len(string), problem.max_length) for string in batch])
        symbols = np.zeros((len(batch), ends.max()), np.int64)
        for row, string in enumerate(batch):
            symbols[row, : ends[row]] = string[: ends[row]]
        lengths = np.arange(ends.max() + 1)
        lengths = lengths if problem.subject.unrolls else lengths[-_ENDS:]
        asked = (problem.min_length <= lengths) & (lengths <= ends[:, None])
        expected = problem.key.along(symbols, lengths)
        scores = _screen(problem).along(symbols, lengths, expected * asked[..., None])
        wrong = mistakes(expected, scores) & asked
        least = np.where(
            asked & (2 * lengths >= ends[:, None]), margins(expected, scores), np.inf
        ).min(1)
        for row, first in enumerate(wrong.argmax(1).tolist()):
            length = int(lengths[first]) if wrong[row, first] else None
            trials[numbers[row]] = Trial(length, float(least[row]))
    return [trials[n] for n in range(len(strings))]


def _screen(problem: Problem) -> Screen:
    if problem not in _screens:
        plain = problem.resources.device == "stock" or problem.question.tolerance
        network = None if plain else problem.network
        _screens[problem] = Screen(network, problem.alphabet, problem.subject.along)
    return _screens[problem]


def _batches(findings: Findings, strings: Sequence[Array]) -> Iterator[list[int]]:
    """A subject that takes each prefix anew is asked only about the last few, so lengths match."""
    problem = findings.problem
    groups: dict[int, list[int]] = {}
    for n, string in enumerate(strings):
        groups.setdefault(0 if problem.subject.unrolls else len(string), []).append(n)
    for numbers in groups.values():
        size = max(1, _SYMBOLS_AT_ONCE // (max(len(strings[n]) for n in numbers) + 1))
        size = size if problem.subject.unrolls else min(size, problem.subject.block)
        yield from (numbers[begin : begin + size] for begin in range(0, len(numbers), size))


def wrong_prefixes(findings: Findings, strings: Sequence[Array]) -> list[Array]:
    """The shortest wrong prefix of each string that has one, shortest first."""
    pairs = zip(strings, try_strings(findings, strings), strict=True)
    return sorted(
        (string[: trial.wrong] for string, trial in pairs if trial.wrong is not None), key=len
    )


def submit_some(findings: Findings, suspects: Sequence[Array]) -> bool:
    """Submits until there are enough, and at least until one is confirmed."""
    confirmed = False
    for suspect in suspects[: findings.problem.wanted + 8]:
        confirmed |= findings.submit(findings.problem.spell(suspect))
        if confirmed and findings.satisfied:
            break
    return confirmed
