"""Judges a batch of strings, and replays those that rounding leaves in doubt."""

from collections.abc import Callable

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Findings, margins, mistakes

_FEWEST = 8  # strings in a batch. For fewer, torch takes other kernels, which are tried in turn.
_SMALL = (1, 2, 3)
_SAFETY = 2  # a margin must be this many times what the ways of running differ by


def sharpen(margin: Array, slack: Array, sharper: Callable[[Array], Array]) -> Array:
    """The slack of each row, with what `sharper` gives for those that it may take out of doubt."""
    rows = np.flatnonzero((margin >= 0) & (margin <= slack) & np.isfinite(slack))
    if len(rows):
        slack = slack.astype(np.float64)
        slack[rows] = sharper(rows)
    return slack


def judge(
    findings: Findings,
    strings: Callable[[Array], Array],
    expected: Array,
    scores: Array,
    slack: Array,
) -> Array:
    """Submits the mistakes among `scores` (rows, scores), and gives each row's margin.

    `strings` gives the symbols of some rows, which all have one length. A row whose margin is
    within its `slack` is in doubt.
    """
    for string in strings(np.flatnonzero(np.isnan(expected).any(1))[:1]):
        findings.doubt(findings.problem.spell(string), "the legal next symbols are undecided")
    margin, wrong = margins(expected, scores), mistakes(expected, scores)
    for row in np.flatnonzero(wrong).tolist():
        string = findings.problem.spell(strings(np.array([row]))[0])
        if not findings.submit(string, seen_wrong=False) and len(string) < findings.doubted:
            findings.submit(string, company=(strings(np.arange(len(wrong))), row))
        if string in findings.witnesses and findings.satisfied:
            return margin
    doubtful = np.flatnonzero(~(margin > slack) & (margin < np.inf) & ~wrong)
    if len(doubtful) and (symbols := strings(doubtful)).shape[1] > findings.replays.covered:
        _replay(findings, symbols, expected[doubtful])
        if (lost := ~np.isfinite(slack[doubtful])).any() and symbols.shape[1] <= findings.sought:
            _heed_twins(findings, symbols[lost], expected[doubtful][lost])
    return margin


def _heed_twins(findings: Findings, symbols: Array, expected: Array) -> None:
    """Where rounding is amplified and a twin errs, so may a batch that no replay has tried."""
    replays = findings.replays
    for scores in findings.problem.subject.nudged(symbols):
        for row in np.flatnonzero(mistakes(expected, scores))[:1].tolist():
            if replays.allowance < np.inf:  # a proof may yet settle it
                replays.crowded = min(replays.crowded, symbols.shape[1])
            else:
                findings.doubt(findings.problem.spell(symbols[row]), "rounding may turn the answer")


def _replay(findings: Findings, symbols: Array, expected: Array) -> None:
    """Runs them whole in a batch, and then alone and in small ones, as far as allowed."""
    problem, replays = findings.problem, findings.replays
    subject, (count, length) = problem.subject, symbols.shape
    if replays.merged or count > replays.allowance:
        # A prefix that was merged away has rounding of its own, which no replay here would see.
        replays.crowded = min(replays.crowded, length)
    low, high = np.full(expected.shape, np.inf), np.full(expected.shape, -np.inf)
    together = np.resize(np.arange(count), max(count, _FEWEST))

    def run(rows: Array) -> bool:
        """Whether that completes the counterexamples."""
        tick(f"replaying strings of length {length:,}")
        batch = symbols[rows]
        ways = subject.whole(batch)[None] if len(rows) in _SMALL[1:] else subject.runs(batch)
        np.fmin.at(low, rows, ways.min(0))
        np.fmax.at(high, rows, ways.max(0))
        for n in np.flatnonzero(mistakes(expected[rows], ways).any(0)).tolist():
            company = (batch, n) if len(rows) > 1 else (symbols[together], int(rows[0]))
            if findings.submit(problem.spell(batch[n]), company=company) and findings.satisfied:
                return True
        return False

    if run(together):
        return
    closest = np.argsort(margins(expected, np.stack([low, high])).min(0), kind="stable")
    closest = np.sort(closest[: int(min(count, replays.allowance))])
    replays.allowance -= len(closest)
    for size in _SMALL:
        if any(map(run, np.resize(closest, (-(-len(closest) // size), size)))):
            return
    with np.errstate(invalid="ignore"):
        spread = np.where(expected == 0, 0, np.nan_to_num(high - low)).max(1)
    # Where nothing is known of the rounding, one string's answer may depend on the others.
    spread = spread if subject.rounding else spread.max()
    margin = margins(expected, np.stack([low, high])).min(0)
    for row in np.flatnonzero((margin >= 0) & (margin < _SAFETY * spread))[:1].tolist():
        findings.doubt(problem.spell(symbols[row]), "the score varies too much with the batch")
