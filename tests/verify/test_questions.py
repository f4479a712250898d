"""Narrower questions (`within`, `errors`), two machines, and `next` and `lm` heads."""

import pytest
import torch
from torch import nn

import hardwire
from hardwire.verify import check_proof, verify
from hardwire.verify.specification import Question

from support.common import compiled, example, strings_up_to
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
    assert "no false-accept on any string of any length within" in str(checked)
    assert str(pattern("1+0*")) in checked.detail
    path.write_text(path.read_text().replace("false-accepts", "both"))
    with pytest.raises(hardwire.HardwireError, match="output may be wrong"):
        check_proof(path, machine, network)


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

    question = Question(hardwire.parse(naive.text), outputs=tuple(naive.alphabet))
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
    question = Question(example("anbncn"), outputs=("a", "b", "c", ""))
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
