"""Counts a PDA's runs by length, and draws them uniformly, without listing any stack.

The PDA becomes a grammar. The variable (p, x, q) derives what can be read from point p with x on
top until x is popped and control is at q, or, if q is None, until acceptance with x still there. A
point is a state, and the actions still to do before it is entered. In Chomsky's normal form a
variable has finitely many derivations of a length, which are counted as logarithms.
"""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import chain
from random import Random

import numpy as np
from numpy.typing import NDArray

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Action, Push, allows_top
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.walks import walk

_Point = tuple[str, tuple[Action, ...]]
_Top = tuple[str | None, int]  # with its height, if the machine limits that
# Each variable's right-hand sides, as a dict for its order. A str in one is a symbol to read.
_Grammar = dict[Hashable, dict[tuple[Hashable, ...], None]]
_START: Hashable = ("start",)
_REMEMBERED_WEIGHTS = 2**24


class Derivations:
    def __init__(self, machine: Machine, max_length: int) -> None:
        grammar = _grammar(machine)
        nullable = _nullable(grammar)
        self._has_empty = _START in nullable
        self._index(_normal_form(grammar, nullable, machine))
        limits.DERIVATIONS.check(
            len(self._left) * max_length**2 // 2, machine.place(), hint="ask for shorter strings"
        )
        self._logs = np.full((len(self._symbols), max_length + 2), -np.inf)
        self._logs[:, 1] = [np.log(len(s)) if s else -np.inf for s in self._symbols]
        owners = np.repeat(np.arange(len(self._symbols)), np.diff(self._first))
        for length in range(2, max_length + 1):
            tick(f"counting the strings of length {length:,}")
            totals = _log_sums(self._splits(slice(None), length))
            np.logaddexp.at(self._logs[:, length], owners, totals)
        widest = int(np.diff(self._first).max()) * max_length + 1
        self._cumulative = lru_cache(_REMEMBERED_WEIGHTS // widest)(self._accumulate)

    def has(self, length: int) -> bool:
        return bool(self._logs[0, length] > -np.inf) if length else self._has_empty

    def draw(self, length: int, rng: Random) -> String:
        symbols, pending = [], [(0, length)] * (length > 0)
        while pending:
            variable, size = pending.pop()
            if size == 1:
                symbols.append(rng.choice(self._symbols[variable]))
                continue
            weights = self._cumulative(variable, size)
            choice = int(weights.searchsorted(rng.random() * weights[-1], "right"))
            rule, left = self._first[variable] + choice // (size - 1), choice % (size - 1) + 1
            pending += (self._right[rule], size - left), (self._left[rule], left)
        return tuple(symbols)

    def _index(self, grammar: _Grammar) -> None:
        """Numbers the variables, the start first. Each one's pairs are a run of the two arrays."""
        number = {variable: n for n, variable in enumerate(grammar)}
        pairs = [[side for side in sides if len(side) == 2] for sides in grammar.values()]
        self._symbols = [[str(s[0]) for s in sides if len(s) == 1] for sides in grammar.values()]
        self._first = np.cumsum([0, *map(len, pairs)])
        self._left, self._right = (
            np.array([number[pair[k]] for own in pairs for pair in own], np.int64) for k in (0, 1)
        )

    def _splits(self, rules: slice, length: int) -> NDArray[np.float64]:
        """(rules, length - 1): the log of the derivations, by how much the left half reads."""
        logs = self._logs[:, 1:length]
        return np.asarray(logs[self._left[rules]] + logs[self._right[rules], ::-1])

    def _accumulate(self, variable: int, length: int) -> NDArray[np.float64]:
        splits = self._splits(slice(*self._first[variable : variable + 2]), length)
        return np.cumsum(np.exp(splits - self._logs[variable, length]))


def _log_sums(logs: NDArray[np.float64]) -> NDArray[np.float64]:
    peaks = np.nan_to_num(logs.max(1), neginf=0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(logs - peaks[:, None]).sum(1)) + peaks)


def _grammar(machine: Machine) -> _Grammar:
    """Adds the rules of the variables that are reached and derive something, until none is new."""
    grammar: _Grammar = {_START: {}}
    ends: dict[tuple[_Point, _Top], dict[_Point | None, None]] = {}
    heads: list[tuple[_Point, _Top]] = []

    def reached(point: _Point, top: _Top) -> list[_Point | None]:
        if (point, top) not in ends:
            ends[point, top] = {}
            heads.append((point, top))
        return list(ends[point, top])

    def rules(point: _Point, top: _Top) -> Iterator[tuple[_Point | None, tuple[Hashable, ...]]]:
        state, actions = point
        if not actions:
            if any(a.state == state and allows_top(a.guards, top[0]) for a in machine.accepting):
                yield None, ()
            for symbol, after in _moves(machine, state, top):
                for end in reached(after, top):
                    yield end, (*filter(None, [symbol]), (after, top, end))
        elif isinstance(actions[0], Push):
            inner = (state, actions[1:]), (actions[0].symbol, top[1] + (machine.depth is not None))
            for middle in reached(*inner):
                if middle is None:
                    yield None, ((*inner, None),)
                    continue
                for end in reached(middle, top):
                    yield end, ((*inner, middle), (middle, top, end))
        elif top[0] is not None:
            yield (state, actions[1:]), ()

    for start in machine.starts:
        reached((start, ()), (None, 0))
        grammar[_START][(((start, ()), (None, 0), None),)] = None
    before, size = -1, 0
    while before < size + len(heads):
        before = size + len(heads)
        # Heads are found going forwards, and their ends spread backwards.
        for head in chain.from_iterable(order(heads) for order in (iter, reversed)):
            tick(f"making a grammar: {size:,} rules")
            for end, side in rules(*head):
                sides = grammar.setdefault((*head, end), {})
                size += side not in sides
                sides[side] = ends[head][end] = None
            limits.MOVES.check(size + len(heads), machine.place())
    return grammar


def _moves(machine: Machine, state: str, top: _Top) -> Iterator[tuple[str | None, _Point]]:
    for symbol in (None, *machine.alphabet):
        for move in machine.delta.get((state, symbol), ()):
            pops, word = move.stack_effect()
            fits = machine.depth is None or top[1] - pops + len(word) <= machine.depth
            if fits and allows_top(move.guards, top[0]):
                yield symbol, (move.target, move.actions)


def _nullable(grammar: _Grammar) -> set[Hashable]:
    found: set[Hashable] = set()
    before = -1
    while before < len(found):
        tick()
        before = len(found)
        found.update(v for v, sides in grammar.items() if any(map(found.issuperset, sides)))
    return found


def _normal_form(grammar: _Grammar, nullable: set[Hashable], machine: Machine) -> _Grammar:
    """The start's non-empty strings, by sides that are one symbol or two variables."""
    normal: _Grammar = {}

    def aliases(variable: Hashable) -> Iterator[Hashable]:
        """What it can become, with all else deriving nothing."""
        for side in grammar.get(variable, ()):
            yield from (p for k, p in enumerate(side) if nullable >= {*side[:k], *side[k + 1 :]})

    def parts(variable: Hashable) -> Iterator[Hashable]:
        return (part for side in normal[variable] if len(side) == 2 for part in side)

    size = 0
    for variable in walk([_START], parts):
        tick()
        sides = normal[variable] = {}
        for alias in walk([variable], aliases):
            if isinstance(alias, str):
                sides[alias,] = None
            sides |= {side: None for side in grammar.get(alias, ()) if len(side) == 2}
        limits.MOVES.check(size := size + len(sides), machine.place())
    return normal
