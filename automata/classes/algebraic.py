"""Finite, piecewise, star-free and permutation-invariant regular languages.

Each function gives a witness that the language is outside the class, or None if it is inside.
"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from hardwire.automata.classes.table import Ints, Table, Word, on_cycles
from hardwire.automata.classes.witness import Pumped, Witness, Words, spelled, told_apart
from hardwire.base.limits import Limit
from hardwire.base.progress import tick

MONOID = Limit(200_000, "elements of the syntactic monoid")
MONOID_CELLS = Limit(30_000_000, "states in all the elements of the syntactic monoid")
DIAMONDS = Limit(300_000_000, "states times pairs of letters")

REORDERED = "the two differ only in order"


def not_finite(table: Table) -> Witness | None:
    cyclic = on_cycles(table.graph) & table.live
    if not cyclic.any():
        return None
    state = int(cyclic.argmax())
    strings = spelled(table, table.path(0, state), Pumped(table.loop(state)), table.ending(state))
    return Witness((strings,), (), "those are infinitely many")


def not_strictly_piecewise(table: Table) -> Witness | None:
    """Finitely many subsequences are forbidden just when deleting a symbol never does harm."""
    size, accepting = table.size, table.accepting
    backward = table.pair_graph(np.ones(size, bool)).T
    harms = np.flatnonzero(accepting[:, None] & ~accepting)
    if not len(harms):
        return None
    distance = dijkstra(backward, indices=harms, unweighted=True, min_only=True).reshape(size, size)
    harmful = np.isfinite(distance[table.delta, np.arange(size)[:, None]])
    if not harmful.any():
        return None
    state, letter = map(int, np.argwhere(harmful)[0])
    before, pair = table.path(0, state), (table.rows[state][letter], state)
    after = table.search(pair, lambda p, q: accepting[p] and not accepting[q])
    whole, part = spelled(table, before, (letter,), after), spelled(table, before, after)
    return Witness((whole,), (part,), "the second is a subsequence of the first")


def not_piecewise_testable(table: Table) -> Witness | None:
    """No cycle may pass through two states, and from each state any two letters must be
    confluent (Klíma and Polák, 2013): (a b)^n ends in the same place after an a, a b or neither.
    """
    same = "the two have the same subsequences of length k"
    shared = np.bincount(table.component)[table.component] > 1
    if shared.any():
        p = int(shared.argmax())
        there = table.search((p,), lambda q: q != p and table.component[q] == table.component[p])
        loop: Words = [table.path(0, p), Pumped(there + table.path(table.run(p, there), p))]
        return told_apart(table, loop, [*loop, there], same)
    DIAMONDS.check(table.size * len(table.letters) ** 2, table.machine.place())
    columns = table.delta.T
    for a, column in enumerate(columns):
        tick("testing for piecewise testability")
        ends = _limit(columns[:, column])  # (b, state): where (a b)^n leads
        if (differs := np.take_along_axis(ends, columns, 1) != ends).any():
            b, state = map(int, np.argwhere(differs)[0])
            delays = (table.settling(s, (a, b))[0] for s in (state, table.rows[state][b]))
            before, pumped = table.path(0, state), Pumped((a, b) * max(1, *delays))
            return told_apart(table, [before, pumped], [before, (b,), pumped], same)
    return None


def not_star_free(table: Table) -> Witness | None:
    """No word may take states round a cycle (Schützenberger, 1965; McNaughton and Papert, 1971)."""
    if not (found := rotation(table)):
        return None
    state, word = found
    laps: Words = [table.path(0, state), Pumped(word * table.settling(state, word)[1])]
    reason = "no star-free language tells x^n from x^(n + 1) for ever"
    return told_apart(table, laps, [*laps, word], reason)


def rotation(table: Table) -> tuple[int, Word] | None:
    """A state, and a word whose powers take it round a cycle.

    Such a cycle stays in one strongly connected component, so each has its own, smaller monoid.
    """
    for component in np.flatnonzero(np.bincount(table.component) > 1):
        if found := _rotation(table, np.flatnonzero(table.component == component).tolist()):
            return found
    return None


def _rotation(table: Table, states: list[int]) -> tuple[int, Word] | None:
    """A word that moves one of `states`, and in the end brings it back."""
    outside = len(states)
    number = np.full(table.size, outside, np.int32)
    number[states] = np.arange(outside)
    letters = np.pad(number[table.delta[states]].T, [(0, 0), (0, 1)], constant_values=outside)
    elements = [(np.arange(outside + 1, dtype=np.int32).tobytes(), 0, 0)]  # with parent and letter
    seen = {elements[0][0]}
    for index, (element, _, _) in enumerate(elements):
        tick(f"building the syntactic monoid: {len(seen):,} elements")
        MONOID.check(len(seen), table.machine.place())
        MONOID_CELLS.check(len(seen) * outside, table.machine.place())
        image = np.frombuffer(element, np.int32)
        ends = _limit(image[None])[0]
        if (moved := image[ends] != ends).any():
            word = []
            while index:
                _, index, letter = elements[index]
                word.append(letter)
            return states[ends[moved.argmax()]], tuple(reversed(word))
        after = letters[:, image]
        # A word that leaves one state inside cannot begin a word that rotates two.
        spread = ((after != after.min(1)[:, None]) & (after < outside)).any(1)
        for letter in map(int, np.flatnonzero(spread)):
            if (key := after[letter].tobytes()) not in seen:
                seen.add(key)
                elements.append((key, index, letter))
    return None


def _limit(maps: Ints) -> Ints:
    """Each row, a map on states, to a power at which every state has reached its cycle."""
    rows = np.arange(len(maps))[:, None]
    for _ in range(maps.shape[1].bit_length()):
        maps = maps[rows, maps]
    return maps


def not_permutation_invariant(table: Table) -> Witness | None:
    DIAMONDS.check(table.size * len(table.letters) ** 2, table.machine.place())
    for a, column in enumerate(table.delta.T):
        tick("testing whether order matters")
        if (differs := table.delta[column] != column[table.delta]).any():
            state, b = map(int, np.argwhere(differs)[0])
            before = table.path(0, state)
            return told_apart(table, [before, (a, b)], [before, (b, a)], REORDERED)
    return None
