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
from hardwire.verify.enumerate.journal import journal
from hardwire.verify.enumerate.merging import last_level
from hardwire.verify.enumerate.sweep import sweep
from hardwire.verify.findings import Inquiry, mistakes

_ALLOWANCE = 2**10  # replays in a first pass: for its levels, and for each of its tasks
_FOR_SHORTEST = 2**14  # strings that are worth replaying to call a counterexample a shortest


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
    inquiry: Inquiry, max_length: int, proved: Callable[[], float] | None = None
) -> None:
    """Advances `inquiry.checked` to `max_length`, or to just short of the least mistake.

    `proved` gives the length to which a proof covers every rounding. Without it, this is a quick
    look, and a first pass that is crowded and finds no mistake is the only one.
    """
    symbols, inquiry.covered = len(inquiry.alphabet), max(inquiry.covered, inquiry.proved)

    def unsettled() -> bool:
        return inquiry.crowded <= min(max_length, inquiry.sought, inquiry.swept)

    with journal(inquiry) as save:
        inquiry.crowded, inquiry.allowance = math.inf, _ALLOWANCE
        if symbols == 1:
            _look_along_one_symbol(inquiry, max_length)
        else:
            _run_pass(inquiry, max_length, save)
        if unsettled() and proved:
            inquiry.covered = proved()
            inquiry.crowded = max(inquiry.crowded, inquiry.covered + 1)
            inquiry.reach(inquiry.swept)
        few = inquiry.sought <= length_for(symbols, _FOR_SHORTEST if symbols > 1 else 2**10)
        if symbols == 1 and unsettled() and (few or not inquiry.satisfied):
            inquiry.crowded = math.inf
            _run_pass(inquiry, max_length, save)
        if unsettled() and (few if inquiry.satisfied else proved):
            inquiry.notes.append("so many strings are in doubt that each is run alone")
            inquiry.crowded, inquiry.allowance = math.inf, math.inf
            _run_pass(inquiry, max_length, save)


def _run_pass(inquiry: Inquiry, max_length: int, save: Callable[[], None]) -> None:
    inquiry.merged, inquiry.swept = False, inquiry.checked
    if inquiry.checked < max_length:
        if level := last_level(inquiry, max_length):
            sweep(level, max_length, save)
        else:
            inquiry.reach(max_length)


def _look_along_one_symbol(inquiry: Inquiry, max_length: int) -> None:
    """All strings are prefixes of one, which runs far faster whole, but with no measure."""
    limits.STRING_LENGTH.check(max_length)
    inquiry.swept = inquiry.checked
    inquiry.crowded = math.inf if inquiry.subject.exact else inquiry.checked + 1
    while (done := int(inquiry.swept)) < min(max_length, inquiry.sought, inquiry.doubted - 1):
        lengths = np.arange(done + 1, min(max_length, 8 * done + 64) + 1)
        symbols = np.zeros((1, lengths[-1]), np.int64)
        expected, scores = (s.along(symbols, lengths)[0] for s in (inquiry.key, inquiry.subject))
        for length in lengths[np.isnan(expected).any(1)][:1].tolist():
            inquiry.doubt(inquiry.alphabet * length, "the legal next symbols are undecided")
        for length in lengths[mistakes(expected, scores)].tolist():
            if inquiry.submit(inquiry.alphabet * length) and inquiry.satisfied:
                break
        inquiry.reach(int(lengths[-1]))
