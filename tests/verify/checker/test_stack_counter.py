"""One counter on a Stack-RNN, and what the rule that proves it must reject."""

import json
import random

import pytest

import hardwire
from hardwire.verify import check_proof, verify
from hardwire.verify.proofs import machine_digest

from support.common import DTYPES, assert_agrees, compiled, example
from support.naive import random_general_counter
from support.wrong import Trials, try_mutants


@pytest.mark.parametrize("seed", range(16))
def test_random_machines_agree_and_are_proved_at_every_length(seed, stock):
    naive = random_general_counter(seed, ["n"])
    machine = hardwire.parse(naive.text)
    network = hardwire.compile(machine, "stack-rnn", dtype=DTYPES[seed % 4])
    assert_agrees(naive, stock(network), seed)
    verdict = verify(machine, network, method="prove")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)


@pytest.fixture
def check(tmp_path):
    path, network = tmp_path / "p.json", compiled("anbn", "stack-rnn")
    assert verify(example("anbn"), network, proof=path).verdict == "proved"
    original = path.read_text()

    def run(edit=lambda _: None, name="anbn", **options):
        certificate = json.loads(original) | {"machine": machine_digest(example(name))}
        edit(certificate["invariant"])
        path.write_text(json.dumps(certificate))
        return check_proof(path, example(name), network, **options)

    return run


def test_z3_agrees(check):
    assert "z3 agrees" in check(z3=True).detail


def counting(*numbers):
    def edit(invariant):
        for number, kind in enumerate(invariant["kinds"]):
            kind[4] = number in numbers

    return edit


def never_popping(invariant):
    for node in invariant["nodes"]:
        for edge in node[6]:
            edge[0] = [[1, 0]] if edge[0] == [[1, -1]] else edge[0]


def never_reaching_zero(invariant):
    for node in invariant["nodes"]:
        for edge in node[6]:
            if edge[0] == [[1, -1]]:
                edge[2] = [t for t in edge[2] if invariant["views"][invariant["nodes"][t][0]][1][0]]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (counting(), "is not listed"),
        (counting(0, 2), "the empty stack counts"),
        (counting(1), "does not follow the stack"),
        (counting(1, 2), "does not follow the stack"),
        (never_popping, "does not follow the stack"),
        (never_reaching_zero, "is not listed"),
    ],
)
def test_edited_proofs(edit, cause, check):
    with pytest.raises(hardwire.HardwireError, match=cause):
        check(edit)


def test_a_dead_view_gets_no_allowance(check):
    """Its register need not be the tally, so naming a live target must not excuse the others."""

    def omit(invariant):
        nodes, views = invariant["nodes"], invariant["views"]
        for node in nodes:
            configs, _, top, *_ = views[node[0]]
            if not configs and invariant["kinds"][top][4]:
                for edge in node[6]:
                    edge[0], edge[2] = [[1, -1]], [0, *edge[2]]
                    edge[2] = [t for t in edge[2] if views[nodes[t][0]][2] != top]

    with pytest.raises(hardwire.HardwireError, match="successor of the dead state"):
        check(omit)


def test_another_count_is_not_proved(check):
    assert verify(example("anb2n"), compiled("anbn", "stack-rnn")).verdict == "refuted"
    with pytest.raises(hardwire.HardwireError, match="is not listed"):
        check(name="anb2n")


def test_no_mutant_is_proved_past_an_error():
    machine, rng = example("anbn"), random.Random(0)
    trials = Trials(machine, 8, [["a"] * n + ["b"] * (40 - n) for n in range(5, 21)])
    assert min(try_mutants(machine, compiled("anbn", "stack-rnn"), trials, rng, 40)) >= 4
