"""Every string in length order, sharing prefixes, in bounded memory.

Whole levels are kept while they fit in one block. Each longer length is then walked depth first
from the last such level, a block at a time, so memory grows with the length and not with the
number of strings. Walking each length anew at most doubles the steps, and makes the first mistake
found a shortest one. A prefix after which the question asks nothing is not extended.
"""

import math
from collections.abc import Iterator

import numpy as np

from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.verify.blocks import Block
from hardwire.verify.inquiry import Inquiry, margins, mistakes

_CLOSE_CALLS = 16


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
    """Advances `inquiry.checked` to `max_length`, or stops at a new witness once it has enough."""
    if len(inquiry.alphabet) == 1:
        _enumerate_one_symbol(inquiry, max_length)
        return
    size, known = min(inquiry.key.block, inquiry.subject.block), len(inquiry.witnesses)
    level: Block | None = Block.empty_string(inquiry)
    for length in range(int(inquiry.checked) + 1, max_length + 1):
        while level and level.length < length and len(level) * len(inquiry.alphabet) <= size:
            level = next(_children(level, size), None)
        if level is None:
            break
        done = 0
        for block in _descendants(level, length, size):
            margin = margins(*block.judge())
            # torch may add in another order for one string, so the closest calls are run alone.
            close = np.flatnonzero((margin >= 0) & (margin < inquiry.rounding))
            for row in close[np.argsort(margin[close], kind="stable")[:_CLOSE_CALLS]].tolist():
                inquiry.submit(block.string(row), seen_wrong=False)
            if inquiry.satisfied and len(inquiry.witnesses) > known:
                return
            done += len(block)
            tick(f"enumerating length {length}: {done:,} strings")
        inquiry.checked = min(length, inquiry.doubted - 1)
    inquiry.checked = max(inquiry.checked, min(max_length, inquiry.doubted - 1))


def _children(block: Block, size: int) -> Iterator[Block]:
    parents, symbols = block.inquiry.key.mattering(block.positions), len(block.inquiry.alphabet)
    for begin in range(0, len(parents) * symbols, size):
        rows, chosen = np.divmod(
            np.arange(begin, min(begin + size, len(parents) * symbols)), symbols
        )
        yield block.step(parents[rows], chosen)


def _descendants(root: Block, length: int, size: int) -> Iterator[Block]:
    path: list[Iterator[Block]] = [iter([root])]
    while path:
        if (block := next(path[-1], None)) is None:
            path.pop()
        elif block.length == length:
            yield block
        else:
            path.append(_children(block, size))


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
