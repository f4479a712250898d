"""Other people's checkpoints load as the modules that they came from."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import hardwire
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.equations import Equations

from support.checkpoints import STOCK, Model, draft, loaded
from support.common import compiled, corpus, example


def assert_same(network, model, before=(), after=(), tokens=(0, 1)):
    symbols = [1, 0, 0, 1, 1]
    expected = model(torch.tensor([*before, *(tokens[s] for s in symbols), *after])).detach()
    padded = torch.tensor([[*symbols, 0, 0]])
    assert torch.allclose(
        network.to_torch()(padded, torch.tensor([5])).flatten(), expected, atol=1e-6
    )
    runtime, score = Runtime(network), float(expected[-1] - expected[:-1].sum())
    state, equations = runtime.start(), Equations(network)
    for symbol in symbols:
        state = runtime.step(state, np.zeros(1, int), np.array([symbol]))
    assert runtime.scores(state).item() == pytest.approx(score, abs=1e-6)
    assert runtime.prefixes(padded.numpy(), np.array([5]))[0, 0, 0] == pytest.approx(
        score, abs=1e-6
    )

    kernel, box = Intervals(DTYPES["float32"]), Batch.of(Box(*[equations.initial[None]] * 2))
    for token in [*before, *(tokens[s] for s in symbols), *after]:
        one_hot = Batch.of(Box(*[np.eye(network.token_count)[[token]]] * 2))
        box = Batch.of(equations.step.run(kernel, box + one_hot).dense(np.ravel(equations.next)))
    lo, hi = equations.readout.run(kernel, box).dense(equations.logits)
    assert (lo <= expected.numpy()).all() and (expected.numpy() <= hi).all()  # noqa: PT018
    assert (hi - lo).max() < 1e-3


@pytest.mark.parametrize("kind", STOCK)
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"layers": 3, "logits": 2},
        {"layers": 2, "cells": True},
        {"bias": False, "embed": 5},
        {"embed": 3},
    ],
    ids=str,
)
def test_every_shape(kind, shape, tmp_path):
    model = Model(kind, **shape)
    describe = {"activation": kind} if kind in ("tanh", "relu") else {}
    assert_same(loaded(model.state_dict(), tmp_path, **describe), model)
    assert_same(hardwire.from_torch(model.core, model.out, model.embed), model)


def test_wrappers_and_whole_modules(tmp_path):
    model = Model(layers=2)
    optimiser = torch.optim.Adam(model.parameters())
    model(torch.tensor([0])).backward()
    optimiser.step()
    wrapped = {
        "epoch": 3,
        "loss": torch.tensor(0.1),
        "args": argparse.Namespace(lr=np.float64(0.1), history=np.zeros(3)),
        "model_state_dict": {f"module.{k}": v for k, v in model.state_dict().items()},
        "opt": optimiser.state_dict(),
        "rng_state": torch.get_rng_state(),
    }
    for content in (wrapped, model, {"rnn": model.core.state_dict(), "fc": model.out.state_dict()}):
        assert_same(loaded(content, tmp_path), model)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    assert_same(hardwire.load(tmp_path / "model.safetensors"), model)


def test_start_end_and_padding_tokens_survive_saving(tmp_path):
    model = Model("gru", embed=4, tokens=5)
    describe = {"inputs": [None, None, "0", None, "1"], "before": [1, 1], "after": [3]}
    loaded(model.state_dict(), tmp_path, **describe).save(tmp_path / "ours.safetensors")
    assert_same(hardwire.load(tmp_path / "ours.safetensors"), model, [1, 1], [3], (2, 4))


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"norm.weight": torch.ones(5)}, "nothing explains the tensors"),
        ({"accept_threshold": torch.tensor(2.0)}, "nothing explains the tensors"),
        ({"step": torch.tensor(2.0)}, "nothing explains the tensors"),
        ({"project.weight": torch.ones(2, 2)}, "nothing explains the tensors"),
        (
            {"probe.weight": torch.ones(1, 5), "probe.bias": torch.ones(1)},
            "could be readout.weight",
        ),
    ],
)
def test_an_unexplained_tensor_is_refused_and_no_draft_ignores_it(extra, cause, tmp_path):
    model = Model()
    with pytest.raises(hardwire.HardwireError, match=cause) as error:
        loaded(model.state_dict() | extra, tmp_path)
    assert '"ignore"' not in str(error.value)
    network = loaded(model.state_dict() | extra, tmp_path, ignore=list(extra))
    assert_same(network, model)
    assumed = verify(example("parity"), network, method="prove").assumed
    assert all(assumed["tensors"][name] == "ignored" for name in extra)


def test_a_pickled_module_is_read_for_what_it_computes(tmp_path):
    assert_same(loaded(Model("relu"), tmp_path), Model("relu"))
    normed, clipped = Model(), Model(embed=3)
    normed.norm, clipped.embed.max_norm = nn.LayerNorm(5, elementwise_affine=False), 1.0
    for model, cause in ((normed, "<LayerNorm>"), (clipped, "<max_norm>")):
        with pytest.raises(hardwire.HardwireError, match=f"nothing explains .*{cause}"):
            loaded(model, tmp_path)


def test_the_order_of_layers_is_not_guessed(tmp_path):
    parts = nn.ModuleDict(
        {"encoder": nn.RNN(2, 2), "decoder": nn.RNN(2, 2), "out": nn.Linear(2, 1)}
    )
    with pytest.raises(hardwire.HardwireError, match="in which order"):
        loaded(parts.state_dict(), tmp_path)


def test_a_cast_rounds_as_torch_does():
    readout = nn.Linear(1, 1).double()
    readout.weight.data[:] = 1 + 2**-11 + 2**-30
    network = hardwire.from_torch(nn.RNN(2, 1).double(), readout).cast(DTYPES["float16"])
    assert network.tensors["readout.weight"].item() == readout.half().weight.item()


def test_a_learned_initial_state(tmp_path):
    model, start = Model("gru"), torch.full((1, 1, 5), 0.5)
    for name, describe in (("h0", {}), ("start", {"tensors": {"h0": "start"}})):
        network = loaded(model.state_dict() | {name: start}, tmp_path, **describe)
        assert torch.equal(network.to_torch()(torch.zeros(1, 0).long()), model.out(start).flatten())


def test_shapes_that_do_not_fit_give_a_draft(tmp_path):
    with pytest.raises(hardwire.HardwireError, match="do not fit the head") as error:
        verify(example("anbn"), loaded(Model(logits=3).state_dict(), tmp_path))
    assert loaded(Model(logits=3).state_dict(), tmp_path, **draft(error)).head == "next"
    with pytest.raises(hardwire.HardwireError, match="3 inputs for 2 symbols") as error:
        verify(example("anbn"), loaded(Model(tokens=3).state_dict(), tmp_path))
    assert draft(error) == {"inputs": ["a", "b", None]}


@pytest.mark.parametrize(
    ("describe", "cause"),
    [
        ({"activaton": "relu"}, "unknown field `activaton`"),
        ({"activation": "relu"}, "only a plain nn.RNN"),
        ({"before": [7]}, "must be inputs from 0 to 1"),
        ({"tensors": {"h0": "absent"}}, "there is no tensor absent"),
        ({"accept_class": 0}, "one of two logits"),
        ({"stack_depth": 3}, "only a Stack-RNN"),
    ],
)
def test_bad_descriptions(describe, cause, tmp_path):
    with pytest.raises(hardwire.HardwireError, match=cause):
        loaded(Model().state_dict(), tmp_path, **describe)


def test_modules_that_may_compute_something_else_are_refused():
    class Squared(nn.Linear):
        def forward(self, x):
            return super().forward(x) ** 2

    hooked = nn.Sequential(nn.Linear(5, 5), nn.ReLU(), nn.Linear(5, 1))
    hooked.register_forward_hook(lambda *_: None)
    loose = nn.Linear(5, 1)
    del loose.bias
    loose.bias = torch.ones(1)
    for rnn, readout in (
        (nn.GRU(2, 5), hooked),
        (nn.GRU(2, 5), loose),
        (nn.GRU(2, 5), Squared(5, 1)),
        (nn.GRU(2, 5), nn.Sequential(nn.Linear(5, 5), nn.Tanh(), nn.Linear(5, 1))),
        (nn.LSTM(2, 8, proj_size=4), nn.Linear(4, 1)),
    ):
        with pytest.raises(hardwire.HardwireError):
            hardwire.from_torch(rnn, readout)


def test_a_pickled_module_of_unknown_architecture():
    with pytest.raises(hardwire.HardwireError, match="unknown architecture"):
        hardwire.load(corpus("networks/whole_module_pickle.pt"))


def test_what_was_assumed_is_printed_and_the_right_flags_are_suggested(cli):
    tensors = {name: torch.tensor(t) for name, t in compiled("tomita3").tensors.items()}
    tensors["rnn.weight_ih_l0"] = tensors["rnn.weight_ih_l0"].flip(1)
    for name in ("readout.weight", "readout.bias"):
        tensors[name] = torch.cat([tensors[name], -tensors[name]])
    torch.save(tensors, "n.pt")
    status, _, err = cli("verify", "example:tomita3", "n.pt")
    assert (status, "--activation" in err) == (2, True)
    status, out, _ = cli("verify", "example:tomita3", "n.pt", "--activation=tanh")
    assert status == 1
    assert "with --accept-class 0 --alphabet '1 0', 0 do" in out
    assert "activation: tanh" in out
    Path("d.json").write_text('{"inputs": ["1", "0"]}', encoding="utf-8-sig")
    for flags in (["--alphabet", "1 0"], ["--describe", "d.json"]):
        flags = [*flags, "--accept-class=0", "--activation=tanh"]
        assert cli("verify", "example:tomita3", "n.pt", "--proof=p", *flags)[0] == 0
        assert cli("check-proof", "p", "example:tomita3", "n.pt", "--z3", *flags)[0] == 0
    assert cli("check-proof", "p", "example:tomita3", "n.pt", *flags[:2], flags[3])[0] == 2
