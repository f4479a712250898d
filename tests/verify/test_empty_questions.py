"""A verdict must not sound like more than was asked, and a question must ask something."""

import json
import random
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import hardwire
from hardwire.networks.metadata import Metadata, Wiring
from hardwire.verify import check_proof, verify

from support.common import example, strings_up_to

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


def regex(pattern):
    return hardwire.parse(f'regex r\nalphabet a b\npattern "{pattern}"')


@pytest.mark.parametrize(
    ("machine", "head", "options"),
    [
        (A_STAR, "accept", {"within": regex("a?"), "min_length": 2}),
        (A_STAR, "accept", {"within": regex("aaa+"), "max_length": 2}),
        (A_STAR, "accept", {"within": regex("(aa)*"), "min_length": 3, "max_length": 3}),
        (example("anbn"), "accept", {"within": regex("(aaa)*"), "min_length": 10**15}),
        (regex(".*"), "accept", {"errors": "false-accepts"}),
        (A_STAR, "accept", {"errors": "false-rejects", "within": regex(".*b")}),
        (example("anbn"), "accept", {"errors": "false-rejects", "within": regex("a+|b.*")}),
        (example("anbn"), "accept", {"errors": "false-rejects", "min_length": 7, "max_length": 7}),
        (A_STAR, "next", {"within": regex("b.*"), "min_length": 1}),
        (regex("ab?"), "next", {"min_length": 3}),
        (regex(".*"), "next", {"errors": "false-accepts"}),
        (hardwire.parse(ENDLESS), "lm", {"within": regex("abb.*"), "min_length": 3}),
    ],
)
def test_a_question_about_no_string_is_refused(machine, head, options, tmp_path):
    network, path = hardwire.compile(machine, head=head), tmp_path / "proof"
    assert verify(machine, network, proof=path)
    for method in ("auto", "enumerate", "search"):
        with pytest.raises(hardwire.HardwireError, match="about no string"):
            verify(machine, network, method=method, **options)
    with pytest.raises(hardwire.HardwireError, match="about no string"):
        check_proof(path, machine, network, **options)


def test_just_the_empty_questions_are_refused():
    rng, strings, refused = random.Random(0), strings_up_to("ab", 6), 0
    patterns = ["a*", "(ab)*", "(aaa)*b", "a|bb", ".*", "(..)*", "b.?", ".*a"]
    machines = {pattern: regex(pattern) for pattern in patterns}
    for _ in range(150):
        key, scope = rng.choices(patterns, k=2)
        first, last = sorted(rng.choices(range(7), k=2))
        errors = rng.choice(["both", "false-accepts", "false-rejects"])
        asked = any(
            first <= len(text) <= last
            and re.fullmatch(scope, text)
            and errors != ("false-accepts" if re.fullmatch(key, text) else "false-rejects")
            for text in map("".join, strings)
        )
        options = {"within": machines[scope], "min_length": first, "max_length": last}
        with nullcontext() if asked else pytest.raises(hardwire.HardwireError, match="no string"):
            assert verify(machines[key], machines[key], errors=errors, **options)
        refused += not asked
    assert 30 < refused < 120


def test_a_proof_about_no_string_is_rejected(cli):
    hardwire.compile(A_STAR).save("n.safetensors")
    A_STAR.save("m.machine")
    regex("").save("w.machine")
    files = "m.machine", "n.safetensors"
    assert cli("verify", *files, "--within", "w.machine", "--min-length", "1")[0] == 2
    assert cli("verify", *files, "--within", "w.machine", "--proof", "p")[0] == 0
    proof = json.loads(Path("p").read_text())
    proof["invariant"]["min_length"] = 1
    Path("p").write_text(json.dumps(proof))
    status, _, err = cli("check-proof", "p", *files)
    assert (status, "about no string" in err) == (2, True)
