"""Word problems, and the groups of any finite machine, against SymPy."""

import json
import random
from itertools import permutations, product

import numpy as np
import pytest
from sympy.combinatorics import Permutation, PermutationGroup

import hardwire
from hardwire.automata.classes import subgroups
from hardwire.automata.classes.permutations import is_solvable
from hardwire.automata.classes.subgroups import groups_of
from hardwire.automata.classes.table import Table
from hardwire.base.limits import Limit

from support.common import example


def elements(name):
    """As the manual numbers them."""
    n = int(name[1:])
    if name[0] in "ZD":
        signs = [1, -1][: 1 + (name[0] == "D")]
        return [Permutation([(k + s * i) % n for i in range(n)]) for s in signs for k in range(n)]
    every = map(Permutation, permutations(range(n)))
    return [g for g in every if name[0] == "S" or g.is_even]


@pytest.mark.parametrize("name", ["Z1", "Z60", "D4", "D5", "S3", "S5", "A5", "A4xZ5", "Z2xS3xD3"])
def test_the_output_is_the_product(name):
    machine, rng = example(f"group/{name}"), random.Random(0)
    listed = list(product(*map(elements, name.split("x"))))
    assert machine.alphabet == machine.outputs == tuple(map(str, range(len(listed))))
    for length in range(12):
        word, total = rng.choices(range(len(listed)), k=length), listed[0]
        for n in word:
            total = tuple(g * h for g, h in zip(total, listed[n], strict=True))
        assert listed[int(machine.output(map(str, word)))] == total


def test_a_group_is_printed_with_its_conventions(cli):
    text = cli("examples", "group/S3xZ2")[1]
    assert "read first is applied first" in text
    assert hardwire.parse(text) == example("group/S3xZ2")
    assert "example:group/NAME" in cli("examples")[1]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("S7", "too many elements in a group: 5,040, where the limit is 1,000"),
        ("S5xZ9", "1,080"),
        ("S999999999", "too many elements"),
        pytest.param("Z" + "9" * 5000, "too many elements", id="digits"),
        pytest.param("x".join(["Z999"] * 2000), "too many elements", id="factors"),
        *((name, "no such group") for name in ("", "Z0", "s5", "S5x", "Q8")),
    ],
)
def test_a_bad_group_is_named(name, cause):
    with pytest.raises(hardwire.HardwireError, match=f"example:group/{name[:9]}.*: .*{cause}"):
        hardwire.load(f"example:group/{name}")


def test_the_flip_flop_gives_the_last_bit_written():
    for word in product(["hold", "reset", "set"], repeat=4):
        written = ["0", *(str(int(s == "set")) for s in word if s != "hold")]
        assert example("flip-flop").output(word) == written[-1]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "trivial") for name in ("flip-flop", "tomita4", "group/Z1")),
        *((name, "solvable") for name in ("parity", "group/S4", "group/Z60", "group/A4xZ5")),
        *((name, "not solvable") for name in ("group/A5", "group/S5")),
        ("anbn", None),
    ],
)
def test_classify_names_the_groups(name, kind, cli):
    status, out, _ = cli("classify", f"example:{name}", "--no-architectures", "--json")
    assert (status, (json.loads(out)["groups"] or {}).get("kind")) == (0, kind)


def test_a_machine_with_outputs_gets_its_architectures():
    found = hardwire.classify(example("group/S3"))
    assert (found.classes, found.architectures["linear"].status) == ({}, "compiles")
    assert str(found).startswith("groups                      solvable")


def moore(maps):
    """Each state has an output of its own, so that the machine is minimal."""
    states = " ".join(map(str, range(len(maps[0]))))
    lines = [f"moore m\nalphabet {' '.join(f'x{n}' for n in range(len(maps)))}\noutputs {states}"]
    lines += ["start 0", *(f"output {q} {q}" for q in states.split())]
    lines += [f"{q} -> {t} on x{n}" for n, row in enumerate(maps) for q, t in enumerate(row)]
    return hardwire.parse("\n".join(lines))


def naive_kind(maps):
    """Lists the monoid, and gives SymPy the group at each image."""
    monoid = [tuple(range(len(maps[0])))]
    seen = set(monoid)
    for f in monoid:
        fresh = {tuple(g[q] for q in f) for g in maps} - seen
        seen |= fresh
        monoid += fresh
    kind = "trivial"
    for image in {tuple(sorted(set(f))) for f in monoid}:
        moved = {tuple(f[q] for q in image) for f in monoid}
        group = PermutationGroup(Permutation(len(image) - 1))
        for row in (row for row in moved if tuple(sorted(row)) == image):
            if (g := Permutation([image.index(q) for q in row])) not in group:
                group, kind = PermutationGroup(*group.generators, g), "solvable"
        if len(image) > 4 and not group.is_solvable:
            return "not solvable"
    return kind


def test_the_groups_of_random_machines_are_those_of_the_listed_monoid():
    rng, kinds = random.Random(1), set()
    for _ in range(40):
        size = rng.choice([3, 4, 5, 5])
        maps = [rng.sample(range(size), size) for _ in range(2)]
        for row, _ in product(maps, range(rng.choice([0, 1, 1, 4]))):
            row[rng.randrange(size)] = rng.choice([0, size - 1])
        maps += [[q] * size for q in range(size)]  # resets, so that every state is reached
        kinds.add(kind := naive_kind(maps))
        assert groups_of(Table(moore(maps))).kind == kind, maps
    assert len(kinds) == 3


def test_a_group_that_no_letter_shows_is_found():
    """Only words of even length permute, and only after a letter has merged two states."""
    there = [[*(5 + q for q in g), *range(5), 0] for g in ([1, 2, 3, 4, 0], [1, 0, 2, 3, 4])]
    assert groups_of(Table(moore([*there, [10] * 11]))).kind == "not solvable"
    assert groups_of(Table(moore([there[0], [10] * 11]))).kind == "solvable"


def test_solvability_agrees_with_sympy():
    rng, answers = random.Random(2), set()
    for _ in range(40):
        blocks, size = rng.choice([(1, 5), (1, 6), (2, 3), (3, 2), (2, 4)])
        rows = [
            [
                b * size + i
                for b in rng.sample(range(blocks), blocks)
                for i in rng.sample(range(size), size)
            ]
            for _ in range(2)
        ]
        answers.add(wanted := PermutationGroup(list(map(Permutation, rows))).is_solvable)
        assert is_solvable(np.array(rows, np.int32), blocks * size, lambda _: None) == wanted
    assert answers == {True, False}


def test_past_the_budget_the_groups_are_unknown(monkeypatch):
    monkeypatch.setattr(subgroups, "WORK", Limit(1000, "steps"))
    assert groups_of(Table(example("group/S4"))).kind == "unknown"
