"""The levels of a holonomy decomposition, each of which narrows down where a DFA is.

A *cover* is a DFA whose every node has a *block*: the set of states that the machine may be in
there. The first cover has one node. A *stage* splits some blocks into smaller *tiles*, and adds a
value that says which tile holds the state. The last cover knows the state.

A move is *onto* if it takes one block to the whole of the next. A stage splits each class of nodes
that reach one another by such moves, and that no other enters by one. So a move within a class
permutes the tiles. Any other move into it lands inside one tile, and resets the value to that.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hardwire.automata.classes.table import Table
from hardwire.base.limits import Limit
from hardwire.base.progress import tick
from hardwire.base.walks import walk

CASCADE_LEVELS = Limit(128, "levels in a cascade")
CASCADE_MOVES = Limit(100_000, "moves in a level of a cascade")

Block = frozenset[int]
Action = int | tuple[int, ...]  # resets to this value, or takes each value to its entry
Pair = tuple[int, int]  # a node and a value


def acted(action: Action, value: int) -> int:
    return action if isinstance(action, int) else action[value]


class Cover(NamedTuple):
    """Node 0 is the start."""

    blocks: Sequence[Block]
    delta: Sequence[Sequence[int]]  # by node and letter


class Stage(NamedTuple):
    size: int
    start: int
    actions: Sequence[Sequence[Action]]  # by node of the cover before it, and letter
    nodes: dict[Pair, int]  # the node of the cover after it, for each pair that can occur


class Holonomy:
    """Follows every state but `sink`. Once the machine is in that, the blocks say nothing."""

    def __init__(self, table: Table, sink: int | None) -> None:
        self._rows, self._place = table.rows, table.machine.place()
        self._letters = range(len(table.letters))
        self._image: Callable[[Block, int], Block] = cache(
            lambda block, a: frozenset(self._rows[state][a] for state in block) - {sink}
        )
        self.cover = Cover([frozenset(range(table.size)) - {sink}], [[0] * len(self._letters)])

    def stages(self) -> Iterator[Stage]:
        """Each leaves its result in `cover`."""
        depth = 0
        while max(map(len, self.cover.blocks)) > 1:
            CASCADE_LEVELS.check(depth := depth + 1, self._place)
            tick(f"decomposing: level {depth}")
            size, start, actions = self._split()
            yield Stage(size, start, actions, self._refine(start, actions))

    def _split(self) -> tuple[int, int, list[list[Action]]]:
        blocks, delta = self.cover
        onto = [
            {a: t for a, t in enumerate(row) if len(b) > 1 and self._image(b, a) == blocks[t]}
            for b, row in zip(blocks, delta, strict=True)
        ]
        entries: dict[int, list[Pair]] = defaultdict(list)
        for node, row in enumerate(delta):
            for a, target in enumerate(row):
                entries[target].append((node, a))
        found: dict[Pair | None, Action] = {}
        size, split = 1, set[int]()
        for root in _first_classes(onto, blocks):
            tiles, nodes = self._tile(root, onto, entries, found)
            size, split = max(size, tiles), split | nodes

        def action(node: int, a: int) -> Action:
            """In a block that is not split the value is 0."""
            given = found.get((node, a), 0 if node in split else ())
            return given if isinstance(given, int) else (*given, *range(len(given), size))

        actions = [[action(node, a) for a in self._letters] for node in range(len(blocks))]
        return size, acted(found.get(None, 0), 0), actions

    def _tile(
        self,
        root: int,
        onto: Sequence[dict[int, int]],
        entries: dict[int, list[Pair]],
        actions: dict[Pair | None, Action],
    ) -> tuple[int, set[int]]:
        """Records each move into the class of `root`, and the start as None.

        Gives the number of tiles, and the nodes. A state goes by its place in the root's block.
        """
        blocks = self.cover.blocks
        places = {root: {state: n for n, state in enumerate(sorted(blocks[root]))}}
        turns: dict[Pair, tuple[int, ...]] = {}
        behind = set(walk([root], lambda t: (n for n, a in entries[t] if a in onto[n])))
        for node in walk([root], lambda n: (t for t in onto[n].values() if t in behind)):
            for a, target in onto[node].items():
                if target in behind:
                    after = [
                        self._rows[state][a]
                        for state in sorted(places[node], key=places[node].__getitem__)
                    ]
                    places.setdefault(target, {state: n for n, state in enumerate(after)})
                    turns[node, a] = tuple(places[target][state] for state in after)
        landings: dict[Pair | None, Block] = (
            {None: frozenset([places[0][0]])} if 0 in places else {}
        )
        for target, place in places.items():
            for node, a in entries[target]:
                if (node, a) not in turns:
                    landings[node, a] = frozenset(
                        map(place.__getitem__, self._image(blocks[node], a))
                    )

        group = set(turns.values())

        def turned(tile: Block, turn: tuple[int, ...]) -> Block:
            return frozenset(turn[n] for n in tile)

        tiles: list[Block] = []  # the largest of the landings, and all that the group makes of them
        for landing in sorted(set(landings.values()), key=lambda s: (-len(s), sorted(s))):
            if not any(landing <= tile for tile in tiles):
                for tile in walk([landing], lambda s: (turned(s, turn) for turn in sorted(group))):
                    tiles.append(tile)
                    CASCADE_MOVES.check(len(tiles) * len(self._letters), self._place)
                    tick()
        number = {tile: n for n, tile in enumerate(tiles)}
        for move, turn in turns.items():
            actions[move] = tuple(number[turned(tile, turn)] for tile in tiles)
        for entry, landing in landings.items():
            actions[entry] = next(n for n, tile in enumerate(tiles) if landing <= tile)
        return len(tiles), set(places)

    def _refine(self, start: int, actions: Sequence[Sequence[Action]]) -> dict[Pair, int]:
        """Makes the next cover, with the least blocks and the fewest nodes, from the pairs."""
        delta = self.cover.delta
        moves: dict[Pair, list[Pair]] = {}
        for node, value in walk(
            [(0, start)], moves.__getitem__, progress="decomposing: {:,} nodes"
        ):
            values = (acted(action, value) for action in actions[node])
            moves[node, value] = list(zip(delta[node], values, strict=True))
            CASCADE_MOVES.check(len(moves) * len(self._letters), self._place)
        blocks = dict.fromkeys(moves, frozenset[int]()) | {(0, start): frozenset([0])}
        pending = {(0, start): None}
        while pending:
            tick()
            del pending[pair := next(iter(pending))]
            for a, after in enumerate(moves[pair]):
                if not (image := self._image(blocks[pair], a)) <= blocks[after]:
                    blocks[after], pending[after] = blocks[after] | image, None
        nodes, before = _numbered(blocks), None
        while nodes != before:  # Moore's minimisation
            tick()
            before = nodes
            nodes = _numbered({p: (before[p], *map(before.get, row)) for p, row in moves.items()})
        pairs = {node: pair for pair, node in nodes.items()}.values()
        self.cover = Cover(
            [blocks[p] for p in pairs], [[nodes[t] for t in moves[p]] for p in pairs]
        )
        return nodes


def _numbered(keys: dict[Pair, Block] | dict[Pair, tuple[int | None, ...]]) -> dict[Pair, int]:
    numbers: dict[object, int] = {}
    return {pair: numbers.setdefault(key, len(numbers)) for pair, key in keys.items()}


def _first_classes(onto: Sequence[dict[int, int]], blocks: Sequence[Block]) -> list[int]:
    """A node of each class that may be split now."""
    moves = np.array([(n, t) for n, row in enumerate(onto) for t in row.values()], np.int64)
    sources, targets = moves.reshape(-1, 2).T
    graph = csr_array((np.ones(len(sources)), (sources, targets)), shape=(len(onto), len(onto)))
    classes = connected_components(graph, connection="strong")[1]
    entered = set(classes[targets[classes[sources] != classes[targets]]].tolist())
    roots = np.unique(classes, return_index=True)[1].tolist()
    return [
        root for root in sorted(roots) if classes[root] not in entered and len(blocks[root]) > 1
    ]
