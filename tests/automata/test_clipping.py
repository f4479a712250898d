"""Clipped counters, against the values that they stand for."""

from itertools import product

import pytest

import hardwire
from hardwire.automata.analysis.clipping import Clipping
from hardwire.automata.analysis.coreachability import viability
from hardwire.automata.moves import Add, Move, Reset
from hardwire.automata.semantics.interpreter import Config


@pytest.mark.parametrize(("clip", "unit"), [(1, 1), (2, 1), (4, 1), (6, 2)])
def test_arrivals_are_just_where_the_values_go(clip, unit):
    clipping = Clipping(["n"], [clip], [unit])
    values = range(-20 * unit, 20 * unit, unit)
    for before, steps, resets in product(range(-clip, clip + 1, unit), range(-9, 10), (0, 1)):
        amount = steps * unit
        move = Move("p", "p", "a", (), (Reset("n"),) * resets + (Add("n", amount),))
        afters = [n * (1 - resets) + amount for n in values if max(-clip, min(clip, n)) == before]
        (found,) = clipping.arrivals([before], move, [before * (1 - resets) + amount])
        assert set(found) == {max(-clip, min(clip, n)) for n in afters}


def test_a_move_with_too_many_arrivals_is_refused_before_they_are_listed():
    names = [f"n{k}" for k in range(40)]
    machine = hardwire.parse(
        f"counter c\nalphabet a\ncounters {' '.join(names)}\nstart p\naccept p if n0 == 0\n"
        f"p -> p on a do {', '.join(f'{name} -= 1' for name in names)}"
    )
    with pytest.raises(hardwire.HardwireError, match="too many configurations"):
        viability(machine)(Config("p", (2,) * 40))
