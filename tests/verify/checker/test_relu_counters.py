"""Counters in ReLU units: how far they are proved, and wrong ones that must not be."""

import json
import random

import numpy as np
import pytest
from msgspec.structs import replace

import hardwire
from hardwire.verify import check_proof, verify

from support.common import edited, example, slow
from support.wrong import Trials, try_mutants

RESETS = hardwire.parse("""counter resets
alphabet a b r
counters n
start q
accept q if n == 0
q -> q on a do n += 1
q -> q on b do n -= 1
q -> q on r do n = 0
""")


def hoping(network, length):
    return hardwire.Network(replace(network.metadata, max_length=length), network.tensors)


@pytest.mark.parametrize(("dtype", "room"), [("bfloat16", 2**8), ("float16", 2**11)])
def test_a_reset_is_proved_no_further_than_it_outweighs_the_count(dtype, room):
    network = hardwire.compile(RESETS, "relu", dtype=dtype)
    reach = verify(RESETS, network, method="prove").max_length
    assert room // 2 - 4 <= reach <= room // 2
    assert network.accepts(["a"] * (reach - 1) + ["r"])
    assert not network.accepts(["a"] * (room // 2 + 1) + ["r"])
    assert verify(RESETS, hoping(network, room), method="prove").max_length <= room // 2 + 1


def test_a_weak_reset_fails_far_from_the_start():
    def weaken(tensors):
        tensors["rnn.weight_ih_l0"][tensors["rnn.weight_ih_l0"] < -9] = -500

    network = edited(hardwire.compile(RESETS, "relu"), weaken)
    assert not network.accepts("a^501 r")
    assert verify(RESETS, network, method="prove").max_length < 502
    assert verify(RESETS, network).verdict == "refuted"


def test_a_hidden_readout_unit_that_wakes_between_the_corners():
    """A tent over n from 99 to 101 is 0 both at the near end of n >= 1 and at the far end."""
    network = hardwire.compile(RESETS, "relu")
    tensors, up = dict(network.tensors), np.array(network.units) == "relu(n)"
    row, bias = tensors.pop("readout.weight")[0], tensors.pop("readout.bias")[0]
    tensors |= {
        "readout.0.weight": np.array([row, up, up, up], np.float32),
        "readout.0.bias": np.array([bias, -99, -100, -101], np.float32),
        "readout.2.weight": np.array([[1, 1, -2, 1]], np.float32),
        "readout.2.bias": np.array([-0.5], np.float32),
    }
    network = hardwire.Network(network.metadata, tensors)
    assert [network.accepts(f"a^{n}") for n in (0, 1, 99, 100, 101)] == [1, 0, 0, 1, 0]
    assert verify(RESETS, hoping(network, 4096), method="prove").max_length < 100


@pytest.mark.parametrize("name", ["anbn", "anb2n"])
def test_z3_agrees_and_a_longer_claim_is_rejected(name, tmp_path):
    machine, path = example(name), tmp_path / "proof"
    network = hardwire.compile(machine, "relu", dtype="bfloat16")
    assert verify(machine, network, proof=path).verdict == "proved"
    assert "z3 agrees" in check_proof(path, machine, network, z3=True).detail
    proof = json.loads(path.read_text())
    for key, value in [("max_length", 600), ("max_length", None), ("tolerance", 0.5), ("clip", 9)]:
        path.write_text(json.dumps(proof | {"invariant": proof["invariant"] | {key: value}}))
        with pytest.raises(hardwire.HardwireError, match="rejected"):
            check_proof(path, machine, network)


@pytest.mark.parametrize("machine", [RESETS, example("anb2n"), slow(example("anbncn"))], ids=repr)
def test_no_mutant_is_proved_past_an_error(machine):
    runs = [[s for s in machine.alphabet for _ in range(n)] for n in (20, 60)]
    long = [(run * 9)[:180] for run in runs] + [["a"] * 60 + ["b"] * 120]
    network = hardwire.compile(machine, "relu", dtype="float16")
    proved, erring = try_mutants(machine, network, Trials(machine, 6, long), random.Random(0), 40)
    assert erring >= 10
    assert proved < 40 - erring + 1
