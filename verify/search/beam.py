"""Walks the product of machine positions and network states, a length at a time.

Of each length it keeps the strings that are nearest to an error and those whose states are least
like any seen so far. Going by length makes the first error that it meets a short one.
"""

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.findings import Findings

_GRIDS = (1.0, 0.25, 1 / 32)  # the sizes of the cells by which states count as alike
_BITS = 20


def beam(findings: Findings, width: int, longest: float, rng: np.random.Generator) -> None:
    """Ends at `longest`, or at a new witness once there are enough."""
    problem = findings.problem
    block = Block.empty_string(findings, problem.subject)
    symbols = len(problem.alphabet)
    known = len(findings.witnesses)
    visits = np.zeros((len(_GRIDS), 2**_BITS), np.int32)
    size = problem.subject.features(block.states).shape[1] + 1
    salt, offsets = rng.integers(2**62, size=size + 1) | 1, rng.random(size, np.float32)
    names: dict[object, int] = {}
    rows = np.zeros(1, np.int64)
    while len(rows) and block.length < min(longest, problem.max_length):
        tick(f"searching length {block.length + 1}")
        block = block.step(np.repeat(rows, symbols), np.tile(np.arange(symbols), len(rows)))
        margin = block.judge(doubts=False)
        if findings.satisfied and len(findings.witnesses) > known:
            return
        rows = problem.key.mattering(block.positions)
        if len(rows) <= width // symbols:
            continue
        distinct, index = block.positions
        group = np.array([names.setdefault(p, len(names)) for p in distinct])[index[rows]]
        state = np.column_stack([problem.subject.features(block.states), np.minimum(margin, 99)])[
            rows
        ]
        state = np.nan_to_num(state.astype(np.float32)).clip(-(2**20), 2**20)
        cells = [
            (np.floor(state / grid + offsets).astype(np.int64) @ salt[1:] + group * salt[0]) >> 40
            & 2**_BITS - 1
            for grid in _GRIDS
        ]
        chosen = _choose(margin[rows], group, cells, visits, max(1, width // symbols), rng)
        for seen, cell in zip(visits, cells, strict=True):
            seen[cell[chosen]] += 1
        rows = rows[chosen]


def _choose(
    margin: Array,
    group: Array,
    cells: list[Array],
    visits: Array,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Each string's place in several rankings; its best one decides."""
    order = np.lexsort((rng.random(len(margin)), margin))
    # The order that strings have within their cell, nearest to an error first.
    crowding = [_rank_within(cell[order]) for cell in cells]
    fresh = crowding[-1] == 0
    by_margin = np.where(fresh, _rank_within(np.where(fresh, group[order], -1)), len(order))
    rankings = [by_margin]
    for seen, cell, crowd in zip(visits, cells, crowding, strict=True):
        novelty = np.argsort(crowd * 2**20 + seen[cell[order]] + rng.random(len(order)))
        within = np.empty(len(order), np.int64)
        within[novelty] = _rank_within(group[order][novelty])
        rankings.append(np.where(crowd == 0, within, within + len(order)))
    return np.asarray(order[np.argsort(np.min(rankings, 0), kind="stable")[:count]])


def _rank_within(labels: Array) -> Array:
    """For each item, how many earlier ones have its label."""
    order = np.argsort(labels, kind="stable")
    places = np.arange(len(labels))
    firsts = np.where(np.diff(labels[order], prepend=-2) != 0, places, 0)
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(firsts)
    return ranks
