"""Random strings, and the share of them that are wrong at each length."""

from functools import lru_cache

import numpy as np

from hardwire.base.progress import tick
from hardwire.verify.findings import Findings, mistakes
from hardwire.verify.search.trials import submit_some, wrong_prefixes

_STRINGS = 64
_LENGTHS = (16, 64, 256)


def sample(findings: Findings, rng: np.random.Generator) -> None:
    """Half are uniform. Half keep the machine alive where they can, favouring some symbols."""
    problem = findings.problem
    lengths = np.unique([min(problem.max_length, problem.min_length + n) for n in _LENGTHS])
    question, symbols = problem.question, len(problem.alphabet)
    if lengths[-1] > 2**14:
        return
    step = lru_cache(2**16)(lambda position, n: question.step(position, problem.alphabet[n]))
    strings = rng.integers(symbols, size=(_STRINGS, lengths[-1]))
    for string in strings[_STRINGS // 2 :]:
        tick("sampling")
        position = question.start
        draws = rng.random((len(string), symbols)) * rng.uniform(0.2, 1, symbols)
        for at, choices in enumerate(np.argsort(-draws)[:, :16].tolist()):
            string[at] = next((n for n in choices if all(step(position, n))), choices[0])
            position = step(position, int(string[at]))
    expected, scores = (s.along(strings, lengths) for s in (problem.key, problem.subject))
    counts = zip(
        lengths.tolist(),
        expected.any(2).sum(0).tolist(),
        mistakes(expected, scores).sum(0).tolist(),
        strict=True,
    )
    findings.sample = [
        {"length": n, "strings": asked, "errors": wrong} for n, asked, wrong in counts
    ]
    submit_some(findings, wrong_prefixes(findings, list(strings)))
