"""Breadth first, for as long as a whole level is small or merging keeps it so.

Two strings that leave the machine in one position, and the subject in states of the same bits, get
the same answers after every ending. So only the first is extended, be it of the same length or
shorter. A saturated network has few states, and its levels stay small or die out.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from hardwire.base.progress import tick
from hardwire.verify.enumerate.blocks import Block, Trail
from hardwire.verify.enumerate.shortcut import root_for_kernels
from hardwire.verify.findings import Findings

_TRIAL = 2**12  # a level may grow to this many strings before merging has to pay
_MOST_STRINGS, _MOST_VALUES = 2**17, 2**25  # in a level, and in its states
_MOST_SEEN = 2**18
_MOST_ALIKE = 16  # strings to a pair of position and state, that only the twins keep apart


def block_size(findings: Findings) -> int:
    return min(findings.problem.key.block, findings.problem.subject.block)


def last_level(findings: Findings, max_length: int) -> Block | None:
    """Judges each level up to the one that it gives, whose extensions stand for all that is left.

    None if nothing is left.
    """
    if root := root_for_kernels(findings, max_length):
        return root
    problem, replays = findings.problem, findings.replays
    level = Block.empty_string(findings, problem.subject.measured)
    size, seen, merges, pays = block_size(findings), set[Hashable](), _can_merge(findings), False
    doubts = False
    if findings.checked < 0:
        level.judge()
        findings.reach(0)
    while level.length < min(max_length, findings.sought):
        if merges and level.length < replays.crowded and _is_mostly_alike(level):
            replays.crowded = level.length + 1  # so the twins are dropped, and a proof is tried
        level = level.pared()
        count = len(problem.key.mattering(level.positions)) * len(problem.alphabet)
        room = _MOST_VALUES // level.subject.width(level.states) if merges else 0
        if count > max(size, min(room, _MOST_STRINGS if pays else _TRIAL)):
            return level
        # A string below the least length is not judged, so it cannot stand for a longer one.
        if level.length < problem.min_length or len(seen) > _MOST_SEEN:
            seen.clear()
        parts = []
        for block in level.children(size):
            tick(f"enumerating length {block.length:,}")
            if block.length > findings.checked:
                block.judge()
            if block.length > findings.sought:
                return None
            doubts = doubts or (merges and block.has_doubts())
            parts.append(_unseen(block, seen) if merges else block)
        if (kept := sum(map(len, parts))) < count:
            replays.merged = True
            findings.progress.note("prefixes with identical states were merged")
        if doubts and replays.merged:
            # A doubt about a shorter string may recur after a longer prefix, which no replay saw.
            settled = max(level.length + 1, findings.checked, replays.covered)
            replays.crowded = min(replays.crowded, settled + 1)
        if not kept:
            return None
        level, pays = _joined(parts), kept <= 0.75 * count
        findings.reach(level.length)
    return None


def _can_merge(findings: Findings) -> bool:
    """Not where several counterexamples are wanted, nor where every doubt is to be replayed."""
    return (
        findings.problem.subject.merges
        and findings.problem.wanted == 1
        and findings.replays.allowance < np.inf
    )


def _is_mostly_alike(level: Block) -> bool:
    """Twins of an exact linear network drift apart on every path, where it has a few states."""
    problem, states = level.findings.problem, level.subject.unmeasured(level.states)
    prints = problem.key.fingerprints(level.positions), problem.subject.fingerprints(states)
    return len(level) > _MOST_ALIKE * len(set(zip(*prints, strict=True)))


def _unseen(block: Block, seen: set[Hashable]) -> Block:
    """The block's strings whose pairs are not in `seen`, which they join."""
    key, subject, kept = block.findings.problem.key, block.subject, []
    pairs = zip(key.fingerprints(block.positions), subject.fingerprints(block.states), strict=True)
    for row, pair in enumerate(pairs):
        if pair not in seen:
            seen.add(pair)
            kept.append(row)
    rows, trail = np.array(kept, np.int64), block.trail
    assert trail
    return replace(
        block,
        positions=key.take(block.positions, rows),
        states=subject.take(block.states, rows),
        trail=Trail(trail.rows[rows], trail.symbols[rows], trail.parent),
    )


def _joined(parts: list[Block]) -> Block:
    """Children of one level, as one block."""
    if len(parts) == 1:
        return parts[0]
    first, trails = parts[0], [part.trail for part in parts if part.trail]
    rows, symbols = map(np.concatenate, zip(*((t.rows, t.symbols) for t in trails), strict=True))
    return replace(
        first,
        positions=first.findings.problem.key.join([part.positions for part in parts]),
        states=first.subject.join([part.states for part in parts]),
        trail=Trail(rows, symbols, trails[0].parent),
    )
