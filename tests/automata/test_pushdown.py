"""PDAs as textbooks write them: run exactly, and compiled where empty moves are bounded."""

import random

import pytest

import hardwire
from hardwire.automata.semantics.engines import engine
from hardwire.automata.semantics.graph_structured_stack import SharedStacks

from support.common import strings_up_to
from support.naive import random_pda
from support.stock import Stock
from support.textbook import Textbook, deterministic_pda, wild_pda

HEAD = "pda p\nalphabet a b\nstart p\n"


@pytest.fixture
def loaded(tmp_path):
    def load(book):
        (tmp_path / "book.jff").write_text(book.xml)
        return hardwire.load(tmp_path / "book.jff", alphabet="a b", accept_by=book.accept_by)

    return load


def answers(machine, strings):
    return list(map(engine(machine).accepts, strings))


def compiled_answers(machine, strings, folder):
    hardwire.compile(machine).save(folder / "net.safetensors")
    return Stock(folder / "net.safetensors").accepts(strings)


def test_any_pda_runs_as_a_naive_search_does(loaded):
    strings, mixed = strings_up_to("ab", 4), 0
    for seed in range(50):
        book = wild_pda(seed)
        found = answers(loaded(book), strings)
        for string, accepted in zip(strings, found, strict=True):
            # The search needs a bound on the stack, which may be too low to find an accepting run.
            depths = (8, 12, 16) if accepted else (8,)
            assert any(book.accepts(string, depth) for depth in depths) == accepted, seed
        mixed += len(set(found)) == 2
    assert mixed >= 20


@pytest.mark.parametrize("seed", range(10))
def test_shared_stacks_obey_every_guard(seed):
    naive = random_pda(seed)
    run = SharedStacks(hardwire.parse(naive.text))
    for string in strings_up_to(naive.alphabet, 5):
        assert run.accepts(string) == naive.accepts(string)


def test_exponentially_many_stacks_and_left_recursion(loaded):
    # S -> SS | aSb | (empty), expanded on the stack.
    rules = [(0, "", "Z", "S", 1), (1, "a", "a", "", 1), (1, "b", "b", "", 1)]
    rules += [(1, "", "S", body, 1) for body in ("SS", "aSb", "")]
    grammar = loaded(Textbook(rules, set(), by_stack=True))
    assert grammar.accepts("(a a b)^20 b^20")
    assert not grammar.accepts("(a a b)^20 b^21")
    guesses = hardwire.parse(
        HEAD + "accept q if empty\np -> p on a do push x\np -> p on a do push y\n"
        "p -> q on eps\nq -> q on b if top == y do pop"
    )
    assert [guesses.accepts(f"a^200 b^{n}") for n in (199, 200, 201)] == [False, True, False]


def test_a_long_string_and_a_dead_state(loaded):
    rules = [(0, "a", "", "x", 0), (0, "b", "x", "", 1), (1, "b", "x", "", 1), (1, "", "Z", "", 2)]
    machine = loaded(Textbook(rules, {2}, by_stack=False))
    assert machine.accepts("a^50000 b^50000")
    run = engine(machine)
    assert run.step(run.start, "a")
    assert not run.step(run.start, "b")


def test_deterministic_pdas_compile(loaded, tmp_path):
    rng, blocks, mixed = random.Random(0), set(), 0
    strings = strings_up_to("ab", 6)
    strings += [rng.choices("ab", (rng.random(), rng.random()), k=40) for _ in range(30)]
    for seed in range(20):
        book = deterministic_pda(seed)
        machine, expected = loaded(book), [book.accepts(string) for string in strings]
        network = hardwire.compile(machine)
        network.save(tmp_path / "net.safetensors")
        assert Stock(tmp_path / "net.safetensors").accepts(strings) == expected, seed
        blocks.add(network.metadata.hints.block)
        mixed += len(set(expected[-30:])) == 2
    assert mixed >= 10
    assert max(blocks) > 1


def test_any_pda_compiles_rightly_or_names_its_moves(loaded, tmp_path):
    strings, causes = strings_up_to("ab", 6), set()
    for seed in range(60):
        book = wild_pda(seed)
        del book.rules[7:]
        machine = loaded(book)
        try:
            found = compiled_answers(machine, strings, tmp_path)
        except hardwire.HardwireError as error:
            causes.add(error.cause.partition(":")[0])
            places = error.places
        else:
            assert found == [book.accepts(string, deepest=9) for string in strings], seed
            continue
        assert all(place.line and place.text for place in places)
    assert causes >= {"two moves can both apply", "this loop of empty moves can go on pushing"}


@pytest.mark.parametrize(
    "moves",
    [
        # An empty loop that changes nothing, and one that a guard ends.
        "p -> q on eps\nq -> p on eps\nq -> f on a\nf -> p on b",
        "p -> q on a do push x, push y, push y\nq -> q on eps if top == y do pop\n"
        "q -> f on b if top == x\nf -> p on eps",
        # A choice and a growing loop that cannot lead to acceptance.
        "p -> f on a do push x\np -> trap on a\ntrap -> trap on eps do push x\nf -> p on b do pop",
        # The next symbol settles the choice.
        "p -> q on eps do push x\np -> f on eps do push y\nq -> p on a\nf -> p on b do pop",
    ],
)
def test_harmless_choices_and_loops_compile(moves, tmp_path):
    machine, strings = hardwire.parse(f"{HEAD}accept f\n{moves}"), strings_up_to("ab", 7)
    assert compiled_answers(machine, strings, tmp_path) == answers(machine, strings)


@pytest.mark.parametrize(
    ("moves", "cause", "lines"),
    [
        # The runs part at the empty moves, and not at the one move that then reads.
        ("p -> q on eps do push x\np -> q on eps do push y\nq -> f on a", "two moves", [5, 6]),
        ("p -> f on a\np -> q on eps do push x\nq -> f on a", "two moves", [5, 6]),
        (
            "p -> p on eps if top == y do pop, push x\np -> q on a do push y\n"
            "q -> f on eps do push y\nf -> q on eps",
            "go on pushing",
            [7, 8],
        ),
        (
            "p -> p on a do push x\np -> p on a do push x\np -> f on b\nf -> f on eps do pop",
            "go on popping",
            [8],
        ),
        ("p -> f on b\np -> p on a do " + ", ".join(["push x"] * 9), "more than 8", [6]),
    ],
)
def test_refusals_name_the_moves_at_fault(moves, cause, lines):
    with pytest.raises(hardwire.HardwireError, match=cause) as caught:
        hardwire.compile(hardwire.parse(f"{HEAD}accept f\n{moves}"))
    assert sorted(place.line for place in caught.value.places) == lines
