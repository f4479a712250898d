import random
import re
from itertools import permutations, product

import pytest

import hardwire
from hardwire.automata.analysis.regular import shortest_difference
from hardwire.automata.classes import algebraic, bounding, exploring, table
from hardwire.automata.classes.hierarchy import CLASSES, Classes
from hardwire.automata.classes.symbolic import answer
from hardwire.automata.classes.witness import Nesting, Part, family
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.base.limits import Limit

from support import definitions, naive, textbook
from support.common import corpus, example, strings_up_to
from support.definitions import dfa, grams, subsequences, tiny_dfas

SIZES = [False, pytest.param(True, marks=pytest.mark.slow)]
SUBREGULAR = list(CLASSES)[: list(CLASSES).index("permutation_invariant")]


def decided(machine):
    (classes := Classes(machine)).decide()
    return classes


def holding(classes):
    return {name: found.holds for name, found in classes.answers.items()}


def assert_consistent(classes, accepts):
    """The inclusions hold, and each no has a witness that `accepts` bears out."""
    holds = holding(classes)
    for name, (_, above) in CLASSES.items():
        assert not holds[name] or all(holds[other] for other in above)
        assert (holds[name] is False) == bool(classes.answers[name].witness)
    for witness in {found.witness for found in classes.answers.values()} - {None}:
        if isinstance(witness, Nesting):
            for opened, closed in product(product((0, 1), repeat=3), repeat=2):
                assert accepts(witness.at(opened, closed)) == (opened == closed)
            continue
        for values in [(1, 2, 1), (2, 1, 9), (3, 3, 4), (4, 6, 4), (11, 7, 2)]:
            assert all(accepts(strings.at(*values)) for strings in witness.accepted)
            assert not any(accepts(strings.at(*values)) for strings in witness.rejected)


def assert_explains(name, witness, k=3):
    """The strings of a regular language's witness stand in the relation that it claims."""
    strings = [each.at(k) for each in witness.accepted + witness.rejected]
    first, last = strings[0], strings[-1]
    if name == "star_free":
        shorter, longer = sorted(strings, key=len)
        pumped = next(part.symbols for part in witness.accepted[0].parts if part.power)
        root = pumped[: len(longer) - len(shorter)]
        assert pumped == root * (len(pumped) // len(root))
        assert "".join(shorter).replace(
            "".join(pumped * k), "".join(pumped * k + root), 1
        ) == "".join(longer)
        return
    assert {
        "finite": lambda: len(first) < len(witness.accepted[0].at(k + 1)),
        "definite": lambda: first[-k:] == last[-k:] and len(last) >= k,
        "strictly_local": lambda: grams(last, k) <= grams(first, k) | grams(strings[1], k),
        "locally_testable": lambda: grams(first, k) == grams(last, k),
        "strictly_piecewise": lambda: is_subsequence(last, first),
        "piecewise_testable": lambda: subsequences(first, k) == subsequences(last, k),
        "permutation_invariant": lambda: sorted(first) == sorted(last),
    }[name]()


def assert_forbids(accepts, alphabet, found):
    texts = [
        "^" * f.at_start + "".join(f"[{''.join(p)}]" for p in f.positions) + "$" * f.at_end
        for f in found.forbidden
    ]
    for string in strings_up_to(alphabet, 5):
        assert accepts(string) != any(re.search(text, "".join(string)) for text in texts)
    assert max((factor.width for factor in found.forbidden), default=1) == found.k


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(symbol in rest for symbol in part)


def assert_own_witnesses_explain(classes):
    for name in CLASSES:
        if witness := classes.own_witness(name):
            assert_explains(name, witness)


@pytest.mark.parametrize("full", SIZES)
def test_tiny_dfas_agree_with_the_definitions(full):
    seen = set()
    for delta, accepting in tiny_dfas(full):

        def accepts(string, delta=delta, accepting=accepting):
            state = 0
            for symbol in string:
                state = delta[state]["abc".index(symbol)]
            return state in accepting

        classes = decided(dfa(delta, accepting))
        expected = definitions.regular_classes(delta, accepting)
        assert holding(classes) == dict.fromkeys(CLASSES, True) | expected
        assert classes.answers["strictly_local"].k == definitions.strictly_local(delta, accepting)
        assert_consistent(classes, accepts)
        assert_own_witnesses_explain(classes)
        if expected["strictly_local"]:
            assert_forbids(accepts, classes.machine.alphabet, classes.answers["strictly_local"])
        seen |= expected.items()
    assert len(seen) == 2 * len(expected)


# MLRegTest names each language by a least class that it is in.
NAMED = {
    "SL": ["strictly_local", "locally_testable", "star_free"],
    "LT": ["locally_testable", "star_free"],
    "SP": ["strictly_piecewise", "piecewise_testable", "star_free"],
    "PT": ["piecewise_testable", "star_free"],
    **{name: ["star_free"] for name in ("TSL", "LTT", "TLTT", "SF")},
    **{name: [] for name in ("Zp", "Reg")},
}


@pytest.mark.parametrize("full", SIZES)
def test_mlregtest_agrees_with_its_names(full):
    paths = [p for p in corpus("att").glob("**/*.att") if full or p.stat().st_size < 400]
    assert paths
    for path in paths:
        fields = path.name.split(".")
        named, k = fields[2:4] if fields[0].isdigit() else (fields[0], fields[2])
        classes = decided(machine := hardwire.load(path))
        assert None not in holding(classes).values()
        inside = [name for name in SUBREGULAR if classes.answers[name].holds]
        assert inside == NAMED[named] if fields[0].isdigit() else set(inside) >= set(NAMED[named])
        assert named != "SL" or classes.answers["strictly_local"].k == int(k)
        assert_consistent(classes, machine.accepts)
        assert_own_witnesses_explain(classes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [  # permutation-invariant, regular, SKCM, counter, deterministic context-free
        ("anbn", (False, False, True, True, True)),
        ("anb2n", (False, False, None, True, True)),
        ("anbncn", (False, False, True, True, False)),
        ("flare/majority", (True, False, True, True, True)),
        ("dyck2", (False, False, False, False, True)),
        ("json", (False, False, False, False, True)),
        ("marked-palindrome", (False, False, False, False, True)),
        ("flare/dyck-2-3", (False, True, True, True, True)),
    ],
)
def test_examples(name, expected):
    classes = decided(example(name))
    assert tuple(holding(classes).values())[-5:] == expected
    assert_consistent(classes, example(name).accepts)


COUNTER = "counter c\nalphabet a b\ncounters n\nstart p\n"
PDA = "pda p\nalphabet a b\nstart p\n"


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (COUNTER + "accept p\np -> p on a do n += 1\np -> p on b do n -= 1", "[ab]*"),
        (COUNTER + "accept p if n > 0\np -> p on a do n += 3\np -> p on b do n = 0", "[ab]*a"),
        (
            COUNTER + "accept p if n == 0\naccept p if n != 0\n"
            "p -> p on a do n += 1\np -> p on b do n -= 1",
            "[ab]*",
        ),
        (
            COUNTER + "accept r if n == 0\np -> p on a do n += 1\np -> r on b do n -= 20",
            "a{20}b",
        ),
        (PDA + "accept q\np -> p on a do push x\np -> q on b if top == x do pop", "a+b"),
        (PDA + "accept p\np -> p on a do push x\np -> p on b do pop\np -> p on b", "[ab]*"),
    ],
)
def test_memory_that_is_not_needed_does_not_hide_a_regular_language(text, pattern):
    plain = decided(hardwire.parse(f'regex r\nalphabet a b\npattern "{pattern}"'))
    classes = decided(hardwire.parse(text))
    assert holding(classes) == holding(plain)
    assert shortest_difference(plain.machine, classes.dfa) is None


def test_a_form_puts_no_language_out_of_a_class(monkeypatch):
    monkeypatch.setattr(exploring, "STEPS", Limit(3000, "steps"))
    monkeypatch.setattr(bounding, "WORK", Limit(3000, "steps"))
    anbn = "accept p q if empty\np -> p on a do push x\np -> q on b do pop\nq -> q on b do pop\n"
    assert holding(decided(hardwire.parse(PDA + anbn)))["counter"] is True
    choosing = holding(decided(hardwire.parse(PDA + anbn + "p -> p on a do push y")))
    assert choosing["deterministic_context_free"] is choosing["counter"] is None
    twice = (
        str(example("anbn"))
        .replace("counters n", "counters n m")
        .replace("n == 0", "n == 0 and m == 0")
    )
    assert holding(decided(hardwire.parse(twice)))["deterministic_context_free"] is not False


def random_machines(seeds):
    for seed in seeds:
        for make in (naive.random_counter, naive.random_general_counter, naive.random_pda):
            yield make(seed)


@pytest.mark.parametrize("full", SIZES)
def test_random_counters_and_stacks(full):
    regular = set()
    for spec in random_machines(range(40) if full else range(1, 4)):
        classes = decided(hardwire.parse(spec.text))
        assert_consistent(classes, spec.accepts)
        regular.add(classes.answers["regular"].holds)
        if classes.dfa:
            strings = strings_up_to(spec.alphabet, 4) + spec.long_strings(random.Random(0), 60, 8)
            assert all(classes.dfa.accepts(string) == spec.accepts(string) for string in strings)
        if classes.answers["permutation_invariant"].holds:
            for string in product(spec.alphabet, repeat=4):
                assert len(set(map(spec.accepts, permutations(string)))) == 1
    assert regular >= {True, False}


@pytest.mark.slow
def test_pdas_with_choices_and_empty_moves(tmp_path):
    for seed, make in product(range(12), (textbook.deterministic_pda, textbook.wild_pda)):
        (tmp_path / "book.jff").write_text(make(seed).xml)
        machine = hardwire.load(tmp_path / "book.jff", accept_by=make(seed).accept_by)
        classes = decided(machine)
        assert_consistent(classes, machine.accepts)
        for string in strings_up_to(machine.alphabet, 6) if classes.dfa else ():
            assert classes.dfa.accepts(string) == machine.accepts(string)


@pytest.mark.parametrize("full", SIZES)
def test_what_is_said_of_a_family_holds_of_its_strings(full):
    rng, said = random.Random(0), set()
    for spec in random_machines(range(150 if full else 4)):
        interpreter = Interpreter(hardwire.parse(spec.text))
        for _ in range(40 if full else 10):
            powers = [(), rng.choice([("k",), ("k", "m")]), (), rng.choice([("k",), ("m",)]), ()]
            words = (rng.choices(spec.alphabet, k=rng.randint(0, 2) or len(p)) for p in powers)
            strings = family(*map(Part, map(tuple, words), powers))
            said.add(found := answer(interpreter, strings))
            for k, m in product((1, 4, 5, 13, 30), repeat=2) if found is not None else ():
                assert spec.accepts(strings.at(k, m)) == found
    assert said == {True, False, None}


def test_a_count_that_turns_late_is_not_taken_for_a_pattern():
    late = COUNTER + "accept q if n > 0\np -> q on b do n += 1000\nq -> q on a do n -= 1"
    strings = family(Part(("b",)), Part(("a",), ("k",)))
    assert answer(Interpreter(hardwire.parse(late)), strings) is None


def test_a_large_dfa_that_counts_modulo_needs_no_pairs_of_states(monkeypatch):
    monkeypatch.setattr(table, "PAIRS", Limit(0, "pairs"))
    classes = decided(dfa([[(state + 1) % 1200] for state in range(1200)], [0]))
    assert not any(classes.answers[name].holds is not False for name in SUBREGULAR)


def test_a_spent_budget_is_unknown(monkeypatch):
    monkeypatch.setattr(algebraic, "MONOID", Limit(1, "elements"))
    monkeypatch.setattr(table, "PAIRS", Limit(4, "pairs"))
    answers = decided(example("flare/dyck-2-3")).answers
    assert answers["star_free"].holds is answers["locally_testable"].holds is None
    assert "too many elements" in answers["star_free"].reason
    assert (answers["finite"].holds, answers["regular"].holds) == (False, True)
