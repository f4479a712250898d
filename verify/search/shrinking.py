"""Shortens the shortest counterexample, by cutting pieces out and by changing a symbol first."""

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Findings
from hardwire.verify.search.trials import try_strings

_SYMBOLS_A_ROUND = 2**15
_SYMBOLS = 2**21
_PATIENCE = 8


def bisect(findings: Findings) -> None:
    """In a few runs, a prefix that is wrong, where the one before it is right."""
    string, low = min(findings.witnesses, key=len), max(findings.checked, findings.proved)
    while low + 1 < findings.shortest:
        middle = int(low + findings.shortest) // 2
        if not findings.submit(string[:middle], seen_wrong=False):
            low = middle


def shrink(findings: Findings, rng: np.random.Generator) -> None:
    """Where no cut fails, it climbs among strings one shorter, towards the least margin."""
    problem = findings.problem
    current = problem.encode(min(findings.witnesses, key=len))
    spent = idle = 0
    while (
        spent < _SYMBOLS
        and idle < _PATIENCE
        and findings.shortest > max(findings.checked, findings.proved) + 1
    ):
        tick(f"shrinking from length {findings.shortest:,}")
        longest = int(findings.shortest) - 1
        count = min(1024, max(4, _SYMBOLS_A_ROUND // (longest + 1)))
        strings = [_edited(current, longest, len(problem.alphabet), rng) for _ in range(count)]
        trials = try_strings(findings, strings)
        spent += max(count, 64) * (longest + 1)
        best = min(
            range(count), key=lambda k: (trials[k].wrong is None, trials[k].wrong, trials[k].margin)
        )
        current, idle = strings[best][: trials[best].wrong], idle + 1
        if trials[best].wrong is not None and findings.submit(problem.spell(current)):
            idle = 0


def _edited(string: Array, longest: int, symbols: int, rng: np.random.Generator) -> Array:
    size = int(len(string) ** (rng.random() ** 2))
    for _ in range(rng.integers(1, 4)):
        at, kind = int(rng.integers(len(string) + 1)), rng.integers(4)
        if kind == 0:  # repeated, this cuts both halves of a matched pair alike
            string = np.concatenate([string[:at], string[at + size :]])
        elif kind == 1:
            string = np.concatenate([string[:at], [rng.integers(symbols)], string[at + 1 :]])
        elif kind == 2:
            string = np.concatenate([string[:at], [rng.integers(symbols)], string[at:]])
        else:
            string = np.concatenate([string[:at], string[max(0, at - size) :]])
    if (excess := len(string) - longest) > 0:
        at = int(rng.integers(longest + 1))
        string = np.concatenate([string[:at], string[at + excess :]])
    return string.astype(np.int64)
