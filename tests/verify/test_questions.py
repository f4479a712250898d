"""Narrower questions (`within`, `errors`), two machines, and `next` and `lm` heads."""

import shutil

import pytest
import torch
from torch import nn

import hardwire
from hardwire.verify import check_proof, verify
from hardwire.verify.specification import Question

from support.common import ROOT, compiled, example, strings_up_to
from support.naive import RANDOM


def pattern(text):
    return hardwire.parse(f'regex r\nalphabet 0 1\npattern "{text}"')


@pytest.mark.parametrize("method", ["auto", "enumerate", "prove", "search"])
@pytest.mark.parametrize("as_network", [False, True])
@pytest.mark.parametrize(
    ("options", "witness"),
    [
        ({"errors": "false-accepts"}, "00"),
        ({"errors": "false-rejects"}, "111"),
        ({"within": pattern("1+0*")}, "111"),
        ({"within": pattern("1+0*"), "errors": "false-accepts"}, None),
        ({"within": pattern(".?")}, None),
    ],
)
def test_within_and_errors(options, witness, as_network, method):
    subject = pattern("1{0,2}|00")
    verdict = verify(
        pattern("1*"),
        hardwire.compile(subject) if as_network else subject,
        method=method,
        max_length=9,
        **options,
    )
    if witness and method == "prove" and as_network:
        assert (verdict.verdict, verdict.max_length) == ("unknown", len(witness) - 1)
    elif witness:
        assert ("".join(verdict.counterexample), verdict.shortest) == (witness, True)
    else:
        assert verdict.verdict == ("proved" if method in ("auto", "prove") else "checked")


def test_a_proof_keeps_its_restriction(tmp_path):
    machine, network, path = pattern("1*"), hardwire.compile(pattern("1{0,2}|00")), tmp_path / "p"
    assert verify(machine, network, within=pattern("1+0*"), errors="false-accepts", proof=path)
    checked = check_proof(path, machine, network, z3=True)
    assert checked.verdict == "unknown"
    assert "no false-accept on any string of any length within" in str(checked)
    assert str(pattern("1+0*")) in checked.detail
    path.write_text(path.read_text().replace("false-accepts", "both"))
    with pytest.raises(hardwire.HardwireError, match="output may be wrong"):
        check_proof(path, machine, network)


PDFA = """pdfa p
alphabet 0 1
start p
p -> q on 0 with {}
p -> q on 1 with {}
q -> q on 1 with 0.5
stop q with 0.5"""
ENDS_IN_1 = [
    pattern(".*1"),
    hardwire.parse("pda w\nalphabet 0 1\ndepth 1\nstart p\naccept q\np -> p on 0 1\np -> q on 1"),
]


@pytest.mark.parametrize("within", ENDS_IN_1, ids=["regex", "pda"])
@pytest.mark.parametrize("method", ["auto", "enumerate", "prove", "search"])
@pytest.mark.parametrize("to", ["srnn", "feedforward"])
@pytest.mark.parametrize("head", ["next", "lm"])
def test_within_judges_every_prefix_of_its_strings(head, to, method, within):
    """Each network is wrong at the empty prefix alone, which `within` does not accept."""
    if head == "lm":
        machine, other = (hardwire.parse(PDFA.format(*row)) for row in [(0.5, 0.5), (0.25, 0.75)])
    else:
        machine, other = pattern("01*"), pattern("[01]1*")
    network = hardwire.compile(other, to, head=head)
    options = {"within": within, "method": method, "max_length": 6}
    verdict = verify(machine, network, **options)
    assert (verdict.verdict, verdict.counterexample) == (
        ("unknown", None) if method == "prove" else ("refuted", ())
    )
    assert verify(machine, network, min_length=1, **options)


def test_within_leaves_out_other_prefixes(tmp_path):
    machine, network = pattern("0+|1+"), hardwire.compile(pattern("0+|1[01]*"), head="next")
    assert verify(machine, network, within=pattern("0*1")).counterexample == ("1",)
    verdict = verify(machine, network, within=pattern("(000)+"), proof=tmp_path / "p")
    assert "of any length, along the strings of <text>" in str(verdict)
    assert check_proof(tmp_path / "p", machine, network, within=pattern("(00)+"), z3=True)
    assert not check_proof(tmp_path / "p", machine, network, within=pattern("0*1"))


def test_two_pdfas_are_compared_at_every_prefix():
    machine, other = (hardwire.parse(PDFA.format(*row)) for row in [(0.5, 0.5), (0.25, 0.75)])
    assert verify(machine, other, within=pattern(".*1")).counterexample == ()


def test_a_released_proof_that_skipped_prefixes_establishes_no_more():
    """It judged the prefixes that its machine accepts. The network is wrong at another."""
    machine, within, path = pattern("01*"), pattern(".*1"), ROOT / "tests/frozen/within-1.proof"
    network = hardwire.load(path.with_name("within-1.safetensors"))
    for options in ({}, {"within": within}):
        verdict = check_proof(path, machine, network, **options)
        assert verdict.verdict == "unknown"
        assert "but not at every prefix" in str(verdict)
    assert check_proof(path, machine, network, within=pattern("01*"), min_length=2)


def test_released_progress_that_skipped_prefixes_is_not_believed(tmp_path):
    path = shutil.copy(ROOT / "tests/frozen/within-1.progress", tmp_path)
    network = hardwire.load(ROOT / "tests/frozen/within-1.safetensors")
    options = {"within": pattern(".*1"), "method": "enumerate", "max_length": 12}
    assert verify(pattern("01*"), network, resume=path, **options).counterexample == ()


def test_marking_homework(cli):
    example("tomita4").save("key.dot")
    pattern("(1|01|001)*0{0,2}").save("right.jff")
    pattern("(1|01|001)*0?").save("wrong.att")
    status, out, _ = cli("verify", "key.dot", "right.jff", "wrong.att", "absent.jff")
    rows = out.splitlines()
    assert (status, len(rows)) == (2, 3)
    assert "proved: they agree on every string of any length" in rows[0]
    assert "differ on 0 0 (length 2, a shortest); key.dot accepts it; wrong.att rejects" in rows[1]


def test_other_machines_are_enumerated():
    head = 'pda p\nalphabet "(" ")"\nstart q\naccept q if empty\n'
    verdict = verify(
        example("dyck1"), hardwire.parse(head + 'q -> q on "(" do push x\nq -> q on ")" do pop')
    )
    assert (verdict.verdict, verdict.max_length) == ("checked", 19)


def legal(question, prefix):
    position = question.start
    for symbol in prefix:
        position = question.step(position, symbol)
    return question.expected(position)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", RANDOM)
def test_legal_symbols_against_a_naive_search(kind, seed):
    naive = RANDOM[kind](seed)

    def completes(config):
        level = [config] if config else []
        for _ in range(9):
            if any(map(naive.final, level)):
                return True
            level = list(
                {
                    repr(c): c for b in level for s in naive.alphabet if (c := naive.step(b, s))
                }.values()
            )
        return False

    question = Question(hardwire.parse(naive.text), outputs=tuple(naive.alphabet), head="next")
    for prefix in strings_up_to(naive.alphabet, 2):
        config = naive.start()
        for symbol in prefix:
            config = naive.step(config, symbol)
        answers = [
            (1 if completes(naive.step(config, s)) else -1) * completes(config)
            for s in naive.alphabet
        ]
        assert list(legal(question, prefix)) == answers


def test_legality_that_no_guard_states():
    question = Question(example("anbncn"), outputs=("a", "b", "c", ""), head="next")
    assert legal(question, "a" * 300 + "b" * 299) == (-1, 1, -1, -1)
    assert legal(question, "a" * 300 + "b" * 300) == (-1, -1, 1, -1)
    assert legal(question, "aabbcc") == (-1, -1, -1, 1)
    assert legal(question, "abb") == (0, 0, 0, 0)


def predictor(rows, **describe):
    """For (10)*: its one unit is -1 after a 1, and 1 otherwise."""
    rnn, readout = nn.RNN(2, 1, bias=False), nn.Linear(1, len(rows), bias=False)
    rnn.load_state_dict(
        {"weight_ih_l0": torch.tensor([[20, -20]]), "weight_hh_l0": torch.zeros(1, 1)}
    )
    readout.load_state_dict({"weight": torch.tensor(rows)[:, None]})
    return hardwire.from_torch(rnn, readout, h0=torch.ones(1), **describe)


def test_a_next_head_is_judged_on_prefixes_of_accepted_strings(tmp_path):
    machine, network = example("tomita2"), predictor([-3, 3, 3], head="next")
    assert verify(machine, network, proof=tmp_path / "p").max_length is None
    assert check_proof(tmp_path / "p", machine, network, z3=True)
    assert verify(machine, network, method="enumerate", max_length=60).verdict == "checked"
    assert [network.accepts(s) for s in ("1010", "101", "110")] == [True, False, False]
    verdict = verify(machine, predictor([-3, 3, -3], head="next"), min_length=1)
    assert verdict.counterexamples == ((("1",), {"0": True, "1": False, "": False}),)
    assert verify(machine, predictor([-3, 3, -3], head="next", outputs=["0", "1", None]))


def test_a_language_model_is_read_through_its_threshold():
    machine = example("tomita2")
    assert verify(machine, predictor([-3, 3, 3], head="lm", threshold=0.1), max_length=20)
    assert verify(machine, predictor([-3, 3, 3], head="lm", threshold=0.6)).counterexample == ()
    assert verify(machine, predictor([-3, 3, 3], head="lm", threshold=1e-3)).verdict == "refuted"
    with pytest.raises(hardwire.HardwireError, match="needs a `threshold`"):
        verify(machine, predictor([-3, 3, 3], head="lm"))


@pytest.mark.parametrize(
    ("within", "cause"),
    [
        (str(example("flare/majority")), "regular machine"),
        ('regex r\nalphabet a b\npattern "a*"', "has no symbol a b"),
        ("dfa none\nalphabet 0 1\nstart q", "accepts no string"),
    ],
)
def test_restrictions_that_are_refused(within, cause):
    with pytest.raises(hardwire.HardwireError, match=cause):
        verify(example("parity"), compiled("parity"), within=hardwire.parse(within))
