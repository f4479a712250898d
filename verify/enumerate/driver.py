"""Every string of the lengths asked for, sharing prefixes, in bounded memory.

Whole levels are kept while they are small, and merged where states repeat (merging.py). The
longer strings are then swept depth first from the last such level (sweep.py).

Strings that rounding leaves in doubt are replayed (judging.py), which is slow. So a first pass
replays only a few. Where more are in doubt it is *crowded*: it goes on looking for a mistake, but
establishes nothing. A proof, or else a second pass that replays them all, then settles the rest.
"""

import math
from collections.abc import Callable

import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.extras import needing
from hardwire.verify.enumerate.journal import journal
from hardwire.verify.enumerate.merging import last_level
from hardwire.verify.enumerate.sweep import sweep
from hardwire.verify.findings import Findings, mistakes
from hardwire.verify.problem import Resources, require_choice
from hardwire.verify.subjects.candidates import Candidate

_ALLOWANCE = 2**10  # replays in a first pass: for its levels, and for each of its tasks
_FOR_SHORTEST = 2**14  # strings that are worth replaying to call a counterexample a shortest


def require_resources(resources: Resources, candidate: Candidate) -> None:
    """Refuses at once what would otherwise fail only when the work is large."""
    require_choice("device", resources.device, ("cpu", "cuda", "stock"))
    if resources.workers is not None and resources.workers < 1:
        raise HardwireError("there must be at least one worker")
    if (resources.scheduler or resources.resume) and not candidate.is_data:
        raise HardwireError("only a machine or a network's weights can be spread or resumed")
    if resources.scheduler:
        with needing("cluster"):
            import distributed  # noqa: F401
    elif resources.device == "cuda":
        from hardwire.verify.enumerate.device import require_gpu

        require_gpu()


def length_for(symbols: int, strings: int = 1_000_000) -> int:
    """The length up to which there are nearest to that many strings."""
    if symbols < 2:
        return strings * symbols
    totals = {length: (symbols ** (length + 1) - 1) // (symbols - 1) for length in range(1, 21)}
    return min(totals, key=lambda n: max(totals[n] / strings, strings / totals[n]))


def is_feasible(symbols: int, length: int) -> bool:
    """Whether enumeration could reach `length` in hours, not years."""
    return symbols < 2 or length < 9 / math.log10(symbols)


def enumerate_strings(
    findings: Findings, max_length: int, proved: Callable[[], float] | None = None
) -> None:
    """Advances `findings.checked` to `max_length`, or to just short of the least mistake.

    `proved` gives the length to which a proof covers every rounding. Without it, this is a quick
    look, and a first pass that is crowded and finds no mistake is the only one.
    """
    symbols, replays = len(findings.problem.alphabet), findings.replays
    replays.covered = max(replays.covered, findings.proved)

    def unsettled() -> bool:
        return replays.crowded <= min(max_length, findings.sought, findings.swept)

    with journal(findings) as save:
        replays.crowded, replays.allowance = math.inf, _ALLOWANCE
        if symbols == 1:
            _look_along_one_symbol(findings, max_length)
        else:
            _run_pass(findings, max_length, save)
        if unsettled() and proved:
            replays.covered = proved()
            replays.crowded = max(replays.crowded, replays.covered + 1)
            findings.reach(findings.swept)
        few = findings.sought <= length_for(symbols, _FOR_SHORTEST if symbols > 1 else 2**10)
        if symbols == 1 and unsettled() and (few or not findings.satisfied):
            replays.crowded = math.inf
            _run_pass(findings, max_length, save)
        if unsettled() and (few if findings.satisfied else proved):
            findings.notes.append("so many strings are in doubt that each is run alone")
            replays.crowded, replays.allowance = math.inf, math.inf
            _run_pass(findings, max_length, save)


def enumerate_merged(findings: Findings, max_length: int) -> None:
    """As far as merging keeps the levels small. For a saturated network that is any length."""
    if findings.checked < max_length and len(findings.problem.alphabet) > 1:
        replays = findings.replays
        replays.crowded, replays.allowance = math.inf, _ALLOWANCE
        replays.merged, findings.swept = False, findings.checked
        if not last_level(findings, max_length):
            findings.reach(max_length)


def _run_pass(findings: Findings, max_length: int, save: Callable[[], None]) -> None:
    findings.replays.merged, findings.swept = False, findings.checked
    if findings.checked < max_length:
        if level := last_level(findings, max_length):
            sweep(level, max_length, save)
        else:
            findings.reach(max_length)


def _look_along_one_symbol(findings: Findings, max_length: int) -> None:
    """All strings are prefixes of one, which runs far faster whole, but with no measure."""
    problem = findings.problem
    limits.STRING_LENGTH.check(max_length)
    findings.swept = findings.checked
    findings.replays.crowded = math.inf if problem.subject.exact else findings.checked + 1
    while (done := int(findings.swept)) < min(max_length, findings.sought, findings.doubted - 1):
        lengths = np.arange(done + 1, min(max_length, 8 * done + 64) + 1)
        symbols = np.zeros((1, lengths[-1]), np.int64)
        expected, scores = (s.along(symbols, lengths)[0] for s in (problem.key, problem.subject))
        for length in lengths[np.isnan(expected).any(1)][:1].tolist():
            findings.doubt(problem.alphabet * length, "the legal next symbols are undecided")
        for length in lengths[mistakes(expected, scores)].tolist():
            if findings.submit(problem.alphabet * length) and findings.satisfied:
                break
        findings.reach(int(lengths[-1]))
