"""Whether the groups in a finite machine's syntactic monoid are trivial, solvable or neither.

Each such group permutes an *image*: the set of states that some word leads to. Images are far
fewer than the monoid's elements, so the monoid is never listed. A group's orbits stay within the
strongly connected components of the machine, so each of those is taken alone.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np

from hardwire.automata.classes.permutations import inverse, is_solvable
from hardwire.automata.classes.table import Bools, Ints, Table
from hardwire.base.limits import Limit, LimitError
from hardwire.base.progress import tick
from hardwire.base.walks import walk

WORK = Limit(100_000_000, "steps in finding a machine's groups")
_CALL = 250  # steps that one call of NumPy is charged, however short its arrays
_LEAST_UNSOLVABLE = 5  # every group that permutes fewer points is solvable

_Image = bytes  # of its states, in order


class Groups(NamedTuple):
    kind: Literal["trivial", "solvable", "not solvable", "unknown"]
    reason: str


_TRIVIAL = Groups("trivial", "no word takes states round a cycle")


def groups_of(table: Table, star_free: bool | None = None) -> Groups:
    """`star_free`, where it is known, says whether they are trivial."""
    if star_free:
        return _TRIVIAL
    search, trivial = _Search(table), star_free is None
    try:
        for generators in search.groups(least=2 if trivial else _LEAST_UNSOLVABLE):
            trivial, degree = False, len(generators[0])
            # One permutation gives a cyclic group, however long its cycle.
            if generators[1:] and not is_solvable(generators, degree, search.spend):
                return Groups("not solvable", f"words permute {degree:,} states as such a group")
    except LimitError as error:
        return Groups("unknown", error.cause)
    if trivial:
        return _TRIVIAL
    return Groups("solvable", "some words permute states, but only as solvable groups")


class _Search:
    def __init__(self, table: Table) -> None:
        self._table, self._spent = table, 0

    def spend(self, steps: int, calls: int = 1) -> None:
        self._spent += steps + _CALL * calls
        WORK.check(self._spent, self._table.machine.place())
        tick("finding the groups")

    def groups(self, least: int) -> Iterator[list[Ints]]:
        """Generators of each group, but the trivial one, on an image of `least` states or more."""
        table = self._table
        for component in np.flatnonzero(np.bincount(table.component) >= least):
            self.spend(table.size)
            inside = table.component == component
            # Images only shrink, so the largest can be finished before any other is explored.
            waiting = {np.flatnonzero(inside).astype(np.int32).tobytes()}
            while waiting:
                largest = max(map(len, waiting))
                starts = sorted(image for image in waiting if len(image) == largest)
                graph = self._images(starts, inside, waiting, least)
                waiting.difference_update(starts)
                for orbit in nx.strongly_connected_components(graph):
                    if generators := self._generators(graph, orbit):
                        yield generators

    def _images(
        self, starts: list[_Image], inside: Bools, smaller: set[_Image], least: int
    ) -> "nx.MultiDiGraph[_Image]":
        """The images as large as `starts` that they lead to. The rest are added to `smaller`."""
        graph: nx.MultiDiGraph[_Image] = nx.MultiDiGraph()
        for image in walk(starts, lambda image: graph.adj.get(image, ())):
            moved = self._table.delta[np.frombuffer(image, np.int32)].T
            self.spend(moved.size, 4 * len(moved))
            for letter, states in enumerate(moved):
                if len(after := np.unique(states[inside[states]])) == len(states):
                    graph.add_edge(image, after.tobytes(), letter)
                elif len(after) >= least:
                    smaller.add(after.tobytes())
        return graph

    def _generators(self, graph: "nx.MultiDiGraph[_Image]", orbit: set[_Image]) -> list[Ints]:
        """Images that lead to one another share a group. Each loop among them is an element."""
        root, found = min(orbit), dict[bytes, Ints]()
        # Each image's states, in the order in which one word brings the root's there.
        ordered = {root: np.frombuffer(root, np.int32)}
        identity = np.arange(len(ordered[root]), dtype=np.int32)
        for image in walk([root], lambda image: (i for i in graph.adj[image] if i in orbit)):
            for _, target, letter in graph.out_edges(image, keys=True):
                if target in orbit:
                    moved = self._table.delta[ordered[image], letter]
                    back = inverse(ordered.setdefault(target, moved))
                    loop = back[np.searchsorted(np.frombuffer(target, np.int32), moved)]
                    found[loop.tobytes()] = loop
        found.pop(identity.tobytes(), None)
        return list(found.values())
