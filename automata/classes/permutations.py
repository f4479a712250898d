"""Whether a group of permutations is solvable, by the Schreier-Sims algorithm.

SymPy decides this too, and the tests compare the two. It could not be held to a time or a budget.
"""

import math
from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from hardwire.automata.classes.table import Ints


class _Group:
    """A chain of subgroups, each of which fixes one more point. `g[h]` is h and then g."""

    def __init__(self, degree: int, spend: Callable[[int], None]) -> None:
        self._identity, self._spend = np.arange(degree, dtype=np.int32), spend
        self._base: list[int] = []
        self._generators: list[list[Ints]] = []
        # For each subgroup, by where it takes its base point: such an element, and its inverse.
        self._cosets: list[dict[int, tuple[Ints, Ints]]] = []

    @property
    def generators(self) -> list[Ints]:
        return self._generators[0] if self._base else []

    @property
    def order(self) -> int:
        return math.prod(map(len, self._cosets))

    def add(self, new: Ints, most: float) -> bool:
        """False if it is in the group already. Gives up once the order's log is past `most`."""
        if self._has(new, 0):
            return False
        pending = [(0, True, new)]  # a level, and a generator or else an element to file there
        while pending and sum(math.log(len(cosets)) for cosets in self._cosets) <= most:
            level, generates, g = pending.pop()
            if not generates:
                pending += self._file(g, level)
            elif not self._has(g, level):
                if level == len(self._base):
                    self._base.append(point := int((g != self._identity).argmax()))
                    self._generators.append([])
                    self._cosets.append({point: (self._identity, self._identity)})
                self._generators[level].append(g)
                self._spend(len(self._cosets[level]) * len(g))
                pending += [(level, False, g[u]) for u, _ in self._cosets[level].values()]
        return True

    def _file(self, g: Ints, level: int) -> list[tuple[int, bool, Ints]]:
        cosets, point = self._cosets[level], int(g[self._base[level]])
        if point in cosets:  # what is left fixes the point, and so is one of Schreier's generators
            return [(level + 1, True, cosets[point][1][g])]
        cosets[point] = g, inverse(g)
        self._spend(len(self._generators[level]) * len(g))
        return [(level, False, h[g]) for h in self._generators[level]]

    def _has(self, g: Ints, level: int) -> bool:
        self._spend((1 + len(self._base) - level) * len(g))
        for point, cosets in zip(self._base[level:], self._cosets[level:], strict=True):
            if (coset := cosets.get(int(g[point]))) is None:
                return False
            g = coset[1][g]
        return np.array_equal(g, self._identity)


def inverse(g: Ints) -> Ints:
    return np.argsort(g).astype(np.int32)


def is_solvable(generators: Iterable[Ints], degree: int, spend: Callable[[int], None]) -> bool:
    """Whether taking commutators, again and again, ends in the identity. `spend` counts work."""
    # No solvable group on n points has more than 24^((n - 1) / 3) elements (Dixon, 1967).
    most = math.log(24) * (degree - 1) / 3 + 1e-6
    group = _Group(degree, spend)
    for g in generators:
        group.add(g, most)
        if math.log(group.order) > most:
            return False
    while group.order > 1:
        derived, outer = _Group(degree, spend), [(g, inverse(g)) for g in group.generators]
        pending = [g[h[g_back[h_back]]] for (g, g_back), (h, h_back) in combinations(outer, 2)]
        for new in pending:
            if derived.add(new, most):  # it must hold their conjugates too
                pending += [g[new[back]] for g, back in outer]
        if derived.order == group.order:
            return False
        group = derived
    return True
