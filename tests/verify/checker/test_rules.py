"""The interface that every proof rule shares."""

from typing import get_args

import pytest

import hardwire
from hardwire.verify import verify
from hardwire.verify.checker import certificate
from hardwire.verify.checker.memory.stepping import Stepper
from hardwire.verify.checker.rules.registry import CHECKERS
from hardwire.verify.prover import driver
from hardwire.verify.prover.interface import Prover

from support.common import compiled, edited, example


def test_every_kind_of_proof_has_a_checker_and_its_stored_tag():
    assert set(CHECKERS) == set(get_args(certificate.Proof))
    tags = {kind.__struct_config__.tag for kind in CHECKERS}
    assert tags >= {"nodes", "flags", "windows", "contexts", "averages"}


def test_a_new_prover_gets_nothing_past_the_checker(monkeypatch):
    class Hopeful(Prover):
        def suits(self):
            return True

        def prove(self):
            self.ledger.establish(certificate.Contexts(0, None))

    monkeypatch.setattr(driver, "PROVERS", [Hopeful])
    machine, right = example("tomita4"), compiled("tomita4")
    verdict = verify(machine, right, method="prove")
    assert (verdict.verdict, "feedforward" in verdict.detail) == ("unknown", True)


WIDE = {
    "srnn": "dfa m\nalphabet {}\nstart p\naccept p\np -> q on s290\np -> p on else\nq -> q on any",
    "gru": "nfa m\nalphabet {}\nstart p\naccept r\np -> p on any\np -> q on s290\nq -> r on any",
    "lstm": "counter m\nalphabet {}\ncounters n\nstart p\naccept p if n == 0\n"
    "p -> p on s290 do n += 1\np -> p on s1 do n -= 1\np -> p on else",
}


@pytest.mark.parametrize("target", [*WIDE, "relu"])
def test_a_large_alphabet_is_stepped_in_pieces(target, monkeypatch):
    """Between pieces the clock is looked at, and no piece has a row for every symbol."""

    def made(stepper, *arguments):
        make(stepper, *arguments)
        stepper.rows = 128

    def one_hot(stepper, tokens):
        assert len(set(tokens)) <= 128
        return real(stepper, tokens)

    make, real = Stepper.__init__, Stepper.one_hot
    monkeypatch.setattr(Stepper, "__init__", made)
    monkeypatch.setattr(Stepper, "one_hot", one_hot)
    symbols = " ".join(f"s{n}" for n in range(300))
    machine = hardwire.parse(WIDE.get(target, WIDE["lstm"]).format(symbols))
    network = hardwire.compile(machine, target)
    assert verify(machine, network, method="prove").verdict == "proved"

    def confuse(tensors):
        tensors["rnn.weight_ih_l0"][:, 299] = tensors["rnn.weight_ih_l0"][:, 290]

    assert verify(machine, edited(network, confuse), method="prove").verdict != "proved"
