"""The linear RNN: compiled, run by its one equation, proved, trained, drawn and stored."""

import random
from itertools import permutations

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.numpy import load_file

import hardwire
from hardwire.verify import verify

from support.common import DTYPES, ROOT, compiled, edited, example, slow, strings_up_to
from support.languages import EVERY, LANGUAGES
from support.wrong import Trials, try_mutants

REGULAR = [name for name, (_, targets) in LANGUAGES.items() if targets == EVERY]


def by_the_equation(path, symbols):
    tensors = load_file(path)
    hidden = tensors["h0"]
    for symbol in symbols:
        hidden = tensors["transition.weight"][symbol] @ hidden
    return tensors["readout.weight"] @ hidden + tensors["readout.bias"]


@pytest.mark.parametrize("name", REGULAR)
def test_regular_machines_compile_and_are_proved(name, tmp_path):
    naive = LANGUAGES[name][0]
    network = hardwire.compile(machine := hardwire.parse(naive.text), "linear")
    network.save(path := tmp_path / "net.safetensors")
    for string in strings_up_to(naive.alphabet, 2) + naive.long_strings(random.Random(0), 30, 6):
        logit = by_the_equation(path, map(network.alphabet.index, string))
        assert (logit[0] > 0) == naive.accepts(string)
    verdict = verify(machine, hardwire.load(path), method="prove")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("head", ["accept", "next", "lm"])
def test_every_head_and_dtype(head, dtype, tmp_path):
    machine = hardwire.load(ROOT / "tests/frozen/machine-1-weather.machine")
    network = hardwire.compile(machine, "linear", head=head, dtype=dtype)
    verdict = verify(machine, network, method="prove", proof=tmp_path / "proof")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert (
        "z3 agrees"
        in hardwire.verify.check_proof(tmp_path / "proof", machine, network, z3=True).detail
    )


@pytest.mark.parametrize("points", [3, slow(5)])
def test_a_symmetric_group_takes_a_unit_for_each_element(points):
    names = {p: "p" + "".join(map(str, p)) for p in permutations(range(points))}
    first = next(iter(names.values()))
    lines = [
        "dfa group",
        f"alphabet {' '.join(names.values())}",
        f"start {first}",
        f"accept {first}",
    ]
    lines += [
        f"{names[p]} -> {names[tuple(q[n] for n in p)]} on {names[q]}" for p in names for q in names
    ]
    network = hardwire.compile(machine := hardwire.parse("\n".join(lines)), "linear")
    verdict = verify(machine, network, method="prove")
    assert (len(network.units), verdict.verdict, verdict.max_length) == (len(names), "proved", None)


def test_a_large_batch_gets_the_same_answers():
    module, symbols = compiled("decimal", "linear").to_torch(), torch.randint(12, (2**14, 3))
    assert torch.equal(module(symbols)[:99], module(symbols[:99]))


def test_a_leak_is_refuted_and_no_mutant_is_proved_past_an_error():
    machine, network, rng = example("tomita3"), compiled("tomita3", "linear"), random.Random(0)
    leaky = edited(
        network, lambda t: np.multiply(t["transition.weight"], 0.999, t["transition.weight"])
    )
    assert verify(machine, leaky).verdict == "refuted"
    long = [tuple(rng.choices(machine.alphabet, [1, 9], k=200)) for _ in range(8)]
    assert min(try_mutants(machine, network, Trials(machine, 6, long), rng, 12)) > 0


def test_onnx(tmp_path):
    compiled("tomita3", "linear").save(path := tmp_path / "net.onnx")
    session, module = onnxruntime.InferenceSession(path), compiled("tomita3", "linear").to_torch()
    for shape in [(3, 0), (0, 3), (9, 4)]:
        symbols = torch.randint(2, shape)
        assert (
            session.run(None, {"symbols": symbols.numpy()})[0].tolist() == module(symbols).tolist()
        )
    assert verify(example("tomita3"), hardwire.load(path)).verdict == "proved"


def test_the_commands(cli):
    parity = "example:parity"
    assert "proved" in cli("compile", parity, "--to", "linear", "-o", "n.safetensors")[1]
    assert (
        cli("verify", parity, "n.safetensors", "--method", "enumerate", "--max-length", 8)[0] == 0
    )
    assert cli("trace", parity, "n.safetensors", "1 0 1")[0] == 0
    status, _, error = cli("compile", "example:anbn", "--to", "linear", "-o", "m.safetensors")
    assert (status, "linear cannot take a machine with one counter" in error) == (2, True)


@pytest.mark.slow
def test_it_learns_parity_and_is_reported(cli):
    assert cli("train", "example:parity", "--arch", "linear", "--hidden", 4, "-o", "n.pt")[0] == 0
    assert (
        cli("verify", "example:parity", "n.pt", "--method", "enumerate", "--max-length", 10)[0] == 0
    )
    assert not cli("report", "example:parity", "n.pt", "--time", 5, "-o", "report.html")[2]
    with open("report.html", encoding="utf-8") as report:
        assert "linear: 4 units" in report.read()


def test_a_state_dict_from_elsewhere(tmp_path):
    flip = torch.tensor([[[1.0, 0], [0, 1]], [[-1, 0], [0, 1]]])
    tensors = {
        "transition.weight": flip,
        "h0": torch.ones(1, 2),
        "out.weight": torch.tensor([[-1.0, 0]]),
    }
    torch.save(tensors, tmp_path / "theirs.pt")
    network = hardwire.load(tmp_path / "theirs.pt")
    assert network.architecture == "linear"
    assert verify(example("parity"), network, method="prove").verdict == "proved"
