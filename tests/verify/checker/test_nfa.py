"""The proof rule for NFAs, and above all what it must reject."""

import copy
import json
import random

import pytest

import hardwire
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.rules.nfa import FlagChecker
from hardwire.verify.proofs import machine_digest, network_digest
from hardwire.verify.prover import strategy

from support.common import edited, example
from support.naive import Pattern
from support.wrong import Trials, try_mutants

MACHINE = hardwire.parse(Pattern("[ab]*a[ab]{4}").text)
NETWORK = hardwire.compile(MACHINE)


@pytest.fixture
def check(tmp_path):
    """Checks the true proof after `edit`, with its digests forged to match."""
    path = tmp_path / "p.json"
    assert verify(MACHINE, NETWORK, proof=path).verdict == "proved"
    original = json.loads(path.read_text())
    assert original["invariant"]["rule"] == "flags"

    def run(edit=lambda _: None, machine=MACHINE, network=NETWORK, **options):
        certificate = copy.deepcopy(original)
        edit(certificate["invariant"])
        certificate |= {"machine": machine_digest(machine), "network": network_digest(network)}
        path.write_text(json.dumps(certificate))
        return check_proof(path, machine, network, **options)

    return run


def test_the_checker_and_z3_agree(check):
    verdict = check(z3=True)
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert "z3 agrees" in verdict.detail


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda p: p["start"][0].pop(), "do not follow the machine from the start"),
        (lambda p: p["start"].pop(), "a symbol is missing"),
        (lambda p: p["start"][0].append(99), "a flag is missing"),
        (lambda p: p["flags"][0][4][0].pop(), "do not follow the machine from state"),
        (lambda p: p["flags"].append(p["flags"][0]), "share a coordinate"),
        (lambda p: p["flags"].append([99, *p["flags"][0][1:]]), "names no coordinate"),
        (lambda p: p["off"][0].pop(), "wrong size"),
        (lambda p: p["off"][0].__setitem__(0, 2), "a box is empty"),
        (lambda p: p["off"].__setitem__(1, [1] * len(p["off"][1])), "output may be wrong"),
        (lambda p: p["doomed"].extend(MACHINE.states), "a doomed state accepts"),
        (lambda p: p["doomed"].extend(MACHINE.starts), "a way out"),
    ],
)
def test_edited_proofs(edit, cause, check):
    with pytest.raises(hardwire.HardwireError, match=cause):
        check(edit)


@pytest.mark.parametrize("pattern", ["[ab]*b[ab]{4}", "[ab]*a[ab]{5}", "([ab]*a[ab]{4})?"])
def test_another_machine_is_not_proved(pattern, check):
    machine = hardwire.parse(Pattern(pattern).text)
    assert verify(machine, NETWORK).verdict == "refuted"
    with pytest.raises(hardwire.HardwireError, match="rejected"):
        check(machine=machine)


def test_a_machine_with_memory_is_not_proved_by_flags(check):
    with pytest.raises(hardwire.HardwireError, match="flags are for an NFA"):
        check(machine=example("anbn"))


@pytest.mark.parametrize("change", [-64, 64])
def test_a_flag_that_sticks_is_rejected_by_both(change, check, monkeypatch):
    def stick(tensors):
        tensors["rnn.bias_ih_l0"][4] += change

    network = edited(NETWORK, stick)
    assert verify(MACHINE, network).verdict == "refuted"
    with pytest.raises(hardwire.HardwireError, match="may leave the invariant"):
        check(network=network)
    monkeypatch.setattr(FlagChecker, "check", lambda _: None)
    with pytest.raises(hardwire.HardwireError, match="z3 denies"):
        check(network=network, z3=True)


@pytest.mark.parametrize(("target", "dtype"), [("srnn", "bfloat16"), ("lstm", "float32")])
def test_no_mutant_is_proved_past_an_error(target, dtype, monkeypatch):
    for attempts in ("attempts", "refinements"):  # so that only flags can prove it
        monkeypatch.setattr(strategy, attempts, lambda _: ())
    rng, trials = random.Random(target), Trials(MACHINE, 9, [])
    original = hardwire.compile(MACHINE, target, dtype=dtype)
    assert min(try_mutants(MACHINE, original, trials, rng, 80)) >= 8
