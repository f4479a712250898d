"""Grammars, against the strings that their rules derive by brute force."""

import random
import re
import warnings
from itertools import product

import pytest

import hardwire
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.verify import verify

from support.common import compiled, example, slow, strings_up_to

DYCK = 'alphabet "(" ")"\nstart S\nS -> "(" S ")" S | eps'
SUMS = 'alphabet x "+" "*" "(" ")"\nstart E\nF -> x | "(" E ")"\n'
LEFT = SUMS + 'E -> E "+" T | T\nT -> T "*" F | F'
RIGHT = SUMS + 'E -> T Es\nEs -> "+" T Es | eps\nT -> F Ts\nTs -> "*" F Ts | eps'
LISTS = """alphabet "0".."2" "[" "]" "{" "}" "," ":" k
start value
value -> "0".."2" digits | "[" items "]"
       | "{" pairs "}"
digits -> "0".."2" digits | eps
items -> value more | eps
more -> "," value more | eps
pairs -> k ":" value others | eps
others -> "," k ":" value others | eps
"""
LONG = "alphabet a b c\nstart S\nS -> a S b b b b b b b b b b b b | c"


def cfg(body):
    return hardwire.parse(f"cfg g\n{body}")


def derived(rules, length):
    """The strings of S up to that length, as a least fixed point."""
    strings = {"a": {"a"}, "b": {"b"}} | {left: set() for left, _ in rules}
    while True:
        size = sum(map(len, strings.values()))
        for left, right in rules:
            found = {""}
            for name in right:
                found = {x + y for x, y in product(found, strings[name]) if len(x + y) <= length}
            strings[left] |= found
        if size == sum(map(len, strings.values())):
            return strings["S"]


def random_rules(rng, predictive):
    """With `predictive`, alternatives begin differently, so that many grammars are LL(1)."""
    rules = []
    for left in "SAB":
        for head in rng.sample(["a", "b", ""], rng.randint(1, 3)):
            rest = rng.choices("abSAB", k=rng.choice([0, 0, 1, 2, 3]))
            rules.append((left, head * predictive + "".join(rest)))
    return rules


def loaded(rules):
    lines = (f"{left} -> {' '.join(right) or 'eps'}" for left, right in rules)
    with warnings.catch_warnings(action="ignore"):
        return cfg("alphabet a b\nstart S\n" + "\n".join(lines))


@pytest.mark.parametrize("count", [90, slow(800)])
def test_a_random_grammar_has_the_strings_that_it_derives(count):
    rng, deterministic = random.Random(count), 0
    for n in range(count):
        machine = loaded(rules := random_rules(rng, n % 3 > 0))
        wanted, strings = derived(rules, 5), list(map("".join, strings_up_to("ab", 5)))
        assert set(filter(machine.accepts, strings)) == wanted, rules
        # With no left recursion left, the configurations can be listed too.
        assert set(filter(Interpreter(machine).accepts, strings[:7])) == wanted & {*strings[:7]}
        deterministic += not machine.refusal
        assert machine.refusal or all(move.symbol for move in machine.moves)
    assert count / 5 < deterministic < count * 4 / 5


@pytest.mark.parametrize("count", [4, slow(40)])
def test_a_random_ll1_grammar_compiles_and_is_proved(count, stock):
    rng, strings = random.Random(count), strings_up_to("ab", 6)
    while count:
        machine = loaded(rules := random_rules(rng, True))
        if machine.stack_symbols and not machine.refusal:
            network, wanted = hardwire.compile(machine), derived(rules, 6)
            assert stock(network).accepts(strings) == ["".join(s) in wanted for s in strings]
            assert verify(machine, network, method="prove").verdict == "proved", rules
            count -= 1


@pytest.mark.parametrize("body", [DYCK, RIGHT, LISTS, LONG], ids=["dyck", "sums", "lists", "long"])
def test_an_ll1_grammar_is_proved_for_all_lengths(body):
    machine = cfg(body)
    network = hardwire.compile(machine)
    verdict = verify(machine, network, method="prove")
    assert (machine.kind, network.architecture) == ("pda", "stack-rnn")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert hardwire.parse(str(machine)) == machine


@pytest.mark.parametrize("head", ["accept", "next"])
def test_a_left_recursive_grammar_judges_networks(head):
    network = hardwire.compile(cfg(RIGHT), head=head)
    assert verify(cfg(LEFT), network, max_length=5)
    assert verify(cfg(LEFT + ' | "+" x'), network, max_length=5).verdict == "refuted"
    assert hardwire.trace(cfg(LEFT), network, "x+(x*x)").first_error is None


def test_an_ambiguous_grammar_runs_long_strings_and_is_sampled():
    machine = cfg('alphabet "(" ")"\nstart S\nS -> S S | "(" S ")" | eps')
    assert machine.accepts('("(" "(" ")" ")")^15')
    assert not machine.accepts('("(" "(" ")" ")")^15 ")"')
    assert verify(machine, compiled("dyck1"), max_length=8)
    data = hardwire.sample(machine, 10, 10)
    assert [int(y[-1]) for _, y in data] == list(map(example("dyck1").accepts, data.strings))


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        (LEFT, ['before "("', "<text>:5", 'E -> E "+" T\n', "E -> T\n"]),
        ("alphabet a b\nstart S\nS -> A a\nA -> a\nA -> eps", ["before a", ":5", ":6", "A -> eps"]),
        ("alphabet a\nstart S\nS -> A | eps\nA -> eps", ["at the end", "S -> A", "S -> eps"]),
    ],
)
def test_the_rules_in_conflict_are_named(body, parts):
    with pytest.raises(hardwire.HardwireError, match=re.escape("not LL(1)")) as caught:
        hardwire.compile(cfg(body))
    assert [part for part in parts if part not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("S -> a Tail\nTale -> b", "(?s):4: undefined nonterminal Tail.*did you mean Tale"),
        ("T -> a", ":3:7: unknown nonterminal S"),
        ("S -> a\na -> b", ":5: a is in the alphabet"),
        ("S -> a |", ":4:9: expected `eps` or a name"),
        ("S -> a eps", ":4:8: expected"),
        ("| a", ":4:1: this continues a rule"),
        ('S -> "a".."c"', ":4:6: this range has c"),
        ("S -> a\naccept S", ":5: a cfg has only"),
        ("S -> a\ndepth 2", ":5:1: only a pda"),
        pytest.param("S -> " + "a " * 20_000, "too many rules", id="size"),
    ],
)
def test_a_bad_grammar_is_told_where(rules, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        cfg(f"alphabet a b\nstart S\n{rules}")


def test_a_nonterminal_that_plays_no_part_gets_a_warning():
    with pytest.warns(hardwire.HardwireWarning, match=":5: no string is derived by way of T"):
        assert cfg("alphabet a\nstart S\nS -> a | a T\nT -> a T").accepts("a")


def jflap(folder, *rules, **reading):
    sides = "".join(
        f"\n<production><left>{a}</left><right>{b}</right></production>" for a, b in rules
    )
    (folder / "g.jff").write_text(f"<structure><type>grammar</type>{sides}</structure>", "utf-8")
    return hardwire.load(folder / "g.jff", **reading)


def test_jflaps_grammars(tmp_path):
    rules = [("S", "aSb"), ("S", "T"), ("T", "Ta"), ("T", "")]
    machine, strings = jflap(tmp_path, *rules), map("".join, strings_up_to("ab", 6))
    assert set(filter(machine.accepts, strings)) == derived(rules, 6)
    assert jflap(tmp_path, ("A", "a"), ("S", "AA"), start="S").accepts("aa")
    with pytest.warns(hardwire.HardwireWarning, match="--labels list"):
        assert jflap(tmp_path, ("S", "a|b")).accepts("a|b")
    with pytest.warns(hardwire.HardwireWarning, match="--epsilon λ"):
        assert not jflap(tmp_path, ("S", "λ")).accepts("")
    assert jflap(tmp_path, ("S", "aS | λ"), labels="list", epsilon="λ").accepts("aa")
    with pytest.raises(hardwire.HardwireError, match=r"jff:3: the left side aS is not one capital"):
        jflap(tmp_path, ("S", "aS"), ("aS", "b"))
    with pytest.raises(hardwire.HardwireError, match=r"jff:2: undefined nonterminal B"):
        jflap(tmp_path, ("S", "aB"))


def test_ranges_stand_for_their_characters():
    machine = hardwire.parse(
        'dfa word\nalphabet "a".."z" _ "0" .. "9" ".."\nstart p\naccept q\n'
        'p -> q on "a".."z" _\nq -> q on "a".."f" "0".."9"'
    )
    assert machine.alphabet == (*"abcdefghijklmnopqrstuvwxyz_0123456789", "..")
    assert [machine.accepts(list(s)) for s in ("zf9", "9", "zg")] == [True, False, False]
    assert hardwire.load("example:parity", alphabet='"0".."2" x').alphabet == tuple("012x")


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ('"z".."a"', ":2:10: the range from z to a is empty"),
        ('"ab".."z"', "one character"),
        ('"\\q".."z"', "a bad escape"),
        ('"a".."\\uffff"', "too many symbols"),
        ('"a".."c" b', "b is listed twice"),
        ("a..z", "(?s)unexpected character.*both ends of a range"),
    ],
)
def test_a_bad_range_is_told_where(symbols, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        hardwire.parse(f"dfa d\nalphabet {symbols}\nstart q")


def test_a_regex_is_over_ascii_unless_it_says():
    machine = hardwire.parse('regex r\npattern "\\w+ [^a]"')
    assert machine.alphabet == tuple(map(chr, range(128)))
    for text in ("hi ^", "hi a", "x \n", " b", 'a "'):
        assert machine.accepts(text) == bool(re.fullmatch(r"\w+ [^a]", text))
    assert hardwire.parse(str(machine)) == machine
