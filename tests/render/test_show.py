"""`show`, plots and notebooks."""

import random
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import hardwire
from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.render.labels import layers
from hardwire.render.pictures import picture_of
from hardwire.render.wording import claim
from hardwire.verify import Verdict, verify

from support.common import ROOT, compiled, example
from support.drawing import AWKWARD, awkward_machine, needs_dot, ring, texts


@needs_dot
def test_a_diagram_shows_states_moves_and_acceptance(cli, tmp_path):
    assert cli("show", "example:anbn", "-o", "anbn.svg")[:2] == (0, "wrote anbn.svg\n")
    drawn = texts((tmp_path / "anbn.svg").read_bytes())
    assert {"up", "down", "accepts if n == 0", "on a do n += 1"} <= set(drawn)
    assert cli("show", "example:anbn", "-o", "anbn.PNG")[0] == 0
    assert (tmp_path / "anbn.PNG").read_bytes().startswith(b"\x89PNG")


@needs_dot
def test_names_stay_text():
    machine = awkward_machine()
    drawn = texts(picture_of(machine, "svg"))
    assert all(drawn.count(name) == 2 for name in AWKWARD)
    network = hardwire.compile(machine)
    assert {'symbol "$x$"', 'symbol "<img src=x>"'} <= set(texts(picture_of(network, "svg")))
    assert {"$x$", "<b>"} <= set(
        texts(picture_of(hardwire.trace(machine, network, AWKWARD), "svg"))
    )


@needs_dot
def test_a_large_machine_gives_an_excerpt(cli, tmp_path):
    ring(40).save("ring.machine")
    assert cli("show", "ring.machine", "-o", "ring.svg")[0] == 0
    drawn = texts((tmp_path / "ring.svg").read_bytes())
    assert "An excerpt: 24 states and 48 moves are left out." in drawn
    out = cli("show", "ring.machine")[1]
    assert out.startswith("DFA ring: 40 states, 2 symbols, 80 moves\n")
    assert out.endswith("… and 45 more lines\n")


def test_each_weight_stands_under_its_own_names():
    lstm = torch.nn.LSTM(5, 3, num_layers=2, bidirectional=True)
    parts = lstm, torch.nn.Linear(6, 1), torch.nn.Embedding(2, 5)
    found = {layer.title: layer for layer in layers(hardwire.from_torch(*parts))}
    assert [*found][::5] == ["embedding", "readout"]
    layer = found["rnn, layer 1_reverse"]
    assert layer.rows == tuple(f"layer 1 backward unit {n}" for n in range(3))
    assert layer.parts[0].columns[3] == "layer 0 backward unit 0"
    assert np.array_equal(layer.parts[0].values, lstm.weight_ih_l1_reverse.detach())

    (readout,) = (layer for layer in layers(compiled("parity")) if layer.title == "readout")
    weights = zip(readout.parts[0].columns, readout.parts[0].values[0], strict=True)
    assert {name for name, w in weights if w and name != "running"} == {
        "even -> odd on 1",
        "odd -> odd on 0",
    }


@pytest.mark.parametrize("target", ARCHITECTURES)
def test_every_architecture_has_a_name_for_each_row_and_column(target):
    if target.endswith("-stack"):
        network = hardwire.load(ROOT / f"tests/frozen/network-1-{target}.safetensors")
    else:
        machine = example("dyck1" if target == "transformer" else "tomita4")
        network = hardwire.compile(
            machine, target, head="next" if target == "feedforward" else None
        )
    parts = [(layer, part) for layer in layers(network) for part in layer.parts]
    assert sum(part.values.size for _, part in parts) == network.parameters
    for layer, part in parts:
        assert part.values.shape == (len(layer.rows) * len(layer.gates or "-"), len(part.columns))
        assert "row 0" not in layer.rows


def test_a_large_network_gives_an_excerpt(cli, tmp_path):
    hardwire.from_torch(torch.nn.RNN(2, 300), torch.nn.Linear(300, 1)).save("big.pt")
    assert "rnn.weight_hh_l0  300 x 300" in cli("show", "big.pt")[1]
    assert cli("show", "big.pt", "-o", "big.svg")[0] == 0
    titles = "\n".join(texts((tmp_path / "big.svg").read_bytes()))
    assert "rnn, layer 0: the first 32 of 300 rows and 20 of 300 columns" in titles


def test_a_missing_tool_gives_its_install_command(cli, tmp_path, monkeypatch):
    (tmp_path / "kept.svg").write_text("<svg>mine</svg>")
    monkeypatch.setenv("PATH", "")
    status, _, error = cli("show", "example:anbn", "-o", "kept.svg")
    assert status == 2
    assert "apt install graphviz" in error
    monkeypatch.setitem(sys.modules, "graphviz", None)
    assert 'pip install ".[draw]"' in cli("show", "example:anbn", "-o", "kept.svg")[2]
    assert 'pip install ".[draw]"' in example("anbn")._repr_mimebundle_()["text/plain"]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<svg>mine</svg>"]


@needs_dot
def test_notebooks():
    machine, network = example("parity"), compiled("parity")
    assert "even" in texts(machine._repr_mimebundle_()["image/svg+xml"])
    assert "running" in texts(network._repr_mimebundle_()["image/svg+xml"])
    empty = hardwire.parse('dfa none\nalphabet "<b>"\nstart p\np -> p on any')
    one = hardwire.parse('dfa one\nalphabet "<b>"\nstart p\naccept q\np -> q on any')
    page = verify(empty, one)._repr_mimebundle_()["text/html"]
    assert "refuted" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_drawn_verdict_claims_no_more_than_the_printed_one():
    lengths = {"min_length": 0, "max_length": 9, "dtype": "float32"}
    verdict = Verdict(verdict="checked", head="next", engine="a GPU", **lengths)
    assert claim(verdict) == f"C{str(verdict)[1:]}."
    page = verdict._repr_mimebundle_()["text/html"]
    assert "what may follow every prefix of an accepted string" in page
    assert "a GPU, and not on stock torch alone" in page
    string = tuple(random.Random(0).choices("ab", k=10**4))
    refuted = replace(verdict, verdict="refuted", counterexample=string, fragile=True)
    drawn = refuted._repr_mimebundle_()
    assert drawn["text/plain"].endswith("… (length 10,000)")
    assert "within rounding of zero" in drawn["text/html"]


@pytest.mark.parametrize("string", ["", "ba"])
def test_a_plot_of_a_string_with_nothing_to_show(string, tmp_path):
    hardwire.trace(example("anbn"), compiled("anbn"), string).save(tmp_path / "plot.svg")
    assert "Counter n" in texts((tmp_path / "plot.svg").read_bytes())
