"""One model, in the ways that people save theirs."""

import argparse
import collections
import gzip
import os
import pickle
import random
import warnings

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import hardwire
from hardwire import HardwireError

from support.checkpoints import Model, assert_computes, draft, loaded
from support.common import slow


def with_training_state(model):
    other = Model()
    optimiser = torch.optim.Adam(other.parameters())
    other(torch.tensor([0])).backward()
    optimiser.step()
    return {
        "state_dict": model.state_dict(),
        "callbacks": {"ModelCheckpoint{'monitor': 'loss'}": {"kth_value": torch.tensor(0.1)}},
        "optimizer_states": [optimiser.state_dict()],
        "adam": optimiser,
        "lr_scheduler": torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser),
        "history": collections.defaultdict(list, loss=[torch.tensor(0.5)]),
        "val_losses": torch.ones(3),
        "rng_state": {"torch": torch.get_rng_state(), "python": random.getstate()},
        "args": argparse.Namespace(seen={1, 2}, device=torch.device("cpu"), data=b"\xff"),
        "weight_decay": 0.01,
    }


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_every_format_under_any_name(zipped, protocol, tmp_path):
    model, options = Model(), {"_use_new_zipfile_serialization": zipped}
    for name, content in {"a.ckpt": with_training_state(model), "epoch.3": model}.items():
        torch.save(content, tmp_path / name, pickle_protocol=protocol, **options)
        assert_computes(hardwire.load(tmp_path / name), model)


def test_files_that_torch_save_did_not_write(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Model().state_dict()))
    save_file(Model().state_dict(), tmp_path / "b")
    for name in ("a.pkl", "b"):
        assert_computes(hardwire.load(tmp_path / name), Model())


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_every_bit_is_read(dtype, tmp_path):
    model = Model().to(dtype)
    assert torch.equal(loaded(model, tmp_path).to_torch().readout.weight, model.out.weight)


@pytest.mark.parametrize("backend", [slow("eager")])
def test_a_whole_compiled_module(backend, tmp_path):
    model = Model("relu")
    assert_computes(loaded(torch.compile(model, backend=backend), tmp_path), model)


def test_copies_are_chosen_between_unless_they_are_equal(tmp_path):
    model, other = Model(), Model()
    content = {"model": model.state_dict(), "ema": other.state_dict()}
    assert_computes(loaded(content, tmp_path), model)
    other.out.bias.data += 1
    with pytest.raises(HardwireError, match="--weights model or ema") as error:
        loaded(content, tmp_path)
    assert_computes(loaded(content, tmp_path, **draft(error)), model)
    assert_computes(loaded(content, tmp_path, weights="ema"), other)
    assert_computes(loaded(content, tmp_path, ignore=["model"]), other)
    both = nn.ModuleDict({"student": model, "teacher": other}).state_dict()
    assert_computes(loaded(both, tmp_path, weights="teacher"), other)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("change", "whole"),
    [
        (nn.utils.weight_norm, True),
        (lambda layer, name: nn.utils.weight_norm(layer, name, dim=None), True),
        (lambda layer, name: parametrizations.weight_norm(layer, name, dim=1), False),
        (lambda layer, name: prune.l1_unstructured(layer, name, 0.5), True),
    ],
)
def test_weight_norm_and_pruning_are_folded_in(change, whole, tmp_path):
    model = Model(logits=2)
    change(model.out, "weight")
    change(model.core, "weight_hh_l0")
    for parameter in model.parameters():
        parameter.data *= torch.rand_like(parameter) + 1
    for content in [model.state_dict(), model][: 1 + whole]:
        assert_computes(loaded(content, tmp_path), model)


@pytest.mark.parametrize(
    "change",
    [
        nn.utils.spectral_norm,
        lambda m: parametrize.register_parametrization(m, "weight", nn.Tanh()),
    ],
)
def test_another_reparametrisation_is_never_taken_for_the_weight(change, tmp_path):
    model = Model(bias=False)
    change(model.out)
    with pytest.raises(HardwireError, match="only weight_norm and pruning"):
        loaded(model.state_dict(), tmp_path)


@pytest.mark.parametrize("zipped", [True, False])
def test_nothing_in_a_file_is_run(zipped, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    content = {"model": Model().state_dict(), "note": Trap()}
    torch.save(content, tmp_path / "n.pt", pickle_protocol=4, _use_new_zipfile_serialization=zipped)
    assert_computes(hardwire.load(tmp_path / "n.pt"), Model())
    assert not (tmp_path / "ran").exists()
    os.truncate(tmp_path / "n.pt", (tmp_path / "n.pt").stat().st_size - 30)
    with pytest.raises(HardwireError, match="truncated"):
        hardwire.load(tmp_path / "n.pt")


def test_a_file_that_cannot_be_read_gets_its_true_cause(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.trace(nn.Linear(1, 1), torch.ones(1)).save(tmp_path / "script.pt")
    (tmp_path / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    torch.save({"w": torch.eye(2).to_sparse()}, tmp_path / "sparse.pt")
    torch.save({"w": torch.ones(1).expand(2**20, 2**20)}, tmp_path / "huge.pt")
    causes = {"script.pt": "TorchScript", "pointer.bin": "Git LFS", "sparse.pt": "sparse_tensor"}
    (tmp_path / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "n.pt.gz").write_bytes(gzip.compress((tmp_path / "sparse.pt").read_bytes()))
    causes |= {"pointer.onnx": "Git LFS", "n.pt.gz": "gunzip", "huge.pt": "bytes in a network"}
    for name, cause in causes.items():
        with pytest.raises(HardwireError, match=cause):
            hardwire.load(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\r\n "head": "lm"\r\n "threshold": 0.1}', "d.json:3:2: a bad description: not JSON"),
        ('{"head": "lm", "threshold": NaN}', r"at `\$.threshold`"),
        (r'{"inputs": ["a", "\ud800"]}', "surrogate"),
        ("[" * 100_000, "recursion"),
    ],
    ids=["comma", "nan", "surrogate", "deep"],
)
def test_a_description_that_is_not_plain_json(text, cause, tmp_path):
    torch.save(Model().state_dict(), tmp_path / "n.pt")
    (tmp_path / "d.json").write_text(text)
    with pytest.raises(HardwireError, match=cause):
        hardwire.load(tmp_path / "n.pt", describe=tmp_path / "d.json")
