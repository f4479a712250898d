"""The minimal forbidden factors of a strictly local language."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hardwire.automata.classes.table import Table
from hardwire.base.limits import Limit
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.walks import walk

FACTORS = Limit(100_000, "forbidden factors")
_SETS = Limit(10_000_000, "states in all the sets of a search for forbidden factors")

_START, _END = -1, -2
_Node = tuple[frozenset[int], frozenset[int]]
_FORBIDDEN: _Node = frozenset(), frozenset()


class Factor(NamedTuple):
    """Matches a run of symbols, one from each of `positions`, at the edges that it names."""

    at_start: bool
    positions: tuple[tuple[str, ...], ...]
    at_end: bool

    @property
    def width(self) -> int:
        """Its length, counting edge markers."""
        return self.at_start + len(self.positions) + self.at_end

    def __str__(self) -> str:
        names = [" ".join(map(quote, symbols)) for symbols in self.positions]
        names = [f"[{n}]" if len(s) > 1 else n for n, s in zip(names, self.positions, strict=True)]
        return " ".join(["^"] * self.at_start + names + ["$"] * self.at_end)


def forbidden_factors(table: Table) -> tuple[Factor, ...]:
    """What no accepted string contains, though each shorter part is in one. Shortest first.

    The language must be strictly local; a string is then accepted just when none matches. The
    empty language forbids the start marker alone.
    """
    import networkx as nx  # only now, since every `compile` imports this file

    if not table.live.any():
        return (Factor(True, (), False),)
    live = frozenset(state for state in range(table.size) if table.live[state])

    def image(states: frozenset[int], letter: int) -> frozenset[int]:
        return live.intersection(table.rows[state][letter] for state in states)

    def arrows(node: _Node) -> Iterator[tuple[int, _Node]]:
        whole, tail = node
        if not table.accepting[list(whole)].any() and table.accepting[list(tail)].any():
            yield _END, _FORBIDDEN
        for letter in range(len(table.letters)):
            if (after := image(whole, letter)) != (after_tail := image(tail, letter)):
                yield letter, (after, after_tail) if after else _FORBIDDEN

    # A node holds the states that a word leads to, and those that it does without its first letter.
    root: _Node = live, frozenset()
    out = {root: [(_START, (frozenset({0}), live))], _FORBIDDEN: []}
    for letter in range(len(table.letters)):
        whole = image(live, letter)
        out[root].append((letter, (whole, live) if whole else _FORBIDDEN))

    def successors(node: _Node) -> Iterable[_Node]:
        if node not in out:
            out[node] = list(arrows(node))
        return [after for _, after in out[node]]

    size = 0
    for _, tail in walk([root], successors, progress="finding forbidden factors: {:,} contexts"):
        _SETS.check(size := size + len(tail), table.machine.place())
    graph, paths = {node: successors(node) for node in out}, dict[_Node, int]()
    for node in nx.dfs_postorder_nodes(nx.from_dict_of_lists(graph, nx.DiGraph)):
        paths[node] = sum(paths[after] for after in graph[node]) + (node == _FORBIDDEN)
    FACTORS.check(paths[root], table.machine.place())
    found: list[tuple[tuple[int, ...], _Node]] = [((), root)]
    words: list[tuple[int, ...]] = []
    while found:
        tick(f"listing forbidden factors: {len(words):,}")
        words += [word for word, node in found if node == _FORBIDDEN]
        found = [((*w, a), after) for w, node in found for a, after in out[node] if paths[after]]
    return tuple(
        Factor(word[0] == _START, tuple(table.letters[a] for a in word if a >= 0), word[-1] == _END)
        for word in words
    )
