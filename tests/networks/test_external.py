"""Live modules and scripts, as subjects of every command."""

import json
import time
from itertools import product
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import hardwire
from hardwire import HardwireError, from_module
from hardwire.verify import verify

from support.common import compiled, example

PARITY = example("parity")
ODD = 1 if PARITY.accepts("1") else -1


def running(tokens):
    """Parity's logit after each token. Only the token 1 counts."""
    return ODD * ((tokens == 1).cumsum(1) % 2 - 0.5)[..., None]


def whole(tokens):
    return ODD * ((tokens == 1).sum(1) % 2 - 0.5)


def wrong_from(length):
    return lambda tokens: whole(tokens) * (-1 if tokens.shape[1] >= length else 1)


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (whole, {}),
        (lambda t: whole(t)[:, None].squeeze().numpy(), {}),
        (lambda t: {"logits": torch.stack([whole(t), -whole(t)], 1)}, {"accept_class": 0}),
        (lambda t: SimpleNamespace(logits=running(t)), {"before": [2]}),
        (lambda t: running(t.flip(1)).flip(1), {"before": [2], "read_at": "first"}),
        (lambda t: whole(t - 1), {"inputs": [None, "0", "1"], "after": [0]}),
    ],
)
def test_every_shape_of_logits(model, keys):
    verdict = verify(PARITY, from_module(model, max_length=5, **keys))
    assert (verdict.verdict, verdict.max_length) == ("checked", 5)
    assert verify(~PARITY, from_module(model, **keys)).counterexample == ()


def test_every_head():
    dyck, group = example("dyck1"), example("group/Z3")
    for machine, head in (dyck, "next"), (group, "class"):
        network = hardwire.compile(machine, head=head)
        keys = {"head": head} if head == "next" else {}
        assert verify(machine, from_module(network.to_torch(), **keys), max_length=3)
        silent = nn.Sequential(network.to_torch(), nn.Hardtanh(-2, -1))
        assert verify(machine, from_module(silent, **keys)).verdict == "refuted"
    coin = hardwire.ngram("a b\nb\n", 1)
    model = from_module(hardwire.compile(coin).to_torch(), head="lm", inputs=coin.alphabet)
    assert verify(coin, model, max_length=3).verdict == "checked"
    assert model.log_probability("a b") == pytest.approx(coin.log_probability("a b"), abs=1e-5)


def test_prefixes_share_a_pass_only_while_the_model_is_causal():
    calls = []

    def peeking(tokens):  # from 21 tokens on, only its last position is right
        calls.append(tokens.shape[1])
        return (
            running(tokens)[:, -1:].expand(-1, calls[-1], -1) if calls[-1] > 20 else running(tokens)
        )

    model = from_module(peeking, before=[2])
    calls.clear()
    assert hardwire.trace(PARITY, model, "1^19").first_error is None
    assert len(calls) < 16
    assert hardwire.trace(PARITY, model, "1^40").first_error is None


def test_a_string_whose_answer_depends_on_its_batch_is_not_checked():
    model = from_module(lambda t: whole(t) * (-1 if t.shape == (1, 4) else 1), max_length=5)
    assert len(verify(PARITY, model).counterexample) == 4


def test_the_context_is_kept_to():
    def short(tokens):
        assert tokens.shape[1] <= 7
        return running(tokens)

    short.cfg = SimpleNamespace(n_ctx=7)
    model = from_module(short, before=[2], inputs=["0", "1"])
    assert verify(PARITY, model).max_length == 6
    for too_long in lambda: verify(PARITY, model, max_length=7), lambda: model.accepts("1^7"):
        with pytest.raises(HardwireError, match="up to 6 symbols"):
            too_long()


@pytest.mark.parametrize("hide", [lambda m: m, lambda m: lambda t, box=(m,): box[0](t)])
def test_a_model_runs_in_eval_mode_and_is_left_as_found(hide):
    class Noisy(nn.Module):
        def __init__(self):
            super().__init__()
            self.drop, self.norm, self.frozen = nn.Dropout(), nn.BatchNorm1d(1), nn.Dropout().eval()

        def forward(self, tokens):
            assert not torch.is_autocast_enabled("cpu")
            return self.norm(self.drop(whole(tokens)[:, None]))

    model, random = Noisy(), torch.get_rng_state()
    with torch.autocast("cpu"):
        assert verify(PARITY, from_module(hide(model)), max_length=4).verdict == "checked"
    assert [m.training for m in model.modules()] == [True, True, True, False]
    assert model.norm.num_batches_tracked == 0
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        (lambda t: running(t)[..., 0], {}, "logits of shape"),
        (lambda t: running(t).transpose(0, 1), {}, "logits of shape"),
        (lambda t: whole(t).sum(), {}, "logits of shape"),
        (lambda t: (whole(t), None), {}, "gives tuple"),
        (lambda t: whole(t) > 0, {}, "tensor of bool"),
        (lambda t: whole(t) * (torch.nan if t.shape[1] == 2 else 1), {}, "NaN for the string 0"),
        (lambda t: whole(t) / (t.shape[1] != 3 or 1 / 0), {}, "ZeroDivisionError on .* length 3"),
        (lambda t: whole(t) + torch.rand(len(t)) / 9, {}, "not deterministic"),
        (running, {}, "not for the empty string"),
        (whole, {"read_at": "first"}, "gives one answer"),
        (whole, {"activation": "relu"}, "`activation` cannot apply"),
        (whole, {"inputs": ["a", "b"]}, "is not that of"),
        (lambda t: torch.ones(len(t), 5), {"head": "next"}, "5 logits for 2 symbols"),
        (lambda t: torch.ones(len(t), 5), {}, "do not fit the head accept"),
    ],
)
def test_bad_models_get_no_verdict(model, keys, cause):
    with pytest.raises(HardwireError, match=cause):
        verify(PARITY, from_module(model, **keys), max_length=4)


SCRIPT = """
import hardwire, torch
from neighbour import SIGN

def build():
    print("loading")
    return lambda tokens: SIGN * ((tokens == 1).cumsum(1) % 2 - 0.5)[..., None]

def described():
    return hardwire.from_module(build(), before=[2], inputs=["0", "1"], max_length=5)

def broken():
    raise KeyError("weights")
"""


def test_a_script_in_every_command(cli, tmp_path):
    (tmp_path / "m.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").write_text(f"SIGN = {ODD}")
    lengths = "--min-length", 1, "--max-length", 4
    status, out, _ = cli("verify", "example:parity", "m.py:build", *lengths, "--json")
    assert (status, json.loads(out)["assumed"]["inputs"]) == (0, {"0": 0, "1": 1})
    answers = cli("run", "example:parity", "1", "011", "0")
    assert cli("run", "m.py:build", "--alphabet", "0 1", "1", "011", "0")[:2] == answers[:2]
    assert cli("run", "m.py:described", "1", "011", "0")[:2] == answers[:2]
    assert (
        json.loads(cli("trace", "example:parity", "m.py:build", "011", "--json")[1])["errors"] == 0
    )
    assert cli("trace", "example:parity", "m.py:described", "011")[0] == 0
    assert cli("extract", "m.py:described", "-o", "found.machine")[0] == 0
    assert verify(PARITY, hardwire.load("found.machine"))
    for command, cause in [
        (("run", "m.py:build", "1"), "does not name its symbols"),
        (("run", "m.py:biuld", "1"), "defines no biuld"),
        (("run", "m.py:broken", "1"), "raised KeyError"),
        (("run", "none.py:build", "1"), "no such file"),
        (("show", "m.py:described", "-o", "m.svg"), "cannot be drawn"),
    ]:
        status, _, error = cli(*command)
        assert status == 2
        assert cause in error


@pytest.mark.slow
def test_a_report_on_a_black_box():
    report = hardwire.report(PARITY, from_module(wrong_from(7), max_length=9))
    assert len(report.verdict.counterexample) == 7
    assert "black box" in report.html
    assert "<h2>Weights" not in report.html


def slow_function(wrong_from):
    def model(strings):
        time.sleep(0.002 * len(strings))
        return [(PARITY.accepts(s) != (len(s) >= wrong_from)) - 0.5 for s in strings]

    return model


@pytest.mark.parametrize("seconds", [10, pytest.param(60, marks=pytest.mark.slow)])
def test_a_slow_model_meets_long_strings_early(seconds):
    assert len(verify(PARITY, slow_function(20), time=seconds).counterexample) == 20


def test_unknown_always_has_error_rates():
    verdict = verify(PARITY, slow_function(10**9), time=1)
    assert verdict.verdict == "unknown"
    assert {16, 64} <= {row["length"] for row in verdict.sample}
    unproved = verify(example("tomita1"), compiled("tomita2"), method="prove")
    assert unproved.verdict == "unknown"
    assert [row["length"] for row in unproved.sample] == [16, 64, 256]


@pytest.mark.slow
def test_a_trained_encoder_is_refuted():
    dyck = example("dyck1")
    torch.manual_seed(0)

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.places = nn.Embedding(3, 16), nn.Embedding(33, 16)
            layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
            self.encoder, self.out = nn.TransformerEncoder(layer, 2), nn.Linear(16, 1)

        def forward(self, tokens):
            return self.out(
                self.encoder(self.tokens(tokens) + self.places.weight[: tokens.shape[1]])
            )

    model = Encoder()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)

    def logits(strings):
        return model(torch.tensor([[2, *map(dyck.alphabet.index, s)] for s in strings]))[:, 0, 0]

    for step in range(350):
        strings = list(product(dyck.alphabet, repeat=step % 7))
        labels = torch.tensor([float(dyck.accepts(s)) for s in strings])
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits(strings), labels).backward()
        optimiser.step()

    subject = from_module(model, before=[2], read_at="first", max_length=32)
    string = verify(dyck, subject).counterexample
    assert model.training
    model.eval()
    assert len(string) > 2  # it has learned something
    assert bool(logits([string]) > 0) != dyck.accepts(string)
