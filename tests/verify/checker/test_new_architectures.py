"""An architecture that is only registered is proved from its graph, or else is not proved."""

import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.networks.architectures.interface import Architecture
from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.networks.graph import Graph, State, each, given, linear, read_out
from hardwire.networks.metadata import Metadata
from hardwire.networks.modules.recognizer import Cell
from hardwire.networks.network import Network
from hardwire.verify import check_proof, verify

from support import floats

LAST = hardwire.parse('regex last\nalphabet a b c\npattern "[abc]*ac*"')
FIRST = hardwire.parse('regex first\nalphabet a b c\npattern "c*a[abc]*"')


class MinGRU(Architecture):
    """h' = z h + (1 - z) f(W x), where z = sigmoid(V x). One Linear gives both sums."""

    def __init__(self, activation):
        self.activation = activation

    def layout(self, layout):
        layout.hidden = layout.units = layout.size("h0", 0, 1)
        layout.tokens, layout.shapes["h0"] = layout.size("both.weight", 1), (layout.hidden,)
        layout.linear("both", 2 * layout.hidden, layout.tokens)
        layout.readout(layout.hidden)

    def module(self, sizes, readout):
        def step(module, tokens, hidden):
            gate, new = module.both(torch.eye(sizes.tokens)[tokens]).chunk(2, 1)
            return torch.lerp(getattr(torch, self.activation)(new), hidden, gate.sigmoid())

        both = nn.Linear(sizes.tokens, 2 * sizes.hidden)
        return Cell(step, torch.zeros(sizes.hidden), readout(sizes.hidden), both=both)

    def graph(self, network):
        token, hidden = given("token", network.token_count), given("h", network.hidden)
        sums = linear(network.tensors, "both.", token)
        new = each(self.activation, sums).chunks(2)[1]  # a slice, which no stock layer needs
        after = each("blend", each("sigmoid", sums.chunks(2)[0]), hidden, new)
        state = State(hidden, network.tensors["h0"], after)
        return Graph(token, [state], read_out(network.tensors, hidden))


@pytest.fixture
def latch(monkeypatch):
    """With tanh it holds the last of a and b. The sine of 16 is negative."""

    def build(activation):
        monkeypatch.setitem(ARCHITECTURES, "min-gru", MinGRU(activation))
        tensors = {
            "both.weight": [[-128, -128, 128], [16, -16, 0]],
            "both.bias": [0, 0],
            "h0": [-1],
        }
        tensors |= {"readout.weight": [[1]], "readout.bias": [0]}
        metadata = Metadata("min-gru", LAST.alphabet, "accept", ("last",))
        return Network(metadata, {name: np.float32(t) for name, t in tensors.items()})

    return build


def test_one_made_of_known_operations_is_proved_when_right(latch, tmp_path):
    network = latch("tanh")
    assert floats.logits(network, [0, 2]) == pytest.approx(
        network.to_torch()(torch.tensor([[0, 2]])).item()
    )
    assert verify(LAST, network, proof=tmp_path / "proof").max_length is None
    assert check_proof(tmp_path / "proof", LAST, network, z3=True).verdict == "proved"
    assert verify(FIRST, network).verdict == "refuted"


def test_an_operation_with_no_rule_is_named_and_never_proved(latch, tmp_path):
    verify(LAST, latch("tanh"), proof=tmp_path / "proof")
    network = latch("sin")  # the same weights, and wrong
    verdict = verify(LAST, network, method="prove")
    assert (verdict.verdict, "no rule for the operation `sin`" in verdict.detail) == (
        "unknown",
        True,
    )
    with pytest.raises(hardwire.HardwireError, match="no rule for the operation `sin`"):
        check_proof(tmp_path / "proof", LAST, network)
    assert verify(LAST, network).verdict == "refuted"
