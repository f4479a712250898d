import json
import os

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

import hardwire
from hardwire.base.writing import replacing

from support.common import DTYPES, ROOT, compiled, example, strings_up_to

SUFFIXES = [".safetensors", ".pt"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip_and_same_bytes(suffix, dtype, tmp_path):
    network, first, second = (
        compiled("json", dtype=dtype),
        tmp_path / f"a{suffix}",
        tmp_path / f"b{suffix}",
    )
    network.save(first)
    loaded = hardwire.load(first)
    assert (loaded.metadata, loaded.dtype) == (network.metadata, dtype)
    loaded.save(second)
    assert first.read_bytes() == second.read_bytes()
    assert all(np.array_equal(t, loaded.tensors[name]) for name, t in network.tensors.items())


def test_both_formats_hold_the_same_canonical_json(tmp_path):
    for suffix in SUFFIXES:
        compiled("anbn").save(tmp_path / f"n{suffix}")
    with safe_open(tmp_path / "n.safetensors", "pt") as file:
        ((key, text),) = file.metadata().items()
    assert torch.load(tmp_path / "n.pt", weights_only=True)["hardwire"] == text
    metadata = json.loads(text)
    assert text == json.dumps(metadata, sort_keys=True, separators=(",", ":"))
    assert (key, metadata["format"], metadata["architecture"]) == ("hardwire", 1, "lstm")


# The other stacks recognise no machine, and test_other_stacks.py opens their samples.
FROZEN = [p for p in (ROOT / "tests/frozen").glob("network-*") if not p.stem.endswith("-stack")]


@pytest.mark.parametrize("path", sorted(FROZEN), ids=lambda p: p.name)
def test_frozen_samples_still_open(path):
    network = hardwire.load(path)
    machine = hardwire.load(path.with_name(f"machine-1-{path.stem.split('-')[2]}.machine"))
    for string in strings_up_to(machine.alphabet, 3):
        assert network.accepts(string) == machine.accepts(string)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_truncated(suffix, kept, tmp_path):
    compiled("dyck2").save(path := tmp_path / f"cut{suffix}")
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(hardwire.HardwireError, match=f"cut{suffix}: .*truncated"):
        hardwire.load(path)


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({"readout.bias": np.float32([np.nan])}, {}, r"readout.bias\[0\] is NaN"),
        ({"readout.bias": np.float32([np.inf])}, {}, "is infinite"),
        ({"readout.bias": np.float32([1, 2])}, {}, r"has shape \(2,\), not \(1,\)"),
        ({"readout.bias": np.int64([1])}, {}, "holds int64"),
        ({"readout.bias": None}, {}, "readout.bias is missing"),
        ({"c0": np.float32([[0] * 5])}, {}, "no use for c0"),
        ({}, {"format": 2}, "format 2"),
        ({}, {"alphabet": 3}, r"\$.alphabet"),
        ({}, {"alphabet": ["0", "0"]}, "repeated"),
        ({}, {"architecture": "lstm"}, "has shape"),
    ],
)
def test_damaged(tensors, metadata, message, tmp_path):
    compiled("parity").save(path := tmp_path / "n.safetensors")
    with safe_open(path, "np") as file:
        metadata = json.loads(file.metadata()["hardwire"]) | metadata
    tensors = {
        k: t for k, t in (dict(compiled("parity").tensors) | tensors).items() if t is not None
    }
    save_file(tensors, path, {"hardwire": json.dumps(metadata)})
    with pytest.raises(hardwire.HardwireError, match=message):
        hardwire.load(path)


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"hardwire": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(hardwire.HardwireError):
        hardwire.load(tmp_path / "trap.pt")
    assert not (tmp_path / "ran").exists()


def test_an_interrupted_write_loses_nothing(tmp_path):
    def write():
        with replacing(tmp_path / "kept") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_a_torch_dtype_names_a_dtype():
    assert hardwire.compile(example("parity"), dtype=torch.bfloat16).dtype == "bfloat16"
