"""`checked` holds however stock torch is called, also where a network amplifies rounding."""

from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify
from hardwire.verify.enumerate import driver
from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.findings import Findings
from hardwire.verify.problem import Problem, question_for
from hardwire.verify.subjects.candidates import candidate_for
from hardwire.verify.subjects.network import NetworkSubject

from support.amplifiers import LENGTH, amplifier, balanced, ways
from support.common import compiled, example, slow
from support.planted import EVERYTHING, enumerated, small_plan

STRINGS = torch.tensor(list(product((0, 1), repeat=LENGTH)))


@pytest.mark.parametrize("seeds", [2, slow(12)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("where", ["all", "one", "prefix"])
def test_no_amplifier_is_checked_while_torch_is_wrong(where, dtype, seeds, monkeypatch):
    small_plan(monkeypatch)
    wrong = fragile = 0
    for seed, activation in product(range(10 * seeds), ["tanh", "relu"]):
        network, key = amplifier(seed, where, activation, dtype)
        if wrong < seeds and (ways(network, key.repeat(6, 1)) <= 0).any():
            device = ["cpu", "stock"][(wrong := wrong + 1) % 2]
            verdict = enumerated(EVERYTHING, network, min_length=9, max_length=9, device=device)
            assert not verdict, (seed, activation)
            fragile += verdict.fragile
        if wrong == seeds:
            assert fragile >= 0.8 * seeds  # the rest are wrong in a batch that was not tried
            return
    pytest.skip("this processor rounds these sums the same way however they are run")


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("where", ["one", "prefix", "all"])
def test_the_strings_that_amplify_are_in_doubt(where, activation):
    """This holds on any processor, whether or not its ways of running differ."""
    for seed in range(3):
        network, key = amplifier(seed, where, activation)
        subject = NetworkSubject(network, "ab").measured
        batch, rows = subject.start(), np.zeros(len(STRINGS), np.int64)
        for column in STRINGS.numpy().T:
            batch, rows = subject.step(batch, rows, column), np.arange(len(STRINGS))
        doubtful = subject.slack(batch) >= subject.scores(batch)[:, 0]
        assert doubtful[(key == STRINGS).all(1).numpy()].all()
        if activation == "tanh":  # the ReLUs that follow the key sit on their knees from the start
            assert doubtful.all() == (where == "all")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_the_slack_is_above_what_the_ways_differ_by(kind, seed):
    torch.manual_seed(seed)
    rnn = kind(2, 24, 1 + seed % 2, bidirectional=seed == 2)
    for parameter in rnn.parameters():
        parameter.data *= 3 + 2 * seed
    options = {"activation": "tanh"} if kind is nn.RNN else {}
    network = hardwire.from_torch(rnn, nn.Linear(24 * (1 + (seed == 2)), 1), **options)
    strings = torch.randint(2, (12, 16))
    subject = NetworkSubject(network, network.alphabet).measured
    batch, rows = subject.start(), np.zeros(12, np.int64)
    for column in strings.numpy().T:
        batch, rows = subject.step(batch, rows, column), np.arange(12)
    exact = Runtime(network.cast(network.arithmetic("float64"))).whole(strings.numpy())[:, 0]
    off, slack = np.abs(ways(network, strings).numpy() - exact).max(0), subject.slack(batch)
    assert (8 * off < slack).all()
    assert (off < subject.sharpened(strings.numpy(), slack)).all()


@pytest.mark.parametrize("inner", [False, True])
def test_the_slack_covers_a_long_sum_that_loses_its_small_terms(inner):
    size, small = 1024, 0.99 * 2**-24
    rnn, readout = nn.RNN(2, size), nn.Linear(size, 1)
    _, hh, bias, _, weight, last = (
        p.data.zero_() for p in (*rnn.parameters(), *readout.parameters())
    )
    bias[:] = 30  # so that the units are exactly 1, in the twins too
    if inner:
        hh[-1, :-1], hh[-1, 0], bias[-1], weight[0, -1] = small, 1, -1, 1
    else:
        weight[0], weight[0, 0], last[0] = small, 1, -1
    subject = NetworkSubject(hardwire.from_torch(rnn, readout, inputs=["a", "b"]), "ab").measured
    batch, zero = subject.start(), np.zeros(1, np.int64)
    batch = subject.step(subject.step(batch, zero, zero), zero, zero)
    # The readout's share is a bound. The twins' is random, and covers 8 partial sums.
    assert subject.slack(batch)[0] > (size / 8 if inner else size) * small


@pytest.mark.parametrize("device", ["cpu", "stock"])
def test_an_amplifier_is_not_checked_where_every_replay_happens_to_be_right(device, monkeypatch):
    small_plan(monkeypatch)
    monkeypatch.setattr("hardwire.verify.enumerate.judging._replay", lambda *_: None)
    monkeypatch.setattr(Findings, "submit", lambda *_, **__: False)
    network, _ = amplifier(26, "one")
    verdict = enumerated(EVERYTHING, network, min_length=LENGTH, max_length=LENGTH, device=device)
    assert (verdict.verdict, "rounding may turn" in verdict.detail) == ("unknown", True)


def by_batch(logit):
    return lambda strings: [logit("".join(string), len(strings)) for string in strings]


@pytest.mark.parametrize(
    ("wrong", "told"),
    [(lambda size: size == 1, "when it runs alone"), (lambda size: size == 32, "in a batch of 32")],
)
def test_a_black_box_that_is_wrong_in_one_way_is_refuted(wrong, told):
    function = by_batch(lambda text, size: -1 if text == "abbab" and wrong(size) else 1)
    verdict = enumerated(EVERYTHING, function, max_length=6)
    assert (verdict.counterexample, verdict.fragile) == (tuple("abbab"), True)
    assert told in verdict.detail


def test_a_black_box_whose_scores_follow_the_batch_is_not_checked():
    verdict = enumerated(EVERYTHING, by_batch(lambda _, size: size), max_length=4)
    assert (verdict.verdict, "varies too much" in verdict.detail) == ("unknown", True)


def test_a_merged_prefix_is_replayed_too(monkeypatch):
    """All strings of a length end in one state, but only one is wrong when it runs alone."""
    monkeypatch.setattr(driver, "_ALLOWANCE", 4)
    torch.manual_seed(0)
    rnn, readout = nn.GRU(2, 4).bfloat16(), nn.Linear(4, 1).bfloat16()
    rnn.weight_ih_l0.data[:], readout.bias.data[:] = 0, 3
    network, real = hardwire.from_torch(rnn, readout, inputs=["a", "b"]), NetworkSubject.whole

    def whole(self, symbols):
        return real(self, symbols) * (-1 if symbols.tolist() == [[1, 1, 0, 1]] else 1)

    monkeypatch.setattr(NetworkSubject, "whole", whole)
    monkeypatch.setattr("hardwire.verify.prover.driver.Proving.prove", lambda _: None)
    assert enumerated(EVERYTHING, network, max_length=5).counterexample == tuple("bbab")


@pytest.mark.parametrize("seed", range(4))
def test_a_state_that_repeats_is_not_merged_while_its_rounding_grows(seed):
    findings = quick_look(balanced(seed), 200)
    assert findings.checked < 24  # by then one last bit may have grown to the margin


def test_a_doubt_before_the_first_merge_is_not_forgotten(monkeypatch):
    """A state holds the last two symbols, so strings of length 2 stand for all longer ones."""
    rnn, readout = nn.RNN(2, 3), nn.Linear(3, 1)
    ih, hh, _, _ = (parameter.data.zero_() for parameter in rnn.parameters())
    ih[0], hh[1, 0], readout.bias.data[0] = torch.tensor([20, -20]), 20, 3
    network = hardwire.from_torch(rnn, readout, inputs=["a", "b"])
    assert quick_look(network, 50).checked == 50
    real = Block._slack
    monkeypatch.setattr(Block, "_slack", lambda b, m: real(b, m) + 9 * (b.length == 2))
    assert quick_look(network, 50).checked == 3


def test_an_exact_network_is_checked_though_its_twins_never_merge():
    network = compiled("parity", "linear", "float32")
    assert verify(example("parity"), network, method="enumerate", max_length=500)


def quick_look(network, length):
    candidate = candidate_for(network, EVERYTHING)
    question = question_for(candidate, EVERYTHING, None, "both")
    findings = Findings(Problem(question, candidate, 0, length))
    driver.enumerate_strings(findings, length)
    return findings


def test_too_many_doubts_are_unknown_and_say_so(monkeypatch):
    network, _ = amplifier(2, "all", dtype=torch.bfloat16)
    monkeypatch.setattr(NetworkSubject, "scores", lambda _, batch: np.ones((batch[0].shape[1], 1)))
    monkeypatch.setattr(NetworkSubject, "runs", lambda _, symbols: np.ones((1, len(symbols), 1)))
    monkeypatch.setattr(NetworkSubject, "whole", lambda _, symbols: np.ones((len(symbols), 1)))
    monkeypatch.setattr(NetworkSubject, "replay", lambda *_: np.ones(1))
    real = Block.judge

    def judge(block, doubts=True):
        if block.findings.replays.allowance == np.inf and block.length > 10:
            raise hardwire.base.progress.OutOfTime
        return real(block, doubts)

    monkeypatch.setattr(Block, "judge", judge)
    verdict = enumerated(EVERYTHING, network, max_length=12)
    assert (verdict.verdict, verdict.max_length) == ("unknown", 10)
    assert "in doubt" in verdict.detail


@pytest.mark.parametrize(("target", "dtype"), [("lstm", "bfloat16"), ("relu", "float32")])
def test_a_proof_settles_the_doubts_of_a_compiled_network(target, dtype):
    network = compiled("anbn", target, dtype)
    verdict = verify(example("anbn"), network, method="enumerate", max_length=40)
    assert (verdict.verdict, verdict.max_length) == ("checked", 40)
