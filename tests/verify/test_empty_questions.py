"""A verdict must not sound like more than was asked, and a question must ask something."""

import json

import numpy as np
import pytest

import hardwire
from hardwire.networks.metadata import Metadata, Wiring
from hardwire.verify import check_proof, verify

A_STAR = hardwire.parse("dfa d\nalphabet a b\nstart p\naccept p\np -> p on a")
ENDLESS = "pdfa p\nalphabet a b\nstart p\np -> q on a with 1\nq -> p on b with 1"


def allowing_all(**wiring):
    shapes = {"weight_ih_l0": (1, 2), "weight_hh_l0": (1, 1), "bias_ih_l0": 1, "bias_hh_l0": 1}
    tensors = {f"rnn.{name}": np.zeros(shape, "float32") for name, shape in shapes.items()}
    tensors |= {
        "readout.weight": np.zeros((3, 1), "float32"),
        "readout.bias": np.ones(3, "float32"),
    }
    metadata = Metadata("srnn", ("a", "b"), "next", ("u",), wiring=Wiring(**wiring))
    return hardwire.Network(metadata, tensors)


@pytest.mark.parametrize(
    "text",
    [
        ENDLESS,
        "counter c\nalphabet a b\ncounters n\nstart p\naccept p if n < 0\np -> p on a do n += 1",
        "pda p\nalphabet a b\nstart p\naccept p if top == y\np -> p on a do push x",
        "dfa d\nalphabet a b\nstart p\np -> p on a",
    ],
)
def test_a_machine_that_accepts_nothing_has_no_next_symbols(text):
    with pytest.raises(hardwire.HardwireError, match="accepts no string"):
        verify(hardwire.parse(text), allowing_all())


def test_a_symbol_without_an_output_is_named(tmp_path):
    network, proof = allowing_all(outputs=("a", None, "")), tmp_path / "proof"
    for verdict in (verify(A_STAR, network, proof=proof), check_proof(proof, A_STAR, network)):
        assert (verdict.verdict, verdict.head) == ("proved", "next")
        assert "what may follow every prefix of an accepted string" in str(verdict)
        assert 'for want of an output: ["b"]' in str(verdict)
    assert verify(A_STAR, allowing_all()).verdict == "refuted"


def test_a_proof_cannot_keep_to_no_strings(tmp_path):
    network, path = hardwire.compile(A_STAR), tmp_path / "proof"
    verify(A_STAR, network, proof=path)
    within = "dfa nothing\nalphabet a b\nstart p"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"within": within}))
    with pytest.raises(hardwire.HardwireError, match="accepts no string"):
        check_proof(path, A_STAR, network)


def test_a_proof_that_names_an_unknown_state_is_rejected(tmp_path):
    machine, path = hardwire.parse(ENDLESS), tmp_path / "proof"
    network = hardwire.compile(machine)
    assert verify(machine, network, proof=path).verdict == "proved"
    proof = json.loads(path.read_text())
    proof["invariant"]["views"][1][0][0][0] = "nowhere"
    path.write_text(json.dumps(proof))
    with pytest.raises(hardwire.HardwireError, match="names no state"):
        check_proof(path, machine, network)
