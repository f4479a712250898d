"""Runs any PDA in polynomial time, by keeping all of its possible stacks in one graph.

A cell stands for its symbol on top of any stack that a cell below it stands for. Within one step,
pushes that have the same future share a cell, so a step makes at most one cell for each push in the
machine's text. Empty moves that push for ever become a cycle of cells, and every step ends.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Guard, Push, allows_top
from hardwire.base.progress import tick


class Cell:
    """Compared by identity. Its step completes `below`, which never changes afterwards."""

    __slots__ = ("below", "symbol")

    def __init__(self, symbol: str | None, below: "frozenset[Cell]" = frozenset()) -> None:
        self.symbol, self.below = symbol, below


BOTTOM = Cell(None)

# A point is a state, or the middle of a move. Points are numbered, the states first.
Top = tuple[int, Cell]
Tops = frozenset[Top]


class SharedStacks:
    """Steps sets of (state, top cell). Empty moves are taken at the start and after a symbol."""

    def __init__(self, machine: Machine) -> None:
        number = {state: index for index, state in enumerate(machine.states)}
        self._states = len(number)
        # For the middle of a move: the symbol that it pushes (None pops), and the next point.
        self._actions: dict[int, tuple[str | None, int]] = {}
        points: dict[tuple[str | None, int], int] = {}
        self._moves: dict[tuple[int, str | None], list[tuple[tuple[Guard, ...], int]]] = {}
        for move in machine.moves:
            point = number[move.target]
            for action in reversed(move.actions):
                rest = action.symbol if isinstance(action, Push) else None, point
                point = points.setdefault(rest, self._states + len(points))
                self._actions[point] = rest
            key = number[move.source], move.symbol
            self._moves.setdefault(key, []).append((move.guards, point))
        self._accepting: dict[int, list[tuple[Guard, ...]]] = defaultdict(list)
        for accept in machine.accepting:
            self._accepting[number[accept.state]].append(accept.guards)
        self._entered = lru_cache(2**16)(self._enter)
        self._accepted = lru_cache(2**16)(self._accept)
        # Equal stacks mostly get the same cell, so that enumeration can merge equal states.
        self._cell: Callable[[str | None, frozenset[Cell]], Cell] = lru_cache(2**16)(Cell)
        self.start = self._settle([(number[state], BOTTOM) for state in machine.starts])

    def step(self, heads: Tops, symbol: str) -> Tops:
        entered = self._entered
        return self._settle(
            [(p, cell) for state, cell in heads for p in entered(state, symbol, cell.symbol)]
        )

    def accepting(self, heads: Tops) -> bool:
        return any(self._accepted(state, cell.symbol) for state, cell in heads)

    def accepts(self, string: Iterable[str]) -> bool:
        heads = self.start
        for position, symbol in enumerate(string, 1):
            heads = self.step(heads, symbol)
            if position % 2**6 == 0:
                tick(f"running the machine: symbol {position:,}")
        return self.accepting(heads)

    def _enter(self, state: int, symbol: str | None, top: str | None) -> list[int]:
        moves = self._moves.get((state, symbol), ())
        return [point for guards, point in moves if allows_top(guards, top)]

    def _accept(self, state: int, top: str | None) -> bool:
        return any(allows_top(guards, top) for guards in self._accepting.get(state, ()))

    def _settle(self, pending: list[Top]) -> Tops:
        """Finishes the moves that have begun, and takes every empty move."""
        seen: set[Top] = set()
        heads: list[Top] = []
        pushed: dict[int, Cell] = {}
        # For each new cell: what lies below it so far, and the points that its pops lead to.
        open_cells: dict[Cell, tuple[list[Cell], list[int]]] = {}
        while pending:
            head = pending.pop()
            if head in seen:
                continue
            seen.add(head)
            point, cell = head
            if point < self._states:
                heads.append(head)
                for after in self._entered(point, None, cell.symbol):
                    pending.append((after, cell))
                continue
            symbol, after = self._actions[point]
            if symbol is not None:
                if point not in pushed:
                    pushed[point] = Cell(symbol)
                    open_cells[pushed[point]] = [], []
                    pending.append((after, pushed[point]))
                below, popped_to = open_cells[pushed[point]]
                below.append(cell)
                pending += [(resumed, cell) for resumed in popped_to]
            elif cell in open_cells:
                below, popped_to = open_cells[cell]
                popped_to.append(after)
                pending += [(after, under) for under in below]
            else:
                pending += [(after, under) for under in cell.below]
        same: dict[Cell, Cell] = {}
        for cell, (below, _) in open_cells.items():
            cell.below = frozenset([same.get(under, under) for under in below])
            same[cell] = self._cell(cell.symbol, cell.below)
        return frozenset([(state, same.get(cell, cell)) for state, cell in heads])
