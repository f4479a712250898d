"""Every string in length order, sharing prefixes, in bounded memory.

Whole levels are kept while they fit in one block. Each longer length is then walked depth first
from the last such level, a block at a time, so memory grows with the length and not with the
number of strings. Walking each length anew at most doubles the steps, and makes the first mistake
found a shortest one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.inquiry import Inquiry

_STRINGS = 1_000_000


@dataclass(frozen=True)
class _Block:
    """Strings of one length: row i is row `rows[i]` of `parent`, then `symbols[i]`."""

    batches: tuple[Any, ...]
    length: int
    rows: Array
    symbols: Array
    parent: "_Block | None"

    def string(self, row: int, alphabet: tuple[str, ...]) -> String:
        symbols, block = [], self
        while block.parent:
            symbols.append(alphabet[block.symbols[row]])
            row, block = block.rows[row], block.parent
        return tuple(reversed(symbols))


def default_length(symbols: int) -> int:
    """The length up to which there are nearest to a million strings."""
    if symbols < 2:
        return _STRINGS * symbols
    totals = {length: (symbols ** (length + 1) - 1) // (symbols - 1) for length in range(1, 21)}
    return min(totals, key=lambda n: max(totals[n] / _STRINGS, _STRINGS / totals[n]))


def is_feasible(symbols: int, length: int) -> bool:
    """Whether enumeration could reach `length` in hours, not years."""
    return symbols < 2 or length * math.log10(symbols) < 9


def enumerate_strings(inquiry: Inquiry, max_length: int) -> None:
    """Advances `inquiry.checked` to `max_length`, or stops with a witness."""
    if len(inquiry.alphabet) == 1:
        _enumerate_one_symbol(inquiry, max_length)
        return
    size = min(subject.block for subject in inquiry.subjects)
    nothing = np.zeros(1, np.int64)
    level = _Block(tuple(s.start() for s in inquiry.subjects), 0, nothing, nothing, None)
    for length in range(int(inquiry.checked) + 1, max_length + 1):
        while level.length < length and 0 < len(level.rows) * len(inquiry.alphabet) <= size:
            level = next(_children(inquiry, level, size))
        done = 0
        for block in _descendants(inquiry, level, length, size):
            scores = (s.scores(b) for s, b in zip(inquiry.subjects, block.batches, strict=True))
            for row in np.flatnonzero(inquiry.mistakes(*scores)):
                if inquiry.submit(block.string(int(row), inquiry.alphabet)):
                    return
            done += len(block.rows)
            tick(f"enumerating length {length}: {done / len(inquiry.alphabet) ** length:.0%}")
        inquiry.checked = min(length, inquiry.doubted - 1)


def _children(inquiry: Inquiry, block: _Block, size: int) -> Iterator[_Block]:
    total = len(block.rows) * len(inquiry.alphabet)
    for begin in range(0, total, size):
        tick()
        rows, symbols = np.divmod(np.arange(begin, min(begin + size, total)), len(inquiry.alphabet))
        pairs = zip(inquiry.subjects, block.batches, strict=True)
        batches = tuple(subject.step(batch, rows, symbols) for subject, batch in pairs)
        yield _Block(batches, block.length + 1, rows, symbols, block)


def _descendants(inquiry: Inquiry, root: _Block, length: int, size: int) -> Iterator[_Block]:
    path: list[Iterator[_Block]] = [iter([root])]
    while path:
        if (block := next(path[-1], None)) is None:
            path.pop()
        elif block.length == length:
            yield block
        else:
            path.append(_children(inquiry, block, size))


def _enumerate_one_symbol(inquiry: Inquiry, max_length: int) -> None:
    """Here all strings are prefixes of one, which runs far faster whole than a step at a time."""
    limits.STRING_LENGTH.check(max_length)
    while inquiry.checked < max_length and inquiry.doubted > max_length:
        length = min(max_length, 8 * int(inquiry.checked) + 64)
        symbols = np.zeros(length, np.int64)
        scores = (np.concatenate(list(subject.along(symbols))) for subject in inquiry.subjects)
        for wrong in np.flatnonzero(inquiry.mistakes(*scores)).tolist():
            if wrong >= inquiry.min_length and inquiry.submit(inquiry.alphabet * wrong):
                length = wrong - 1
                break
        inquiry.checked = min(length, inquiry.doubted - 1)
        if inquiry.witness:
            return
