"""Every string of the lengths asked for, sharing prefixes, in bounded memory.

Whole levels are kept while they are small, and merged where states repeat (merging.py). The
longer strings are then swept depth first from the last such level (sweep.py).
"""

import math

import numpy as np

from hardwire.base import limits
from hardwire.verify.enumerate.head_start import head_start
from hardwire.verify.enumerate.journal import journal
from hardwire.verify.enumerate.merging import last_level
from hardwire.verify.enumerate.sweep import sweep
from hardwire.verify.findings import Inquiry, mistakes


def length_for(symbols: int, strings: int = 1_000_000) -> int:
    """The length up to which there are nearest to that many strings."""
    if symbols < 2:
        return strings * symbols
    totals = {length: (symbols ** (length + 1) - 1) // (symbols - 1) for length in range(1, 21)}
    return min(totals, key=lambda n: max(totals[n] / strings, strings / totals[n]))


def is_feasible(symbols: int, length: int) -> bool:
    """Whether enumeration could reach `length` in hours, not years."""
    return symbols < 2 or length < 9 / math.log10(symbols)


def enumerate_strings(inquiry: Inquiry, max_length: int) -> None:
    """Advances `inquiry.checked` to `max_length`, or to just short of the least mistake."""
    with journal(inquiry) as save:
        if len(inquiry.alphabet) == 1:
            _enumerate_one_symbol(inquiry, max_length)
        elif inquiry.checked < max_length:
            with head_start(inquiry, max_length) as engine:
                level = last_level(inquiry, max_length)
            if level:
                sweep(level, max_length, engine, save)
            else:
                inquiry.reach(max_length)


def _enumerate_one_symbol(inquiry: Inquiry, max_length: int) -> None:
    """Here all strings are prefixes of one, which runs far faster whole than a step at a time."""
    limits.STRING_LENGTH.check(max_length)
    while inquiry.checked < max_length < inquiry.doubted:
        lengths = np.arange(
            int(inquiry.checked) + 1, min(max_length, 8 * int(inquiry.checked) + 64) + 1
        )
        symbols = np.zeros((1, lengths[-1]), np.int64)
        expected, scores = (s.along(symbols, lengths)[0] for s in (inquiry.key, inquiry.subject))
        for length in lengths[np.isnan(expected).any(1)][:1].tolist():
            inquiry.doubt(inquiry.alphabet * length, "the legal next symbols are undecided")
        for length in lengths[mistakes(expected, scores)].tolist():
            if inquiry.submit(inquiry.alphabet * length) and inquiry.satisfied:
                inquiry.checked = min(length, inquiry.doubted) - 1
                return
        inquiry.checked = min(int(lengths[-1]), inquiry.doubted - 1)
