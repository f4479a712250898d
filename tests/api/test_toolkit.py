"""The commands' work from Python, and the same results either way."""

import json
import pickle
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader, Dataset, Subset

import hardwire
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.networks.architectures.registry import ARCHITECTURES

from support.common import compiled, example
from support.drawing import needs_dot

COIN = "pdfa coin\nalphabet h t\nstart q\nstop q with 0.2\nq -> q on any with 0.4"


def test_a_sample_labels_each_prefix(cli):
    data = hardwire.sample(example("anbn"), 40, 8, seed=3)
    assert isinstance(data, Dataset)
    assert len(data) == 40
    for string, (symbols, labels) in zip(data.strings, data, strict=True):
        text = "".join(data.alphabet[n] for n in symbols)
        assert tuple(text) == string
        wanted = [text[:n] == "a" * (n // 2) + "b" * (n // 2) for n in range(len(text) + 1)]
        assert labels.tolist()[1:] == wanted[1:]
        assert labels[0] == example("anbn").accepts("")
    flags = "--count", 40, "--max-length", 8, "--seed", 3
    assert cli("sample", "example:anbn", *flags)[1] == f"{data}\n"
    assert pickle.loads(pickle.dumps(data))[5][1].equal(data[5][1])
    data.save("data")
    with pytest.raises(hardwire.HardwireError, match="not empty"):
        data.save("data")


def test_a_plain_loader_pads_with_labels_that_are_ignored():
    data = hardwire.sample(example("dyck2"), 12, 9)
    symbols, labels = next(iter(DataLoader(Subset(data, range(12)), batch_size=12)))
    assert (labels != -100).sum(1).tolist() == [len(string) + 1 for string in data.strings]
    logits = compiled("dyck2").to_torch(prefixes=True)(symbols)
    assert ((logits > 0) == labels)[labels != -100].all()


def test_a_language_models_labels_are_the_next_symbols():
    with pytest.warns(hardwire.HardwireWarning, match="were cut"):
        data = hardwire.sample(hardwire.parse(COIN), 30, 4)
    assert all(labels[:-1].equal(symbols) for symbols, labels in data)
    assert {int(labels[-1]) for symbols, labels in data if len(symbols) < 4} == {2}
    assert -100 in [labels[-1] for _, labels in data]
    assert hardwire.train(data, "gru", head="lm", epochs=1).network.head == "lm"


@pytest.mark.parametrize("head", ["accept", "next"])
@pytest.mark.parametrize("name", [*ARCHITECTURES, "bidirectional", "before", "after"])
def test_the_logits_of_every_prefix_are_those_of_the_prefix_alone(name, head):
    design = Design(name if name in ARCHITECTURES else "gru", head, 4)
    if name == "bidirectional":
        design = Design("lstm", head, 4, bidirectional=True)
    network = fresh_network(design, ("a", "b"), 0)
    if name in ("before", "after"):
        network = network.rewired(inputs=("a", "b"), **{name: (1, 0)})
    symbols = torch.randint(2, (3, 5), generator=torch.Generator().manual_seed(0))
    module, alone = network.to_torch(prefixes=True), network.to_torch()
    wanted = torch.stack([alone(symbols[:, :n]) for n in range(6)], 1)
    torch.testing.assert_close(module(symbols), wanted)
    torch.testing.assert_close(module(symbols[:, :0]), wanted[:, :1])
    assert module(symbols).requires_grad


def test_training_gives_the_commands_network(cli):
    outcome = hardwire.train(example("parity"), "gru", hidden=4, count=50, epochs=2, seed=1)
    assert (outcome.epochs, outcome.ending, list(Path().iterdir())) == (2, "epochs", [])
    flags = "--arch gru --hidden 4 --count 50 --epochs 2 --seed 1 -o net.pt"
    cli("train", "example:parity", *flags.split())
    saved = hardwire.load("net.pt").tensors
    assert all((saved[name] == tensor).all() for name, tensor in outcome.network.tensors.items())


def test_a_network_is_trained_on_a_sample_and_its_machine_extracted():
    machine = example("tomita1")
    outcome = hardwire.train(hardwire.sample(machine, 300, 8), "gru", hidden=4, repair_to=8)
    assert outcome.verdict
    found = hardwire.extract(outcome.network, max_length=8)
    assert found.verdict
    assert hardwire.verify.verify(machine, found.machine)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: hardwire.train(m, "gru", epoch=3), "did you mean epochs"),
        (lambda m: hardwire.train(m, "gru", batch=0), "--batch must be a whole number from 1"),
        (lambda m: hardwire.train(m, "gru", rate=-1), "--rate cannot be negative"),
        (lambda m: hardwire.train(m, "gru", init=compiled("parity")), "--arch does not apply"),
        (lambda m: hardwire.train(hardwire.sample(m, 2, 2), "gru", count=5), "already drawn"),
        (lambda m: hardwire.train("example:parity", "gru"), "expected a machine, a sample or"),
        (lambda m: hardwire.sample(m, 0, 5), "count must be positive"),
        (lambda m: hardwire.sample("example:parity", 1, 5), "expected a Machine or a Network"),
        (lambda m: hardwire.classify(compiled("parity")), "expected a Machine, not Network"),
        (lambda m: hardwire.extract(m), "not Machine"),
        (lambda m: hardwire.report(m, compiled("parity"), "page.txt"), "must end in .html"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(hardwire.HardwireError, match=message):
        call(example("parity"))


def test_classify_gives_the_commands_answers(cli):
    found = hardwire.classify(example("parity"), architectures=False)
    assert found.classes["star_free"].holds is False
    printed = cli("classify", "example:parity", "--no-architectures", "--json")[1]
    assert json.loads(printed) == json.loads(json.dumps(found.to_json()))


@needs_dot
def test_a_report_has_its_verdict_and_its_page(tmp_path):
    found = hardwire.report(example("tomita1"), compiled("parity"), tmp_path / "page.html")
    assert found.verdict.verdict == "refuted"
    assert (tmp_path / "page.html").read_text("utf-8") == found.html
