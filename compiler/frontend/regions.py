"""Sets of a DFA's states that can stand in for the states themselves.

Suppose that the accepting states are a union of *regions*, and so are the states that any symbol
takes into any region. Then it is enough to know which regions the machine is in: they are the
states of an NFA. A product of many small machines has few regions, each shared by many states.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.networks.dtypes import Array

_MOST_REGIONS = 128  # a machine without such structure shows that soon


class Regions(NamedTuple):
    """A set of states is an integer's bits. The bit after the last state's is the dead state."""

    target: int  # the accepting states, or the others
    before: dict[int, dict[int, list[str]]]  # for each region, the symbols by what they take there

    def inside(self, states: int) -> list[int]:
        return [region for region in self.before if not region & ~states]


def find_regions(dfa: Machine, complement: bool) -> Regions | None:
    """Follows preimages from the target, smallest first, and keeps those that are no union."""
    index = {state: number for number, state in enumerate(dfa.states)}
    rank = {symbol: number for number, symbol in enumerate(dfa.alphabet)}
    delta = np.full((len(rank), len(index) + 1), len(index), np.int32)
    for move in dfa.moves:
        delta[rank[str(move.symbol)], index[move.source]] = index[move.target]
    target = sum(1 << index[accept.state] for accept in dfa.accepting)
    if complement:
        target ^= (1 << len(index) + (len(dfa.moves) < len(index) * len(rank))) - 1

    before: dict[int, dict[int, list[str]]] = {}
    pending, seen = [(0, target)], {target}
    while pending:
        _, states = heapq.heappop(pending)
        if _is_union(states, before):
            continue
        if len(before) == _MOST_REGIONS:
            return None
        before[states] = {}
        for symbol, preimage in zip(dfa.alphabet, _preimages(states, delta), strict=True):
            before[states].setdefault(preimage, []).append(symbol)
            if preimage not in seen:
                seen.add(preimage)
                heapq.heappush(pending, (preimage.bit_count(), preimage))
    return Regions(target, {r: row for r, row in before.items() if not _is_union(r, before)})


def _is_union(states: int, regions: Iterable[int]) -> bool:
    """Of smaller regions."""
    left = states
    for region in regions:
        if region != states and region | states == states:
            left &= ~region
    return not left


def _preimages(states: int, delta: Array) -> list[int]:
    packed = np.frombuffer(states.to_bytes(delta.shape[1] // 8 + 1, "little"), np.uint8)
    rows = np.packbits(np.unpackbits(packed, bitorder="little")[delta], 1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in rows]
