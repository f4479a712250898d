import numpy as np
import pytest
import torch

import hardwire
from hardwire.verify import Interrupted, verify
from hardwire.verify.prover.driver import Proving
from hardwire.verify.subjects.machine import MachineSubject
from hardwire.verify.subjects.network import NetworkSubject

from support.common import compiled, edited, example, strings_up_to
from support.naive import RANDOM


def only(string, alphabet="a b c"):
    moves = "".join(f"q{i} -> q{i + 1} on {symbol}\n" for i, symbol in enumerate(string))
    return hardwire.parse(f"dfa one\nalphabet {alphabet}\nstart q0\naccept q{len(string)}\n{moves}")


NOTHING = hardwire.parse("dfa none\nalphabet a b c\nstart q")


@pytest.mark.parametrize("block", [2, 7, 27])
def test_a_fault_on_any_one_string_is_found(block, monkeypatch):
    monkeypatch.setattr(MachineSubject, "block", block)
    network = hardwire.compile(NOTHING)
    for string in strings_up_to("abc", 4):
        verdict = verify(only(string), network, method="enumerate", max_length=4)
        assert (verdict.counterexample, verdict.shortest) == (string, True)
        assert verdict.max_length == len(string) - 1


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", RANDOM)
def test_the_first_difference_is_the_naive_one(kind, seed):
    ours = RANDOM[kind](seed)
    network = hardwire.compile(hardwire.parse(ours.text))
    theirs = RANDOM[kind](seed)
    theirs.moves = theirs.moves[:-1]
    strings = strings_up_to(ours.alphabet, 6)
    first = next((s for s in strings if ours.accepts(s) != theirs.accepts(s)), None)
    verdict = verify(hardwire.parse(theirs.text), network, method="enumerate", max_length=6)
    assert (verdict.verdict, verdict.counterexample) == (
        "checked" if first is None else "refuted",
        first,
    )


def test_it_runs_the_stored_weights():
    def flip(tensors):
        tensors["readout.weight"] *= -1

    verdict = verify(example("dyck2"), edited(compiled("dyck2"), flip), method="enumerate")
    assert verdict.verdict == "refuted"
    assert not verdict


def test_lengths():
    network = hardwire.compile(NOTHING)
    assert verify(only("ab"), network, method="enumerate", min_length=3, max_length=5)
    assert verify(only("ab"), network, method="enumerate", max_length=1).verdict == "checked"
    assert verify(example("parity"), compiled("parity"), method="enumerate").max_length == 19


def test_one_symbol():
    network = hardwire.compile(only("a" * 700, "a"))
    verdict = verify(only("a" * 900, "a"), network, method="enumerate")
    assert (verdict.counterexample, verdict.shortest) == (("a",) * 700, True)
    assert verify(only("a" * 700, "a"), network, method="enumerate", max_length=2000)


def test_the_alphabet_is_matched_by_name():
    assert verify(
        only("abb", "b a"), hardwire.compile(only("abb", "a b")), method="enumerate", max_length=5
    )
    with pytest.raises(hardwire.HardwireError, match="alphabet"):
        verify(example("anbn"), compiled("parity"))


def test_two_machines_are_compared_over_both_alphabets():
    assert verify(example("anbn"), example("anbncn"), method="enumerate").counterexample == (
        "a",
        "b",
    )
    assert verify(only("a", "a"), only("a", "a c"), method="enumerate", max_length=4)


def answer_as(monkeypatch, logit):
    """Whole strings get `logit(string, batch size)`, while steps get the network's own."""

    def runs(_, symbols):
        strings = ["".join("abc"[n] for n in row) for row in symbols]
        return np.array([[[logit(string, len(strings))] for string in strings]], float)

    monkeypatch.setattr(NetworkSubject, "runs", runs)
    monkeypatch.setattr(NetworkSubject, "replay", lambda _, s: np.full(1, logit("".join(s), 1)))


def test_a_suspect_that_does_not_replay_is_neither_refuted_nor_checked(monkeypatch):
    answer_as(monkeypatch, lambda string, batch: 1 if string == "ab" else -1)
    verdict = verify(only("ab"), hardwire.compile(NOTHING), method="enumerate", max_length=4)
    assert (verdict.verdict, verdict.max_length) == ("unknown", 1)


def test_running_out_of_time_is_unknown():
    verdict = verify(
        example("dyck2"), compiled("dyck2"), method="enumerate", max_length=80, time=0.2
    )
    assert verdict.verdict == "unknown"
    assert verdict.max_length < 80


@pytest.mark.parametrize(("name", "length"), [("tomita3", 10**9), ("anbn", 300), ("dyck1", 100)])
def test_merging_takes_a_saturated_network_far(name, length):
    verdict = verify(example(name), compiled(name), method="enumerate", max_length=length)
    assert (verdict.verdict, verdict.max_length) == ("checked", length)
    assert "merged" in verdict.assumed["runtime"]


def test_merging_keeps_apart_states_that_differ_in_one_bit():
    """This cell falls by one ulp on each a, and the output turns on the fortieth."""
    rnn, readout = torch.nn.RNN(3, 1, nonlinearity="relu", bias=False), torch.nn.Linear(1, 1)
    rnn.weight_ih_l0.data[0], rnn.weight_hh_l0.data[0] = torch.tensor([-(2**-24), 0, 0]), 1
    readout.weight.data[0], readout.bias.data[0] = -1, 1 - 39 * 2**-24
    network = hardwire.from_torch(rnn, readout, h0=torch.ones(1, 1))
    verdict = verify(NOTHING, network, method="enumerate", max_length=99)
    # Shorter strings are within rounding of an error too, and far too many to replay.
    assert (verdict.counterexample, verdict.shortest) == (("a",) * 40, False)


def test_merging_keeps_apart_the_machine_s_positions_and_the_stack_s_depths():
    far = tuple("abc" * 20)
    verdict = verify(only(far), hardwire.compile(NOTHING), method="enumerate", max_length=99)
    assert verdict.counterexample == far
    shallow = hardwire.parse(str(example("dyck2")).replace("start", "depth 5\nstart"))
    verdict = verify(shallow, compiled("dyck2"), method="enumerate", max_length=99)
    assert (len(verdict.counterexample), verdict.shortest) == (12, True)


@pytest.mark.parametrize("first", range(5))
def test_a_string_that_is_too_short_stands_for_no_other(first):
    even = hardwire.parse(
        "dfa even\nalphabet a b c\nstart p\naccept p\np -> q on any\nq -> p on any"
    )
    options = {"method": "enumerate", "min_length": first, "max_length": 9}
    verdict = verify(even, hardwire.compile(NOTHING), **options)
    assert verdict.counterexample == ("a",) * (first + first % 2)


def test_ctrl_c_reports_what_was_established(monkeypatch):
    def scores(self, batch):
        if len(batch[1]) > 8:
            raise KeyboardInterrupt
        return real(self, batch)

    real = MachineSubject.scores
    monkeypatch.setattr(MachineSubject, "scores", scores)
    with pytest.raises(Interrupted) as stop:
        verify(example("parity"), compiled("parity"), method="enumerate", count=2)
    assert (stop.value.verdict.verdict, stop.value.verdict.max_length) == ("unknown", 3)


@pytest.mark.parametrize("string", ["aa", "cabc"])
def test_where_a_hidden_sum_is_huge_every_string_is_run_alone(string, monkeypatch):
    """2^25 + 1 - 2^25 is 0 or 1 by the order of its terms, which may change with the batch."""

    def huge(tensors):
        tensors["rnn.weight_hh_l0"][0, 0] = 2**25

    network = edited(hardwire.compile(NOTHING), huge)
    monkeypatch.setattr(Proving, "prove", lambda _: None)
    answer_as(monkeypatch, lambda text, batch: 1 if (text, batch) == (string, 1) else -1)
    verdict = verify(NOTHING, network, method="enumerate", max_length=4)
    assert (verdict.counterexample, verdict.shortest) == (tuple(string), True)


def test_a_close_call_is_run_alone(monkeypatch):
    def nearly(tensors):
        tensors["readout.weight"][0, 0], tensors["readout.bias"][0] = 1, -1

    network = edited(hardwire.compile(NOTHING), nearly)  # its logit is 0, which rejects
    assert verify(NOTHING, network, method="enumerate", max_length=2).verdict == "checked"
    answer_as(monkeypatch, lambda _, batch: 1e-7 * (batch == 1))
    assert verify(NOTHING, network, method="enumerate", max_length=2).verdict == "refuted"
