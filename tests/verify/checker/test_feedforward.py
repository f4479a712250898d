"""The sliding-window network."""

import random
import re

import pytest
import torch
from torch import nn

import hardwire
from hardwire.networks.metadata import Metadata
from hardwire.networks.modules.feedforward import Feedforward
from hardwire.networks.runtime import Runtime
from hardwire.verify import check_proof, verify

from support.common import example, strings_up_to
from support.wrong import mutant


def untrained(head="next", logits=3, seed=0):
    torch.manual_seed(seed)
    module = Feedforward(2, 4, 3, 5, 2, nn.Linear(5, logits))
    tensors = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    metadata = Metadata("feedforward", ("0", "1"), head, tuple(map(str, range(10))))
    return hardwire.Network(metadata, tensors)


@torch.no_grad()
def test_every_way_of_running_it_is_the_stock_modules(tmp_path):
    untrained().save(tmp_path / "net.safetensors")
    network = hardwire.load(tmp_path / "net.safetensors")
    module, runtime = network.to_torch(), Runtime(network)
    first, second = module.layers
    stock = nn.Sequential(
        module.embedding, nn.Flatten(), first, nn.ReLU(), second, nn.ReLU(), module.readout
    )
    for string in strings_up_to((0, 1), 4):
        expected = stock(torch.tensor([(2, 2, 2, *string)[-3:]]))[0].numpy()
        padded, length = torch.tensor([[*string, 1, 0]]), torch.tensor([len(string)])
        state = runtime.start()
        for symbol in padded[0, : len(string), None].numpy():
            state = runtime.step(state, 0 * symbol, symbol)
        for logits in (
            module(padded, length)[0].numpy(),
            network.to_torch(stepwise=True)(padded, length)[0].numpy(),
            runtime.prefixes(padded.numpy(), length.numpy())[0, 0],
            runtime.scores(state)[0],
        ):
            assert logits == pytest.approx(expected, abs=1e-6)


def pattern(text, alphabet="0 1"):
    return hardwire.parse(f'regex r\nalphabet {alphabet}\npattern "{text}"')


@pytest.mark.parametrize(
    ("text", "head", "window"),
    [
        ("[01]*1[01]{2}", "accept", 3),
        ("0|1[01]?|[01]*000", "accept", 3),
        ("[01]*", "accept", 1),
        ("0[^01]", "accept", 1),
        ("(?!.*000)[01]*", "next", 2),
        ("(10)*", "next", 1),
    ],
)
def test_machines_that_the_last_symbols_settle(text, head, window):
    network = hardwire.compile(pattern(text), "feedforward", head=head, dtype="bfloat16")
    strings = strings_up_to("01", 7)
    assert Runtime(network).accepts(strings) == [
        bool(re.fullmatch(text, "".join(s))) for s in strings
    ]
    assert (network.layout.window, verify(pattern(text), network).max_length) == (window, None)


@pytest.mark.parametrize(
    ("name", "head", "cause"),
    [
        ("parity", "next", r"at most 64, to settle(.|\n)*use a recurrent target"),
        ("tomita4", "accept", "strings that end in"),
        ("anbn", "accept", "cannot take a machine with one counter"),
    ],
)
def test_machines_that_remember_more_are_refused(name, head, cause):
    with pytest.raises(hardwire.HardwireError, match=cause):
        hardwire.compile(example(name), "feedforward", head=head)


def test_a_window_that_is_too_short_is_proved_only_until_it_errs(tmp_path):
    machine, path = pattern("(?!.*0{9})[01]*"), tmp_path / "proof"
    network = hardwire.compile(pattern("[01]*"), "feedforward", head="next")
    assert verify(machine, network).counterexample == ("0",) * 8
    assert verify(machine, network, min_length=9, method="prove").max_length == 8
    assert verify(machine, network, max_length=7, proof=path).verdict == "proved"
    assert check_proof(path, machine, network, z3=True).max_length == 7
    path.write_text(path.read_text().replace('"max_length":7', '"max_length":8'))
    with pytest.raises(hardwire.HardwireError, match="may be wrong on 0 0 0 0 0 0 0 0"):
        check_proof(path, machine, network)


def test_the_proof_of_any_weights_ends_where_enumeration_finds_an_error():
    machine, rng, lengths = hardwire.ngram("0 1 1 0\n1 1 1\n0", 4), random.Random(0), set()
    original = hardwire.compile(machine, "feedforward")
    for _ in range(24):
        network = mutant(original, rng)
        error = verify(machine, network, method="enumerate", max_length=4).counterexample
        proof = verify(machine, network, method="prove")
        assert proof.max_length == (None if error is None else len(error) - 1)
        lengths.add(proof.max_length)
    assert len(lengths) > 2
    assert verify(pattern("[01]*"), untrained(), method="prove").verdict == "unknown"
