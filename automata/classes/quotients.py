"""Small actions of a permutation group that together tell its points apart.

The 120 elements of S5 are told apart by where they send four of five points, and those of Z60 by
their remainders modulo 3, 4 and 5. Each such action is on the parts of a partition that every
permutation respects. They are found by seeded random merging, so the least may be missed.
"""

import random
from collections.abc import Iterable, Iterator, Sequence

from hardwire.base.progress import tick

Permutation = Sequence[int]
Partition = tuple[int, ...]  # the number of each point's part

_CHAINS = 96
_WORK = 6_000_000  # points times permutations, over all merges
_GENERATORS = 6


def small_actions(size: int, permutations: Iterable[Permutation]) -> list[Partition]:
    """No two points share a part in all of these. Their largest is as small as was found."""
    given, whole = sorted(set(map(tuple, permutations)) - {tuple(range(size))}), tuple(range(size))
    if not given:
        return [whole]
    chosen: list[Partition] = []
    for partition in sorted({whole, *_partitions(size, given)}, key=lambda p: (max(p), p)):
        if _told_apart([*chosen, partition]) > _told_apart(chosen) and all(
            len({(part, partition[after]) for part, after in zip(partition, p, strict=True)})
            == max(partition) + 1
            for p in given
        ):
            chosen.append(partition)
    for partition in list(chosen):
        if _told_apart(others := [other for other in chosen if other != partition]) == size:
            chosen = others
    return chosen


def _told_apart(partitions: Sequence[Partition]) -> int:
    return len(set(zip(*partitions, strict=True))) or 1


def _partitions(size: int, given: Sequence[Permutation]) -> Iterator[Partition]:
    """Along chains of ever coarser ones. Each is a guess, since it may respect only a few."""
    rng, work = random.Random(0), 0
    for _ in range(_CHAINS):
        few = rng.sample(given, min(len(given), _GENERATORS))
        partition, pivot = tuple(range(size)), rng.randrange(size)
        refused: list[int] = []
        for point in rng.sample(range(size), size):
            if partition[point] in {partition[other] for other in (pivot, *refused)}:
                continue
            tick("looking for a smaller action")
            if (work := work + size * len(few)) > _WORK:
                return
            if max(merged := _merged(partition, pivot, point, few)):
                yield (partition := merged)
            else:
                refused.append(point)


def _merged(partition: Partition, a: int, b: int, permutations: Sequence[Permutation]) -> Partition:
    """The finest that the permutations respect, with `partition`'s parts whole and a beside b."""
    parent = list(range(len(partition)))

    def root(point: int) -> int:
        part = partition[point]
        while parent[part] != part:
            parent[part] = parent[parent[part]]
            part = parent[part]
        return part

    pending = [(a, b)]
    for a, b in pending:
        if (first := root(a)) != (second := root(b)):
            parent[first] = second
            pending += [(p[a], p[b]) for p in permutations]
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(root(point), len(numbers)) for point in range(len(partition)))
