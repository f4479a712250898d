"""Bidirectional stock modules: running, loading, enumeration, search, compiling and proof."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.verify import check_proof, verify

from support.common import example

STRINGS = [s for n in range(5) for s in product(range(2), repeat=n)]


def stock_logit(rnn, readout, string, read_at="ends"):
    if not string:
        return readout.bias.item()
    outputs, state = rnn(nn.functional.one_hot(torch.tensor(string), 2).float())
    h_n = state[0] if isinstance(state, tuple) else state
    return readout(h_n[-2:].flatten() if read_at == "ends" else outputs[-1]).item()


@pytest.mark.parametrize("read_at", ["ends", "last"])
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("stock", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_checkpoint_runs_as_the_stock_module_does(stock, layers, read_at, tmp_path):
    torch.manual_seed(layers)
    rnn, readout = stock(2, 3, layers, bidirectional=True), nn.Linear(6, 1)
    readout.bias.data -= stock_logit(rnn, readout, (0, 1, 1), read_at) + 1e-3
    torch.save(nn.ModuleDict({"encoder": rnn, "fc": readout}).state_dict(), tmp_path / "n.pt")
    network = hardwire.load(tmp_path / "n.pt", describe={"read_at": read_at, "activation": "tanh"})
    network.save(tmp_path / "n.safetensors")
    expected = [stock_logit(rnn, readout, string, read_at) for string in STRINGS]
    padded = torch.tensor([[*string, *[-100] * (4 - len(string))] for string in STRINGS])
    for same in (
        network,
        hardwire.load(tmp_path / "n.safetensors"),
        hardwire.from_torch(rnn, readout, read_at=read_at),
    ):
        logits = same.to_torch()(padded, [len(string) for string in STRINGS])
        assert logits.tolist() == pytest.approx(expected, abs=1e-6)
    assert [network.accepts(map(str, s)) for s in STRINGS] == [logit > 0 for logit in expected]

    parity = example("parity")
    wrong = [s for s, x in zip(STRINGS, expected, strict=True) if (x > 0) != sum(s) % 2]
    verdict = verify(parity, network, method="enumerate", max_length=4, count=len(STRINGS))
    assert set(dict(verdict.counterexamples)) == {tuple(map(str, s)) for s in wrong}


def test_only_a_bidirectional_network_has_a_read_at():
    with pytest.raises(hardwire.HardwireError, match="only a bidirectional"):
        hardwire.from_torch(nn.RNN(2, 3), nn.Linear(3, 1), read_at="last")


def test_layers_that_run_different_ways_are_refused():
    layers = [nn.GRU(2, 3), nn.GRU(3, 3, bidirectional=True)]
    with pytest.raises(hardwire.HardwireError, match="no use for"):
        hardwire.from_torch(layers, nn.Linear(3, 1))


def window(k):
    """The k-th symbol from the end is 1, as a DFA of 2^k states. Its reverse needs k + 1."""
    moves = [f"q{n} -> q{(2 * n + b) % 2**k} on {b}" for n in range(2**k) for b in (0, 1)]
    accept = " ".join(f"q{n}" for n in range(2 ** (k - 1), 2**k))
    return hardwire.parse("\n".join(["dfa w\nalphabet 0 1\nstart q0", f"accept {accept}", *moves]))


@pytest.mark.parametrize("target", ["srnn", "relu", "gru", "lstm"])
def test_a_small_reverse_compiles_backwards_and_is_proved(target, tmp_path):
    machine = window(6)
    network = hardwire.compile(machine, target, dtype="float16", bidirectional=True)
    one_way = hardwire.compile(machine, target, dtype="float16")
    assert len(network.units) <= 18 < 64 <= len(one_way.units)
    stock = {"gru": nn.GRU, "lstm": nn.LSTM}.get(target, nn.RNN)
    rnn = stock(
        2,
        len(network.units) // 2,
        bidirectional=True,
        **({"nonlinearity": "relu"} if target == "relu" else {}),
    )
    module = nn.ModuleDict({"rnn": rnn, "readout": nn.Linear(len(network.units), 1)})
    tensors = {name: torch.tensor(tensor).float() for name, tensor in network.tensors.items()}
    initial = tuple(tensors.pop(n, torch.zeros(2, rnn.hidden_size))[:, None] for n in ("h0", "c0"))
    module.load_state_dict(tensors)
    for string in product(range(2), repeat=7):
        inputs = nn.functional.one_hot(torch.tensor(string), 2).float()[:, None]
        h_n = rnn(inputs, initial)[1][0] if target == "lstm" else rnn(inputs, initial[0])[1]
        assert (module["readout"](h_n.flatten()).item() > 0) == string[-6]
    verdict = verify(machine, network, method="prove", proof=tmp_path / "p")
    assert (verdict.verdict, verdict.max_length) == ("proved", None)
    assert check_proof(tmp_path / "p", machine, network).verdict == "proved"


def test_the_reverse_language_is_not_proved_in_its_place():
    network = hardwire.compile(window(3), bidirectional=True)
    third = hardwire.parse('regex third\nalphabet 0 1\npattern "..1.*"')
    assert verify(third, network).verdict == "refuted"
    assert verify(third, hardwire.compile(third, bidirectional=True)).verdict == "proved"
    assert verify(window(3), network.rewired(read_at="last")).verdict == "refuted"
    ends_in_1 = hardwire.parse('regex e\nalphabet 0 1\npattern "1..1"')
    other = hardwire.parse('regex o\nalphabet 0 1\npattern ".1.."')
    assert verify(other, network, within=ends_in_1).verdict == "proved"
    assert verify(other, network, within=third).verdict == "refuted"


def test_no_mutant_is_proved_past_an_error():
    machine, rng, outcomes = window(3), np.random.default_rng(0), set()
    network = hardwire.compile(machine, "gru", bidirectional=True)
    for _ in range(60):
        name = rng.choice(list(network.tensors))
        tensor = network.tensors[name].copy()
        tensor.flat[rng.integers(tensor.size)] += rng.choice([-300, -1, 1, 300])
        mutant = replace(network, tensors={**network.tensors, name: tensor})
        proved = verify(machine, mutant, method="prove").verdict == "proved"
        wrong = verify(machine, mutant, method="enumerate", max_length=8).verdict == "refuted"
        outcomes.add((proved, wrong))
    assert {(True, False), (False, True)} <= outcomes
    assert (True, True) not in outcomes


def test_the_command_takes_regular_machines_only(cli):
    status, out, _ = cli("compile", "example:parity", "--bidirectional", "-o", "n.pt")
    assert (status, "proved in float32 for all lengths" in out) == (0, True)
    status, _, err = cli("compile", "example:anbn", "--bidirectional", "-o", "n.pt")
    assert (status, "takes a regular machine" in err) == (2, True)
