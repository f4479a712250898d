"""Compiled files, run by stock torch alone, against naive interpreters."""

import json
import random
import re

import pytest

import hardwire
from hardwire.base import limits

from support.common import DTYPES, EXAMPLES, assert_agrees, compiled, example, strings_up_to
from support.naive import RANDOM, Naive


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize("kind", RANDOM)
def test_random_machines(kind, seed, stock):
    naive = RANDOM[kind](seed)
    network = hardwire.compile(hardwire.parse(naive.text), dtype=DTYPES[seed % 4])
    assert_agrees(naive, stock(network), seed)


@pytest.mark.parametrize("kind", RANDOM)
def test_the_random_machines_are_not_trivial(kind):
    """Most must accept some long strings and reject others, or agreement would say little."""
    mixed = 0
    for seed in range(32):
        naive = RANDOM[kind](seed)
        strings = naive.long_strings(random.Random(seed), 120, 6)
        mixed += {naive.accepts(s) for s in strings if len(s) > 40} == {True, False}
    assert mixed >= 16


def test_anbn_counts_to_a_hundred_thousand(stock):
    n = 100_000
    strings = ["a" * n + "b" * m for m in (n, n - 1, n + 1)]
    assert stock(compiled("anbn")).accepts(strings) == [True, False, False]


def balanced(string, pairs):
    text = "".join(string)
    while (shorter := re.sub("|".join(map(re.escape, pairs)), "", text)) != text:
        text = shorter
    return not text


def is_json(string):
    try:
        json.loads(" ".join({"s": '"s"', "v": "1"}.get(token, token) for token in string))
    except ValueError:
        return False
    return True


def matches(pattern):
    return lambda string: bool(re.fullmatch(pattern, "".join(string)))


DEFINITIONS = {
    "parity": lambda s: s.count("1") % 2 == 1,
    "tomita1": matches("1*"),
    "tomita2": matches("(10)*"),
    "tomita3": lambda s: not matches(".*(?<!1)1(11)*(?!1).*(?<!0)0(00)*(?!0).*")(s),
    "tomita4": lambda s: "000" not in "".join(s),
    "tomita5": lambda s: s.count("0") % 2 == s.count("1") % 2 == 0,
    "tomita6": lambda s: (s.count("0") - s.count("1")) % 3 == 0,
    "tomita7": matches("0*1*0*1*"),
    "anbn": lambda s: "".join(s) == "".join(c * (len(s) // 2) for c in "ab"),
    "anb2n": lambda s: "".join(s) == "a" * (len(s) // 3) + "bb" * (len(s) // 3),
    "anbncn": lambda s: "".join(s) == "".join(c * (len(s) // 3) for c in "abc"),
    "dyck1": lambda s: balanced(s, ["()"]),
    "dyck2": lambda s: balanced(s, ["()", "[]"]),
    "dyck3": lambda s: balanced(s, ["()", "[]", "{}"]),
    "dyck6": lambda s: balanced(s, ["()", "[]", "{}", "<>", "aA", "bB"]),
    "marked-palindrome": lambda s: s.count("#") == 1 and s == s[::-1],
    "decimal": matches(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?"),
    "json": is_json,
    "reber": matches("(TS*X|PT*VP)(XT*VP)*(S|XT*VV)|PT*VV"),
}


@pytest.mark.parametrize("name", [name for name in EXAMPLES if "/" not in name])
def test_examples_are_the_languages_that_they_name(name, stock):
    machine = example(name)
    length = {2: 11, 3: 8, 4: 6, 5: 5, 6: 5, 8: 5}.get(len(machine.alphabet), 4)
    strings = strings_up_to(machine.alphabet, length)
    expected = [DEFINITIONS[name](string) for string in strings]
    assert [machine.accepts(string) for string in strings] == expected
    assert stock(hardwire.compile(machine, head="accept")).accepts(strings) == expected


@pytest.mark.parametrize(
    ("conditions", "layers"),
    [
        (["n != 0"], 1),
        (["n > 0", "n == 0"], 1),
        (["n > 0 and m < 0"], 1),
        (["n != 0", "m != 0"], 1),
        (["n > 0", "m > 0"], 1),
        (["n != 0 and m != 0"], 2),
        (["n == 0", "m == 0"], 2),
    ],
)
def test_the_readout_has_two_layers_only_where_needed(conditions, layers, stock):
    steps = zip("abcd", "nnmm", ["+=", "-="] * 2, strict=True)
    moves = [("q", symbol, [], "q", [(counter, sign, "1")]) for symbol, counter, sign in steps]
    accepting = [("q", [tuple(g.split()) for g in c.split(" and ")]) for c in conditions]
    naive = Naive("counter", list("abcd"), ["q"], ["n", "m"], moves, accepting)
    network = hardwire.compile(hardwire.parse(naive.text))
    assert ("readout.0.weight" in network.tensors) == (layers == 2)
    assert_agrees(naive, stock(network))


def test_many_signs_in_one_condition(stock):
    counters = [f"n{i}" for i in range(8)]
    moves = [("q", c, [], "q", [(c, "+=", "1")]) for c in counters]
    naive = Naive(
        "counter", counters, ["q"], counters, moves, [("q", [(c, ">", "0") for c in counters])]
    )
    net = stock(hardwire.compile(hardwire.parse(naive.text)))
    # Seven counters far above zero must not make up for one that is at zero.
    strings = [counters, counters * 2, counters[1:] * 2, counters[1:] * 30]
    assert net.accepts(strings) == [True, True, False, False]


@pytest.mark.parametrize("name", EXAMPLES)
def test_units_have_distinct_names(name):
    network = compiled(name)
    assert len(set(network.units)) == network.tensors["rnn.weight_hh_l0"].shape[1]


def test_a_regular_srnn_starts_from_zero():
    assert "h0" not in compiled("tomita3").tensors


COUNTER = "counter c\nalphabet a b\ncounters n\nstart p\naccept p if n == 0\n"


@pytest.mark.parametrize(
    ("text", "to", "message"),
    [
        (COUNTER + "p -> p on a do n += 1", "srnn", r"srnn cannot take(.|\n)*lstm or relu or"),
        (COUNTER + "p -> p on a do n += 1", "lstmm", "did you mean lstm"),
        (COUNTER + "p -> p on a do n += 1", "gru", "impossible at finite precision"),
        ("pda p\nalphabet a\nstart p\naccept p\np -> p on a", "relu", "not implemented"),
        (
            "pda p\nalphabet a\nstart p\naccept p\np -> p on a do push x\np -> p on a if top == x",
            None,
            r":5: two moves can both apply\n.*push x\n.*:6:\n.*top == x",
        ),
        ("pda p\nalphabet a\nstart p\naccept p\np -> p on a do push x", "lstm", "--to stack-rnn"),
    ],
)
def test_refusals(text, to, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        hardwire.compile(hardwire.parse(text), to)


def ring(states, accepting):
    moves = "".join(f"q{i} -> q{(i + 1) % states} on a\n" for i in range(states))
    accept = " ".join(f"q{i}" for i in range(accepting))
    return hardwire.parse(f"dfa ring\nalphabet a\nstart q0\naccept {accept}\n{moves}")


def test_a_sum_too_long_for_the_dtype_is_refused():
    with pytest.raises(hardwire.HardwireError, match="bfloat16 is exact to"):
        hardwire.compile(ring(400, 300), dtype="bfloat16")


def test_too_many_units_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNITS", limits.Limit(300, "units"))
    with pytest.raises(hardwire.HardwireError, match="too many units"):
        hardwire.compile(ring(301, 1))
