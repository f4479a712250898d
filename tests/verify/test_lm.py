"""The head `lm`: compiled probabilities, and the proof that they stay within a tolerance."""

import json
import random

import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.answers import softmax
from hardwire.verify.checker.domains.boxes import Box

from support.chances import Chances, largest_errors
from support.common import compiled, edited, example
from support.wrong import mutant

TARGETS = ["srnn", "relu", "gru", "lstm", "stack-rnn"]
COIN = "pdfa coin\nalphabet a b\nstart q\nq -> q on a with {}\nq -> q on b with {}"


def chain(length, last):
    """Only after `length` a's in a row does b have the probability `last`, and not 1/2."""
    lines = ["pdfa chain\nalphabet a b\nstart 0"]
    for n in range(length + 1):
        b = last if n == length else 0.5
        lines += [f"{n} -> {min(n + 1, length)} on a with {1 - b}", f"{n} -> 0 on b with {b}"]
    return hardwire.parse("\n".join(lines))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("states", [12, pytest.param(500, marks=pytest.mark.slow)])
def test_stock_torch_is_within_1e_5_for_a_thousand_symbols(states, target, stock):
    chances = Chances(states, states)
    network = hardwire.compile(chances.machine, target)
    assert largest_errors(stock(network), [chances.walk(1000)]).max() < 1e-5
    verdict = verify(chances.machine, network, method="prove", time=600)
    assert (verdict.verdict, verdict.max_length, verdict.tolerance) == ("proved", None, 1e-5)


@pytest.mark.parametrize(
    ("target", "dtype", "tolerance"),
    [("srnn", "float64", 1e-9), ("lstm", "bfloat16", None), ("gru", "float16", 1e-3)],
)
def test_other_dtypes(target, dtype, tolerance, stock):
    chances = Chances(1)
    network = hardwire.compile(chances.machine, target, dtype=dtype)
    verdict = verify(chances.machine, network, tolerance=tolerance)
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert largest_errors(stock(network), [chances.walk(50)]).max() < verdict.tolerance


@pytest.mark.parametrize("method", ["auto", "enumerate", "search"])
def test_a_prefix_that_breaks_the_bound(method):
    network = hardwire.compile(chain(7, 0.501))
    verdict = verify(chain(7, 0.5), network, method=method, max_length=9)
    assert (verdict.counterexample, verdict.shortest) == (("a",) * 7, True)
    assert verdict.counterexamples[0][1] == {"a": 0.5, "b": 0.5, "": 0}
    assert "probability 0.5; the network is off by 0.001" in verdict.detail
    assert verify(chain(7, 0.5), network, method=method, max_length=9, tolerance=0.0011)


def test_an_error_far_past_enumeration():
    network = hardwire.compile(chain(24, 0.49))
    assert verify(chain(24, 0.5), network, method="prove").max_length == 23
    assert verify(chain(24, 0.5), network).counterexample == ("a",) * 24


def test_an_error_that_creeps_up():
    """A ReLU unit that gains 1e-6 a symbol is right on every short string."""
    rnn, readout = nn.RNN(2, 1, nonlinearity="relu", bias=False), nn.Linear(1, 3)
    rnn.load_state_dict({"weight_ih_l0": torch.full((1, 2), 1e-6), "weight_hh_l0": torch.eye(1)})
    readout.load_state_dict({"weight": torch.eye(3, 1), "bias": torch.tensor([0, 0, -99.0])})
    network, coin = (
        hardwire.from_torch(rnn, readout, head="lm"),
        hardwire.parse(COIN.format(0.5, 0.5)),
    )
    assert verify(coin, network, method="prove").max_length < 40
    assert len(verify(coin, network, method="search").counterexample) in (40, 41)


@pytest.mark.parametrize("target", ["srnn", "lstm"])
def test_no_mutant_is_proved_past_an_error(target, stock):
    chances, rng = Chances(3, states=4, stops=False), random.Random(0)
    original, walks = (
        hardwire.compile(chances.machine, target),
        [chances.walk(12, n) for n in range(40)],
    )
    proved = erring = 0
    for _ in range(16):
        network = mutant(original, rng)
        verdict = verify(chances.machine, network, method="prove")
        wrong = np.flatnonzero(largest_errors(stock(network), walks) > 1.02e-5)
        proved, erring = proved + bool(verdict), erring + bool(len(wrong))
        assert not len(wrong) or (verdict.max_length is not None and verdict.max_length < wrong[0])
    assert min(proved, erring) >= 2


def test_softmax_bounds_hold_the_corners_and_little_more():
    rng = np.random.default_rng(0)
    lo = rng.normal(size=(200, 4)) * rng.choice([1, 30, 900], (200, 1))
    hi = lo + rng.choice([0, 1e-3, 50], (200, 4))
    bounds, own = softmax(Box(lo, hi)), np.eye(4, dtype=bool)
    for side, (mine, rest) in zip(bounds, [(lo, hi), (hi, lo)], strict=True):
        corners = (
            torch.tensor(np.where(own, mine[:, None], rest[:, None])).softmax(-1).numpy()[:, own]
        )
        assert side == pytest.approx(corners, abs=1e-9)
        assert (bounds.lo <= corners).all()
        assert (corners <= bounds.hi).all()


def test_a_certificate_holds_for_its_tolerance_alone(tmp_path):
    machine, path = hardwire.parse(COIN.format(0.5, 0.5)), tmp_path / "proof"
    network = hardwire.compile(hardwire.parse(COIN.format(0.501, 0.499)))
    assert verify(machine, network, tolerance=0.002, proof=path)
    assert "within 0.002 after every" in str(check_proof(path, machine, network, z3=True))
    with pytest.raises(hardwire.HardwireError, match="another machine"):
        check_proof(path, hardwire.parse(COIN.format(0.4, 0.6)), network)
    proof = json.loads(path.read_text())
    # No state of this machine can stop, and calling them all doomed must not excuse the network.
    node = proof["invariant"]["nodes"][0]
    vacuous = proof["invariant"] | {
        "doomed": ["q"],
        "views": [[[], [], 0, []]],
        "nodes": [[*node[:-1], []]],
    }
    for forged, cause in [
        ({"tolerance": 0.0009}, "output may be wrong"),
        ({"tolerance": None}, "output may be wrong"),
        ({"tolerance": 0}, "between 0 and 1"),
        ({"errors": "false-accepts"}, "no false-accepts"),
        ({"tolerance": 1e-9, "invariant": vacuous}, "does not hold the start"),
    ]:
        path.write_text(json.dumps(proof | forged))
        with pytest.raises(hardwire.HardwireError, match=cause):
            check_proof(path, machine, network)


@pytest.mark.parametrize("method", ["auto", "enumerate"])
def test_two_pdfas_are_compared_by_their_probabilities(method):
    options = {"method": method, "max_length": 8}
    assert verify(chain(5, 0.5), chain(5, 0.6), **options).counterexample == ("a",) * 5
    assert len(verify(chain(5, 0.5), chain(5, 0.6), min_length=7, **options).counterexample) == 7
    assert verify(chain(5, 0.5), chain(5, 0.6), tolerance=0.2, **options)
    assert verify(chain(5, 0.5), hardwire.parse(COIN.format(0.5, 0.5)), **options)


def test_a_pdfa_has_a_language_too():
    machine = Chances(2).machine
    for head in ("accept", "next"):
        verdict = verify(machine, hardwire.compile(machine, head=head))
        assert (verdict.max_length, verdict.tolerance) == (None, None)
    network = hardwire.compile(machine, "lstm")
    assert verify(machine.support, network).max_length is None
    assert verify(Chances(4).machine.support, network).verdict == "refuted"
    assert verify(machine.support, network.rewired(threshold=0.01)).verdict == "refuted"


def test_scrambling_keeps_the_probabilities():
    machine = Chances(5).machine
    assert verify(machine, hardwire.scramble(hardwire.compile(machine), 1)[0]).verdict == "proved"


def test_overflow_is_an_error_and_no_pass():
    def swell(tensors):
        tensors["readout.weight"][:] = tensors["readout.bias"][:] = 3e38

    coin = hardwire.parse(COIN.format(0.5, 0.5))
    assert verify(coin, edited(hardwire.compile(coin, "relu"), swell)).counterexample == ()


def test_the_commands(cli, tmp_path):
    (tmp_path / "m.machine").write_text(
        "pdfa p\nalphabet a b\nstart q\nq -> q on a with 3/4\nstop q with 1/4"
    )
    assert (
        "proved in float32 for all lengths, within 1e-05"
        in cli("compile", "m.machine", "-o", "n.pt")[1]
    )
    for subject in ("m.machine", "n.pt"):
        words = [line.split() for line in cli("run", subject, "aa", "")[1].splitlines()]
        assert [float(line[-3]) for line in words] == pytest.approx(
            np.log([9 / 64, 1 / 4, 9 / 256])
        )
        assert float(words[-1][-1]) == pytest.approx((256 / 9) ** (1 / 4))
    assert cli("run", "m.machine", "b")[1] == "log-probability -inf perplexity inf\n"
    assert cli("run", "m.machine", "a", "--no-end")[1].endswith("perplexity 1.333333\n")
    status, out, _ = cli("verify", "m.machine", "n.pt", "--tolerance", "1e-12", "--json")
    assert (status, json.loads(out)["tolerance"], json.loads(out)["counterexample"]) == (
        1,
        1e-12,
        [],
    )


def test_refusals():
    coin, parity = hardwire.parse(COIN.format(0.5, 0.5)), example("parity")
    for attempt, cause in [
        (lambda: hardwire.compile(parity, head="lm"), "needs probabilities, and a dfa has none"),
        (lambda: hardwire.compile(parity, head="last"), "unknown head"),
        (lambda: hardwire.compile(coin, bidirectional=True), "one-way recurrent"),
        (lambda: verify(parity, compiled("parity"), tolerance=0.1), "tolerance is for a pdfa"),
        (lambda: verify(coin, coin, tolerance=float("nan")), "between 0 and 1"),
        (lambda: parity.log_probability("1"), "a dfa has no probabilities"),
        (lambda: compiled("parity").log_probability("1"), "gives no probabilities"),
    ]:
        with pytest.raises(hardwire.HardwireError, match=cause):
            attempt()
