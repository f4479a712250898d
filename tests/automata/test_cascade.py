"""A cascade answers as its machine does, and permutes only if the language is not star-free."""

import random

import pytest

import hardwire
from hardwire.automata.classes import holonomy
from hardwire.automata.classes.algebraic import not_star_free
from hardwire.automata.classes.cascade import START, decompose
from hardwire.automata.classes.quotients import small_actions
from hardwire.automata.classes.table import Table
from hardwire.base.limits import Limit, LimitError

from support.cascades import bounded_dyck, cups_text, dfa_text, random_dfa, random_table


def answers(cascade, string):
    values = [0] * len(cascade.levels)
    for letter in [START, *map(cascade.symbols.get, string)]:
        for n, level in enumerate(cascade.levels):
            action, writes = level.letters[letter]
            letter = writes[values[n]]
            values[n] = action if isinstance(action, int) else action[values[n]]
        yield cascade.answers[letter]


@pytest.mark.parametrize("ordered", [False, True])
def test_a_random_cascade_answers_as_its_table_does(ordered):
    rng = random.Random(0)
    for seed in range(60):
        letters = "abc"[: 1 + seed % 3]
        moves, accepting = random_table(seed, 1 + seed % 5, letters, seed % 2 / 6, ordered)
        accepting = accepting & {0, *moves.values(), *(q for q, _ in moves)} or {0}
        table = Table(hardwire.parse(dfa_text(moves, accepting, letters)))
        cascade = decompose(table)
        for _ in range(10):
            string, states = rng.choices(letters, k=12), [0]
            for symbol in string:
                states.append(moves.get((states[-1], symbol)))
            assert [a == "" for a in answers(cascade, string)] == [q in accepting for q in states]
        actions = [a for level in cascade.levels for a, _ in level.letters if isinstance(a, tuple)]
        assert all(sorted(action) == list(range(len(action))) for action in actions)
        assert all(list(a) == sorted(a) for a in actions) == (not_star_free(table) is None)


@pytest.mark.parametrize(
    ("name", "levels"), [("parity", 1), ("tomita1", 1), ("flip-flop", 1), ("group/S3", 1)]
)
def test_common_machines_are_shallow(name, levels):
    assert len(decompose(Table(hardwire.load(f"example:{name}").moore)).levels) == levels


def test_outputs_come_out_of_the_last_level():
    cascade = decompose(Table(hardwire.parse(cups_text(3))))
    assert list(answers(cascade, ["p120", "p021", "p012"])) == ["0", "1", "2", "2"]


def test_a_cascade_has_a_budget(monkeypatch):
    monkeypatch.setattr(holonomy, "CASCADE_MOVES", Limit(99, holonomy.CASCADE_MOVES.what))
    with pytest.raises(LimitError, match="moves in a level of a cascade"):
        decompose(Table(random_dfa(3, 30)))
    monkeypatch.setattr(holonomy, "CASCADE_LEVELS", Limit(4, holonomy.CASCADE_LEVELS.what))
    with pytest.raises(LimitError, match="levels in a cascade"):
        decompose(Table(hardwire.parse(bounded_dyck(5))))


@pytest.mark.parametrize(("name", "sizes"), [("Z60", [3, 4, 5]), ("S5", [5] * 4), ("Z7", [7])])
def test_a_group_has_small_actions(name, sizes):
    table = Table(hardwire.load(f"example:group/{name}"))
    partitions = small_actions(table.size, table.delta.T.tolist())
    assert max(max(partition) + 1 for partition in partitions) == max(sizes)
    assert len(partitions) <= len(sizes)
    assert len(set(zip(*partitions, strict=True))) == table.size
