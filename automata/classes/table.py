"""The minimal complete DFA as an array, and the walks on it that every test of a class shares."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.base.limits import Limit
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.walks import shortest_path

Word = tuple[int, ...]  # of letters
States = tuple[int, ...]
Ints = NDArray[np.int32]
Bools = NDArray[np.bool_]

PAIRS = Limit(4096**2, "pairs of states to classify")
PAIR_MOVES = Limit(30_000_000, "moves between pairs of states")
SEARCHED = Limit(2_000_000, "tuples of states in a search for a witness")


class Table:
    """State 0 is the start. Symbols that act alike in every state make one *letter*."""

    def __init__(self, machine: Machine) -> None:
        self.machine = dfa = minimize(machine)
        number = {state: index for index, state in enumerate(dfa.states)}
        dead = len(number) if dfa.accepting else 0
        arrows: dict[str | None, list[tuple[int, int]]] = {symbol: [] for symbol in dfa.alphabet}
        for move in dfa.moves:
            arrows[move.symbol].append((number[move.source], number[move.target]))
        letters: dict[tuple[tuple[int, int], ...], list[str]] = {}
        for symbol in dfa.alphabet:
            letters.setdefault(tuple(arrows[symbol]), []).append(symbol)
        self.letters = tuple(map(tuple, letters.values()))
        self.size = dead + (not dead or len(dfa.moves) < dead * len(dfa.alphabet))
        PAIR_MOVES.check(self.size * len(letters), machine.place())
        self.delta = np.full((self.size, len(letters)), dead, np.int32)  # (state, letter)
        for letter, column in enumerate(letters):
            for source, target in column:
                self.delta[source, letter] = target
        self.live: Bools = np.arange(self.size) < dead
        self.accepting: Bools = np.zeros(self.size, bool)
        self.accepting[[number[accept.state] for accept in dfa.accepting]] = True

    @cached_property
    def rows(self) -> list[list[int]]:
        return [row.tolist() for row in self.delta]

    @cached_property
    def graph(self) -> "csr_array[np.float64]":
        sources = np.repeat(np.arange(self.size, dtype=np.int32), len(self.letters))
        return _graph(self.size, sources, self.delta.ravel())

    @cached_property
    def component(self) -> Ints:
        """The number of each state's strongly connected component."""
        return connected_components(self.graph, connection="strong")[1]

    def pair_graph(self, kept: Bools) -> "csr_array[np.float64]":
        """The moves among pairs of different `kept` states. The pair (p, q) is p * size + q."""
        PAIRS.check(self.size**2, self.machine.place())
        sources, targets, count = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], 0
        for column in self.delta.T:
            tick(f"pairing states: {count:,} moves")
            before = np.flatnonzero(kept & kept[column]).astype(np.int32)
            after = column[before]
            apart = after[:, None] != after
            count += int(apart.sum())
            PAIR_MOVES.check(count, self.machine.place())
            sources.append((before[:, None] * self.size + before)[apart])
            targets.append((after[:, None] * self.size + after)[apart])
        return _graph(self.size**2, np.concatenate(sources), np.concatenate(targets))

    def run(self, state: int, word: Iterable[int]) -> int:
        for letter in word:
            state = self.rows[state][letter]
        return state

    def spell(self, word: Iterable[int]) -> String:
        return tuple(self.letters[letter][0] for letter in word)

    def search(self, start: States, goal: Callable[..., object], moving: bool = False) -> Word:
        """A shortest word, not empty if `moving`, that takes `start` to states meeting `goal`."""

        def moves(states: States) -> Iterable[tuple[int, States]]:
            return enumerate(zip(*(self.rows[s] for s in states or start), strict=True))

        # The empty tuple has the moves of `start`, but is no goal.
        word = shortest_path(
            () if moving else start, moves, lambda states: states and goal(*states),
            SEARCHED, self.machine.place(), progress="looking for a witness",
        )  # fmt: skip
        assert word is not None, "callers ask only for words that exist"
        return word

    def path(self, source: int, target: int) -> Word:
        return self.search((source,), target.__eq__)

    def loop(self, *states: int) -> Word:
        """A shortest word, other than the empty one, that brings each of `states` back."""
        return self.search(states, lambda *after: after == states, moving=True)

    def ending(self, state: int) -> Word:
        """A shortest word that is accepted from a live state."""
        return self.search((state,), self.accepting.__getitem__)

    def separator(self, first: int, second: int) -> Word:
        """A shortest word that is accepted from just one of two different states."""
        return self.search((first, second), lambda p, q: self.accepting[p] != self.accepting[q])

    def settling(self, state: int, word: Word) -> tuple[int, int]:
        """Repeating `word` from `state` enters a cycle: after how many times, and of how many."""
        seen: dict[int, int] = {}
        while state not in seen:
            seen[state] = len(seen)
            state = self.run(state, word)
        return seen[state], len(seen) - seen[state]


def _graph(size: int, sources: Ints, targets: Ints) -> "csr_array[np.float64]":
    return csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))


def on_cycles(graph: "csr_array[np.float64]") -> Bools:
    component = connected_components(graph, connection="strong")[1]
    return np.asarray((np.bincount(component)[component] > 1) | (graph.diagonal() > 0))


def longest_path(graph: "csr_array[np.float64]") -> int:
    """The number of moves on a longest path of a graph with no cycle."""
    waiting = np.bincount(graph.indices, minlength=graph.shape[0])
    layer, length = np.flatnonzero(waiting == 0), 0
    while len(targets := graph[layer].indices):
        tick(f"measuring paths: length {length:,}")
        np.subtract.at(waiting, targets, 1)
        layer, length = np.unique(targets[waiting[targets] == 0]), length + 1
    return length
