"""The head `next`, and the legal symbols that its proofs rest on."""

import json
import random
from functools import reduce

import numpy as np
import pytest

import hardwire
from hardwire.automata.analysis.legality import CounterLegality, StackLegality
from hardwire.automata.semantics.interpreter import HIDDEN, Config
from hardwire.verify import check_proof, verify
from hardwire.verify.specification import Question

from support.common import EXAMPLES, corpus, example, strings_up_to
from support.naive import RANDOM
from support.wrong import mutant

FLARE = [name for name in EXAMPLES if name.startswith("flare/") and "stack-man" not in name]
# After a^n, a b is legal only if n is even.
HALVES = """counter halves
alphabet a b
counters n
start up
accept up down if n == 0
up -> up on a do n += 1
up -> down on b do n -= 2
down -> down on b do n -= 2
"""
# A c is legal only if an x lies at the very bottom of the stack.
BURIED = """pda buried
alphabet a b c d
start s
accept s q
accept f if top == x
s -> q on a do push x
s -> q on b do push y
q -> q on a do push z
q -> f on c
f -> f on d if top == z do pop
"""


def naive_legal(naive, config, depth):
    """What some accepted string of at most `depth` more symbols begins with; "" is the end."""
    legal = {""} if config and naive.final(config) else set()
    for first in naive.alphabet:
        level = [after] if (after := naive.step(config, first)) else []
        for _ in range(depth):
            if any(map(naive.final, level)):
                legal.add(first)
                break
            steps = (naive.step(before, s) for before in level for s in naive.alphabet)
            level = list({repr(after): after for after in steps if after}.values())
    return legal


@pytest.mark.parametrize("lines", [12, pytest.param(None, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FLARE)
def test_flares_next_symbols(name, lines, stock):
    folder, machine = corpus(name), example(name)
    pairs = zip(
        *((folder / f).read_text().splitlines() for f in ("main.tok", "labels.txt")), strict=True
    )
    strings = [string.split() for string, label in pairs if label == "1"][:lines]
    rows = (folder / "next-symbols.jsonl").read_text().splitlines()[:lines]
    assert strings
    targets = ["srnn", "relu", "gru", "lstm"] * machine.is_finite + ["lstm", "relu"] * bool(
        machine.counters
    )
    for target in [None] if lines else [*targets, "stack-rnn"]:
        network = hardwire.compile(machine, target, head="next")
        for string, row, marks in zip(
            strings, rows, stock(network).logits(strings) > 0, strict=True
        ):
            legal = [
                [*(s in step["s"].split() for s in machine.alphabet), step["e"]]
                for step in json.loads(row)
            ]
            assert marks[: len(string) + 1].tolist() == legal


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *(("tomita3", target) for target in ("srnn", "relu", "gru", "lstm")),
        *((name, target) for name in ("anbn", "dyck1") for target in ("lstm", "relu", "stack-rnn")),
        *((name, None) for name in ("anb2n", "anbncn", "dyck2", "flare/stack-manipulation")),
        *(pytest.param(name, None, marks=pytest.mark.slow) for name in EXAMPLES),
    ],
)
def test_examples_are_proved(name, target):
    machine = example(name)
    network = hardwire.compile(machine, target, head="next")
    assert verify(machine, network, method="prove").verdict == "proved"
    assert verify(machine, network, method="enumerate", max_length=5).verdict == "checked"


def test_an_nfa_whose_subsets_are_too_many(stock):
    machine = hardwire.parse('regex r\nalphabet 0 1 x\npattern "[01]*1[01]{19}x"')
    network = hardwire.compile(machine, head="next")
    assert verify(machine, network).max_length is None
    marks = (stock(network).logits(["01" + "0" * 19 + "x"])[0] > 0).int().tolist()
    assert marks[-3:] == [[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.slow) for n in range(10, 40))]
)
@pytest.mark.parametrize("kind", ["counter", "pda"])
def test_bounds_on_the_legal_symbols_against_a_naive_search(kind, seed):
    naive = RANDOM[kind](seed)
    machine = hardwire.parse(naive.text)
    question = Question(machine, outputs=(*naive.alphabet, ""), head="next")
    legality = (CounterLegality if machine.counters else StackLegality)(machine)
    for prefix in strings_up_to(naive.alphabet, 3 if seed < 10 else 4):
        truth = naive_legal(naive, reduce(naive.step, prefix, naive.start()), 14)
        for config in reduce(question.step, prefix, question.start)[0] if truth else ():
            word, signs = config.stack.word(), tuple((n > 0) - (n < 0) for n in config.counters)
            stack = HIDDEN.extended(word[-3:]) if len(word) > 3 else config.stack
            for seen in (config.counters, signs):
                sure, possible = legality.legal(
                    frozenset([Config(config.state, seen, stack)]), signs
                )
                assert sure <= truth <= possible


@pytest.mark.parametrize(
    ("text", "cause"), [(HALVES, "up with n > 0.*settle a b"), (BURIED, "z on top.*settle c")]
)
def test_legality_that_no_test_shows_is_refused(text, cause):
    with pytest.raises(hardwire.HardwireError, match=cause):
        hardwire.compile(hardwire.parse(text), head="next")


@pytest.mark.parametrize(
    "text",
    [
        "counter c\ncounters n\nq -> q on a do n += 1\nq -> p on b do n -= 4\naccept p if n > 0",
        "pda c\nq -> q on a do push x\nq -> r on b do pop\nr -> s on b do pop\n"
        "s -> t on b do pop\nt -> u on b do pop\nu -> p on b do pop\naccept p",
    ],
)
def test_a_symbol_that_is_legal_only_deep_in_memory(text):
    """A b is legal from a^5 on. A network that never allows it is right where a view begins."""
    rest = "\nalphabet a b\nstart q\naccept q"
    network = hardwire.compile(hardwire.parse(text.rpartition("\n")[0] + rest), head="next")
    assert verify(hardwire.parse(text + rest), network, method="prove").max_length < 5
    assert verify(hardwire.parse(text + rest), network).counterexample == ("a",) * 5


def test_a_network_that_marks_every_move_is_not_proved():
    """Each b has a move, though one too many can never be made up for."""
    loose = hardwire.parse(str(example("anbn")).replace("accept", "accept down if n < 0\naccept"))
    verdict = verify(example("anbn"), hardwire.compile(loose, head="next"), min_length=1)
    assert verdict.counterexamples == ((("a", "b"), {"a": False, "b": False, "": True}),)


@pytest.mark.parametrize("name", ["anbn", "dyck2"])
def test_no_mutant_is_proved_past_an_error(name):
    machine, rng, outcomes = example(name), random.Random(1), []
    original = hardwire.compile(machine, head="next")
    for _ in range(8):
        network = reduce(mutant, [rng] * (8 if machine.counters else 3), original)
        proof = verify(machine, network, method="prove")
        error = verify(machine, network, method="enumerate", max_length=6).counterexample
        assert error is None or (proof.max_length is not None and proof.max_length < len(error))
        outcomes.append((bool(proof), error is not None))
    assert np.sum(outcomes, 0).min() >= 2


@pytest.mark.parametrize("name", ["anbn", "marked-palindrome"])
def test_the_commands(name, cli):
    assert (
        "proved in float32" in cli("compile", f"example:{name}", "--head", "next", "-o", "n.pt")[1]
    )
    assert cli("verify", f"example:{name}", "n.pt", "--proof", "p")[0] == 0
    assert check_proof("p", example(name), hardwire.load("n.pt"), z3=name == "anbn")


@pytest.mark.parametrize("seeds", [4, pytest.param(80, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("kind", "target"), [("counter", "lstm"), ("counter", "relu"), ("pda", "stack-rnn")]
)
def test_random_machines_that_compile_are_proved(kind, target, seeds):
    outcomes = []
    for seed in range(seeds):
        machine = hardwire.parse(RANDOM[kind](seed).text)
        try:
            network = hardwire.compile(machine, target, head="next")
        except hardwire.HardwireError as error:
            outcomes.append("refused" if "not known to settle" in error.cause else error.cause)
            continue
        if not any(map(machine.accepts, strings_up_to(machine.alphabet, 4))):
            continue  # it may accept nothing, and then nothing can be asked
        assert verify(machine, network, method="enumerate", max_length=4).verdict != "refuted"
        outcomes.append(verify(machine, network, method="prove").verdict)
    assert {"proved"} <= set(outcomes) <= {"proved", "refused"}
