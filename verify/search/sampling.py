"""Random strings, and the share of them that are wrong at each length."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from random import Random

import numpy as np

from hardwire.automata.sampling.sampler import Sampler
from hardwire.base.errors import HardwireError
from hardwire.base.extras import MissingExtra
from hardwire.base.progress import OutOfTime, tick, time_limit
from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Findings, mistakes
from hardwire.verify.problem import Problem
from hardwire.verify.search.trials import submit_some, wrong_prefixes

_STRINGS = 64
_LENGTHS = (16, 64, 256)  # beyond the least that is asked about
_LONGEST = 2**14
_LONGEST_MEMBER = 2**7  # counting a pushdown machine's strings is cubic in this
_LATE_SECONDS, _LATE_STRINGS = 1, 8


def sample(
    findings: Findings,
    rng: np.random.Generator,
    count: int = _STRINGS,
    beyond: Sequence[int] = _LENGTHS,
) -> None:
    strings = _tabulate(findings, rng, count, beyond)
    submit_some(findings, wrong_prefixes(findings, list(strings)))


def sample_members(findings: Findings, rng: np.random.Generator, count: int, length: int) -> None:
    """Accepted strings and their near misses, which few random strings are."""
    problem = findings.problem
    if length > _LONGEST_MEMBER or problem.question.head_type.predicts or problem.machine.outputs:
        return
    strings = []
    with suppress(HardwireError):  # there may be too many to count
        shortest, seed = max(problem.min_length, length - 3), int(rng.integers(2**32))
        sampler = Sampler(problem.machine, shortest, length, Random(seed))
        for _ in range(count // 2 if sampler.lengths else 0):
            strings += [sampler.positive(), sampler.negative()]
    submit_some(findings, wrong_prefixes(findings, [problem.encode(s) for s in strings if s]))


def sample_late(findings: Findings, submits: bool) -> None:
    """For an unknown verdict with no long strings in its table. It may take an extra second."""
    problem = findings.problem
    useful = min(problem.max_length, problem.min_length + _LENGTHS[1])
    tabled = any(row["length"] >= useful for row in findings.sample)
    try:
        if tabled or not problem.alphabet or not problem.subject:  # which may import torch
            return
    except MissingExtra:  # a proof needs no runtime, and its verdict stands without the table
        return
    rng = np.random.default_rng(problem.seed)
    with suppress(OutOfTime), time_limit(_LATE_SECONDS):
        for count in _LATE_STRINGS, _STRINGS - _LATE_STRINGS:
            (sample if submits else _tabulate)(findings, rng, count, _LENGTHS)


def _tabulate(
    findings: Findings, rng: np.random.Generator, count: int, beyond: Sequence[int]
) -> Array:
    """Adds to the table, and gives the strings."""
    problem = findings.problem
    lengths = np.unique([min(problem.max_length, problem.min_length + n) for n in beyond])
    if lengths[-1] > _LONGEST:
        return np.zeros((0, 0), np.int64)
    strings = _drawn(problem, rng, count, lengths[-1])
    expected, scores = (s.along(strings, lengths) for s in (problem.key, problem.subject))
    counts = np.stack([lengths, expected.any(2).sum(0), mistakes(expected, scores).sum(0)], 1)
    rows = {row["length"]: row for row in findings.sample}
    for length, asked, wrong in counts.tolist():
        row = rows.setdefault(length, {"length": length, "strings": 0, "errors": 0})
        row["strings"] += asked
        row["errors"] += wrong
    findings.sample = [rows[length] for length in sorted(rows) if rows[length]["strings"]]
    return strings


def _drawn(problem: Problem, rng: np.random.Generator, count: int, length: int) -> Array:
    """Half are uniform. Half keep the machine alive where they can, favouring some symbols."""
    question, symbols = problem.question, len(problem.alphabet)
    step = lru_cache(2**16)(lambda position, n: question.step(position, problem.alphabet[n]))
    strings = rng.integers(symbols, size=(count, length))
    for string in strings[count // 2 :]:
        tick("sampling")
        position = question.start
        draws = rng.random((len(string), symbols)) * rng.uniform(0.2, 1, symbols)
        for at, choices in enumerate(np.argsort(-draws)[:, :16].tolist()):
            string[at] = next((n for n in choices if all(step(position, n))), choices[0])
            position = step(position, int(string[at]))
    return strings
