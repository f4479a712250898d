"""Breadth first, for as long as a whole level is small or merging keeps it so.

Two strings that leave the machine in one position, and the subject in states of the same bits, get
the same answers after every ending. So only the first is extended, be it of the same length or
shorter. A saturated network has few states, and its levels stay small or die out.
"""

import hashlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.blocks import CLOSE_CALLS, Block, Trail
from hardwire.verify.enumerate.engines import HUGE, is_known
from hardwire.verify.findings import Inquiry
from hardwire.verify.subjects.interface import MachineSubject, NetworkSubject, Positions

_TRIAL = 2**12  # a level may grow to this many strings before merging has to pay
_MOST_STRINGS, _MOST_VALUES = 2**17, 2**25  # in a level, and in its states
_MOST_SEEN = 2**18


def block_size(inquiry: Inquiry) -> int:
    return min(inquiry.key.block, inquiry.subject.block)


def last_level(inquiry: Inquiry, max_length: int) -> Block | None:
    """Judges each level up to the one that it gives, whose extensions stand for all that is left.

    None if nothing is left.
    """
    level, size, seen = Block.empty_string(inquiry), block_size(inquiry), set[Hashable]()
    merges, pays = _can_merge(inquiry), False
    if inquiry.checked < 0:
        level.judge(CLOSE_CALLS)
        inquiry.reach(0)
    while level.length < min(max_length, inquiry.sought):
        count = len(inquiry.key.mattering(level.positions)) * len(inquiry.alphabet)
        room = (
            min(_MOST_STRINGS if pays else _TRIAL, _MOST_VALUES // _width(level)) if merges else 0
        )
        if count > max(size, room):
            return level
        # A string below the least length is not judged, so it cannot stand for a longer one.
        if level.length < inquiry.min_length or len(seen) > _MOST_SEEN:
            seen.clear()
        parts = []
        for block in level.children(size):
            tick(f"enumerating length {block.length:,}")
            if block.length > inquiry.checked:
                block.judge(CLOSE_CALLS)
            if block.length > inquiry.sought:
                return None
            parts.append(_unseen(block, seen) if merges else block)
        if not (kept := sum(map(len, parts))):
            return None
        level, pays = _joined(parts), kept <= 0.75 * count
        inquiry.reach(level.length)
    return None


def _can_merge(inquiry: Inquiry) -> bool:
    """Not where several counterexamples are wanted, nor where a batch's states are far off."""
    network = inquiry.other
    known = isinstance(network, Network) and is_known(network)
    kind = NetworkSubject if known else MachineSubject
    return inquiry.wanted == 1 and inquiry.heaviness <= HUGE and type(inquiry.subject) is kind


def _is_machine(block: Block) -> bool:
    return isinstance(block.inquiry.subject, MachineSubject)


def _width(block: Block) -> int:
    return 1 if _is_machine(block) else sum(part[:, 0].numel() for part in block.states)


def _each(positions: Positions) -> list[Any]:
    return [positions[0][n] for n in positions[1].tolist()]


def _fingerprints(states: Any) -> list[bytes]:
    import torch

    rows = torch.cat([part.transpose(0, 1).flatten(1) for part in states], 1).view(torch.uint8)
    # A stack comes last, and only zeros lie below it, however many of them are stored.
    return [hashlib.sha256(row.tobytes().rstrip(b"\0")).digest() for row in rows.numpy()]


def _unseen(block: Block, seen: set[Hashable]) -> Block:
    """The block's strings whose pairs are not in `seen`, which they join."""
    names = _each(block.states) if _is_machine(block) else _fingerprints(block.states)
    kept = []
    for row, pair in enumerate(zip(_each(block.positions), names, strict=True)):
        if pair not in seen:
            seen.add(pair)
            kept.append(row)
    if len(kept) == len(block):
        return block
    block.inquiry.progress.note("prefixes with identical states were merged")
    rows, trail = np.array(kept, np.int64), block.trail
    assert trail
    if _is_machine(block):
        states: Any = _taken(block.states, rows)
    else:
        states = tuple(part[:, rows] for part in block.states)
    trail = Trail(trail.rows[rows], trail.symbols[rows], trail.parent)
    return Block(block.inquiry, block.length, _taken(block.positions, rows), states, trail)


def _taken(positions: Positions, rows: Array) -> Positions:
    return positions[0], positions[1][rows]


def _joined(parts: list[Block]) -> Block:
    """Children of one level, as one block."""
    if len(parts) == 1:
        return parts[0]
    first, trails = parts[0], [part.trail for part in parts if part.trail]
    rows, symbols = map(np.concatenate, zip(*((t.rows, t.symbols) for t in trails), strict=True))
    if _is_machine(first):
        states: Any = _end_to_end([part.states for part in parts])
    else:
        import torch

        states = tuple(torch.cat(each, 1) for each in zip(*(p.states for p in parts), strict=True))
    positions, trail = _end_to_end([p.positions for p in parts]), trails[0].parent
    return Block(first.inquiry, first.length, positions, states, Trail(rows, symbols, trail))


def _end_to_end(parts: list[Positions]) -> Positions:
    numbers: dict[Any, int] = {}
    index = [numbers.setdefault(at, len(numbers)) for part in parts for at in _each(part)]
    return list(numbers), np.array(index, np.int64)
