"""The algorithms on finite machines against automata-lib, and patterns against `re`."""

import operator
import random
import re

import pytest
from automata.fa.dfa import DFA
from automata.fa.nfa import NFA

import hardwire
from hardwire.automata.analysis.determinization import determinize, reverse
from hardwire.automata.analysis.regular import minimize, product, shortest_difference
from hardwire.automata.semantics.engines import engine
from hardwire.base import limits
from hardwire.base.limits import Limit, LimitError

from support.common import example, strings_up_to
from support.textbook import nfa_text, random_nfa


def pair(seed):
    nfa = random_nfa(seed, most_states=7)
    return hardwire.parse(nfa_text(nfa)), DFA.from_nfa(NFA(**nfa))


def assert_same(machine, oracle):
    run = engine(machine)
    for string in strings_up_to("ab", 6):
        assert run.accepts(string) == oracle.accepts_input("".join(string))


@pytest.mark.parametrize("seed", range(40))
def test_determinize_minimize_and_reverse(seed):
    machine, oracle = pair(seed)
    assert determinize(machine).kind == "dfa"
    assert_same(determinize(machine), oracle)
    assert_same(reverse(machine), NFA.from_dfa(oracle).reverse())
    smallest = minimize(machine)
    assert smallest.to_automata_lib() == oracle
    assert len(smallest.states) == (1 if oracle.isempty() else len(oracle.to_partial().states))
    assert set(smallest.states) <= set(determinize(machine).states)
    assert minimize(smallest) == smallest


@pytest.mark.parametrize("seed", range(30))
def test_products_and_differences(seed):
    (first, left), (second, right) = pair(seed), pair(seed + 100)
    assert_same(product(first, second, operator.and_), left & right)
    assert_same(product(first, second, operator.or_), left | right)
    assert_same(product(first, second, operator.eq), ~(left ^ right))
    assert shortest_difference(first, minimize(first), min_length=10**9) is None
    difference = left ^ right
    for least in (0, 3):
        witness = shortest_difference(first, second, least)
        lengths = [n for n in range(least, 30) if difference.count_words_of_length(n)]
        assert (None if witness is None else len(witness)) == min(lengths, default=None)
        assert witness is None or difference.accepts_input("".join(witness))


def regex(pattern, alphabet="a b"):
    return hardwire.parse(f'regex r\nalphabet {alphabet}\npattern "{pattern}"')


def test_differences_are_over_both_alphabets_and_may_be_long():
    assert shortest_difference(regex(".*", "a"), regex(".*", "a c")) == ("c",)
    assert shortest_difference(regex("a*"), regex("a{0,500}")) == ("a",) * 501
    dyck = example("flare/dyck-2-3")
    assert len(minimize(dyck).states) == 1 + 2 + 4 + 8
    assert reverse(dyck).accepts(")1 (1")


@pytest.mark.parametrize(
    ("limit", "work"),
    [
        ("STATES", determinize),
        ("SUBSET_MEMBERS", minimize),
        ("STATES", lambda machine: product(machine, machine, operator.and_)),
        ("PAIRS", lambda machine: shortest_difference(machine, machine)),
    ],
)
def test_budgets(limit, work, monkeypatch):
    machine = regex(".*a.{40}")
    monkeypatch.setattr(limits, limit, Limit(500, "things"))
    with pytest.raises(LimitError, match=r"too many things: 5\d\d, where the limit is 500"):
        work(machine)


def random_pattern(rng, depth):
    atoms = [*"aaabb.B", r"\n", "[ab]", "[^a]", r"\w", r"\s", r"[\W\d]", ""]
    if depth == 0:
        return rng.choice(atoms)
    if rng.random() < 0.1:
        return rng.choice(["^", "$", r"\A", r"\Z", r"\b", r"\B", "(?<=a)", r"(?<!\w)"])
    forms = ["{}{}"] * 6 + ["(?:{}|{})"] * 3 + ["({})*", "({})*{}", "({})+?", "({})?", "({}){{2}}"]
    forms += ["({}){{1,3}}", "({}){{2,}}", "(?={}){}", "(?!{}){}", "(?i:{})", "(?s:{})", "(?m:{})"]
    return rng.choice(forms).format(*(random_pattern(rng, depth - 1) for _ in range(2)))


def test_patterns_agree_with_re():
    rng, strings, mixed = random.Random(0), strings_up_to("abB\n", 4), 0
    patterns = [r"(?x) a + \n", "^a*$", r"a$\n", r"(?m)a$\n^b", "(?=(?!.*bb).*a).*", "a{0}", "(?!)"]
    for pattern in patterns + [random_pattern(rng, 3) for _ in range(250)]:
        run = engine(determinize(regex(pattern, r'a b B "\n"')))
        expected = [bool(re.fullmatch(pattern, "".join(string))) for string in strings]
        assert list(map(run.accepts, strings)) == expected, pattern
        mixed += any(expected)
    assert mixed > 150


def test_a_pattern_is_taken_raw():
    machine = regex(r"\"\d\\#", r'"\"" 7 "\\" "#"')
    assert machine.kind == "nfa"
    assert machine.accepts(['"', "7", "\\", "#"])
    assert hardwire.parse(str(machine)) == machine
    with pytest.warns(hardwire.HardwireWarning, match="c, which is not in the alphabet"):
        regex("ac")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(a*)b\1", "a backreference is not regular"),
        ("(a)?(?(1)a|b)", "a conditional group"),
        ("a*+", "a possessive quantifier"),
        ("(?>a)", "an atomic group"),
        ("ab(?<=ab)", "a lookbehind"),
        ("ab(", ":3:12: bad pattern: missing"),
        ("(){999999999}", "too many states"),
        ("a{99999999999}", "bad pattern"),
        ("(" * 2000 + ")" * 2000, "nested too deeply"),
        ('a"\nstart "p', "only an alphabet and a pattern"),
        ('a"\npattern "b', "expected one pattern"),
    ],
    ids=lambda text: text[:20],
)
def test_refused_patterns(pattern, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        regex(pattern)
