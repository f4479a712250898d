"""Trained networks and planted faults are refuted, and the right ones among them proved."""

import csv
import json
import random

import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.verify import check_proof, verify
from hardwire.verify.smt.witnesses import bounded_witnesses
from hardwire.verify.specification import Question

from support.common import compiled, corpus, edited, example, slow
from support.training import trained

ANYTHING = hardwire.parse("dfa anything\nalphabet 0 1\nstart q\naccept q\nq -> q on any")


def assert_refuted(machine, network, **options):
    verdict = verify(machine, network, **options)
    assert verdict.verdict == "refuted"
    string = verdict.counterexample
    logit = network.to_torch()(torch.tensor([[*map(machine.alphabet.index, string)]]))
    assert bool(logit > 0) != machine.accepts(string)
    assert verdict.max_length < len(string)
    return verdict


def stock(kind, hidden, readout, h0=None, **weights):
    rnn = kind(2, hidden) if kind is nn.LSTM else kind(2, hidden, nonlinearity="relu")
    linear = nn.Linear(hidden, 1)
    given = {name: torch.tensor(weight) for name, weight in weights.items()}
    rnn.load_state_dict({name: weight * 0 for name, weight in rnn.state_dict().items()} | given)
    linear.load_state_dict(
        {"weight": torch.tensor([readout[:-1]]), "bias": torch.tensor(readout[-1:])}
    )
    return hardwire.from_torch(rnn, linear, h0=h0 and torch.tensor(h0).float())


def creeping(step):
    """Accepts until its one cell, which gains `step` a symbol, passes 0.5."""
    return stock(nn.LSTM, 1, [-1, np.tanh(0.5)], bias_ih_l0=[30, 30, step, 30])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("name", ["anbn", "dyck1"])
def test_perfectly_trained_counters_are_refuted(name, kind):
    verdict = assert_refuted(example(name), trained(example(name), kind), min_length=1)
    assert len(verdict.counterexample) > 8


def test_a_trained_network_is_proved_and_its_proof_checks(tmp_path):
    machine = example("parity")
    network = trained(machine, nn.RNN, hidden=4)
    verdict = verify(machine, network, min_length=1, proof=tmp_path / "p")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert check_proof(tmp_path / "p", machine, network).min_length == 1


@pytest.mark.parametrize(("gain", "near"), [(10, 200), slow(14, 1500)])
def test_a_leaking_forget_gate(gain, near):
    network = compiled("anbn")

    def leak(tensors):
        for link in network.metadata.hints.links:
            tensors["rnn.bias_ih_l0"][len(network.units) + link.cell] = gain

    verdict = assert_refuted(example("anbn"), edited(network, leak))
    assert near / 2 < len(verdict.counterexample) < near * 2
    assert not verdict.shortest


@pytest.mark.slow
def test_a_state_that_creeps_for_thousands_of_steps():
    assert 4990 < len(assert_refuted(ANYTHING, creeping(1e-4)).counterexample) < 5030


@pytest.mark.slow
def test_a_fault_too_far_to_run_stays_unknown():
    verdict = verify(ANYTHING, creeping(2e-8), dtype="float64", max_length=10**9)
    assert verdict.verdict == "unknown"
    assert verdict.suspect["family"] == "0^n"
    assert 2e7 < verdict.suspect["length"] < 3e7
    first = verdict.sample[0]  # it goes on sampling for as long as there is time
    assert (first["length"], first["strings"] >= 64, first["errors"]) == (16, True, 0)
    assert "proves nothing" in str(verdict)


@pytest.mark.slow
def test_an_error_that_only_float32_makes():
    high = 2.0**24 - 300  # two counts of the length, of which one starts near float32's limit
    weights = {"weight_hh_l0": np.eye(2), "bias_ih_l0": [1, 1]}
    network = stock(nn.RNN, 2, [1.0, -1, 4 - high], h0=[high, 0], **weights)
    string = assert_refuted(ANYTHING, network).counterexample
    assert 300 < len(string) < 310
    assert network.cast(hardwire.networks.dtypes.DTYPES["float64"]).accepts(string)


@pytest.mark.parametrize("method", ["auto", slow("search")])
def test_a_trigger_of_60_symbols(method):
    trigger = "".join(random.Random(0).choices("01", k=60))
    backdoor = hardwire.parse(f'regex backdoor\nalphabet 0 1\npattern "1*|.*{trigger}"')
    verdict = assert_refuted(example("tomita1"), hardwire.compile(backdoor, "lstm"), method=method)
    assert "".join(verdict.counterexample) == trigger


def test_z3_finds_the_one_wrong_string_of_a_relu_network():
    # One unit reads the string as a binary number, and three more make a spike at one value.
    value = 0b1011001110001101
    weights = {
        "weight_ih_l0": [[0, 1]] * 4,
        "weight_hh_l0": [[2, 0, 0, 0]] * 4,
        "bias_ih_l0": [0, 1 - value, -value, -1 - value],
    }
    network = stock(nn.RNN, 4, [0.0, -1, 2, -1, 0.5], **weights)
    string = next(bounded_witnesses(Question(ANYTHING), network, 1, 16))
    assert "".join(string) == f"{value:b}"


def test_runs_repeat_and_counterexamples_differ(cli):
    creeping(0.02).save("n.safetensors")
    ANYTHING.save("m.machine")
    outputs = [cli("verify", "m.machine", "n.safetensors", "--count=20", "--json")[1] for _ in "12"]
    assert outputs[0] == outputs[1]
    found = json.loads(outputs[0])["counterexamples"]
    assert len({tuple(row["string"]) for row in found}) == 20
    assert all(row["label"] and not creeping(0.02).accepts(row["string"]) for row in found)
    assert cli("verify", "m.machine", "n.safetensors", "--count=20", "-o", "data")[0] == 1
    assert cli("run", "n.safetensors", "--file", "data/main.tok")[1] == "reject\n" * 20
    assert cli("verify", "m.machine", "n.safetensors", "-o", "data")[0] == 2


def test_a_function_is_judged_without_weights():
    def model(strings):
        return [
            1 if len(s) < 80 and s == tuple(sorted("ab" * (len(s) // 2))) else -1 for s in strings
        ]

    verdict = verify(example("anbn"), model)
    assert (verdict.counterexample, verdict.dtype) == (("a",) * 40 + ("b",) * 40, None)
    assert verify(example("anbn"), model, max_length=8).verdict == "checked"
    assert verify(example("anbn"), model, method="prove").verdict == "unknown"
    with pytest.raises(hardwire.HardwireError, match="one logit for each"):
        verify(example("anbn"), lambda strings: "yes")


def test_a_witness_within_rounding_of_zero_is_flagged():
    assert verify(ANYTHING, stock(nn.RNN, 1, [1.0, -1], bias_ih_l0=[1]), min_length=1).fragile
    assert not verify(ANYTHING, stock(nn.RNN, 1, [1.0, -2], bias_ih_l0=[1]), min_length=1).fragile


@pytest.mark.parametrize("row", [0, 27, 45])
def test_published_networks(row):
    with open(corpus("networks/published/KNOWN.tsv")) as file:
        name, machine, known, _ = list(csv.reader(file, delimiter="\t"))[1 + row]
    describe = {"activation": "relu" if "relu" in name else "tanh"}
    network = hardwire.load(corpus("networks/published") / name, describe=describe)
    verdict = verify(hardwire.load(corpus("dot/aalpy") / machine), network, min_length=1)
    if known == "-":
        assert verdict.verdict == "proved"
    else:
        assert len(verdict.counterexample) <= len(known)


@pytest.mark.slow
def test_the_published_stack_rnn_overflows_its_stack():
    symbols = ["(", ")", "[", "]"]
    describe = {"head": "next", "outputs": symbols, "stack_depth": 104}
    network = hardwire.load(corpus("networks/dyck2_stack_rnn.pth"), describe=describe)
    assert verify(example("dyck2"), network, min_length=1, max_length=8).verdict == "checked"
    assert verify(example("dyck2"), network, min_length=1, count=2).verdict == "refuted"
