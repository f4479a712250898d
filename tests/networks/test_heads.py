"""A head's decision is torch's, and a head that is only registered works in every method."""

import math

import numpy as np
import pytest
import torch

import hardwire
from hardwire.cli.options import HEADS as OFFERED
from hardwire.experiments.training.dataset import Teacher, batches
from hardwire.experiments.training.learner import Learner
from hardwire.experiments.training.losses import total_loss
from hardwire.networks.answers import ANSWERS, Answers
from hardwire.networks.heads import HEADS, Decision, Head, by_acceptance, named_columns
from hardwire.networks.metadata import Metadata
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.smt.answers import answer_claims

from support.common import compiled, edited, strings_up_to

# Its state is the last symbol, and it dies on b b.
LAST = hardwire.parse(
    "dfa last\nalphabet a b\nstart p\naccept q\n"
    "p -> q on a\nq -> q on a\nr -> q on a\np -> r on b\nq -> r on b"
)


class WhichState(Head):
    """A logit for each state of a dfa. The right one must be strictly the largest."""

    def outputs(self, alphabet):
        return LAST.states

    def decision(self, network):
        return Decision(named_columns(network), "best")

    def demand(self, machine, state, away, outputs):
        return [int(any(config.state == name for config in state)) for name in outputs]


class NamedState(Answers):
    duty = "name the machine's state"

    def answer(self, outputs, scores):
        return outputs[scores.argmax()]

    def difference(self, output, yes, score, given):
        return f"the machine is in {output}; the network's lead for it is {score:.6g}"


@pytest.fixture
def network(monkeypatch):
    monkeypatch.setitem(HEADS, "state", WhichState())
    monkeypatch.setitem(ANSWERS, "state", NamedState())
    tensors = {
        "rnn.weight_ih_l0": [[32, -32], [-32, 32]],
        "rnn.weight_hh_l0": np.zeros((2, 2)),
        "rnn.bias_ih_l0": [0, 0],
        "rnn.bias_hh_l0": [0, 0],
        "h0": [[-1, -1]],
        "readout.weight": [[-1, -1], [1, 0], [0, 1]],
        "readout.bias": [5, 6, 6],  # all positive, so that no sign could stand in for the largest
    }
    metadata = Metadata("srnn", ("a", "b"), "state", ("after a", "after b"))
    return hardwire.Network(metadata, {k: np.array(v, np.float32) for k, v in tensors.items()})


def tied(tensors):
    tensors["readout.bias"][2] = 4  # after b, all three logits are 5


def test_a_new_head_is_proved_and_checked(network, tmp_path):
    verdict = verify(LAST, network, proof=tmp_path / "p")
    assert (verdict.verdict, verdict.max_length, verdict.head) == ("proved", None, "state")
    assert "z3 agrees" in check_proof(tmp_path / "p", LAST, network, z3=True).detail
    assert verify(LAST, network, method="enumerate", max_length=16).verdict == "checked"
    assert verify(LAST, edited(network, tied), method="prove").max_length == 0


@pytest.mark.parametrize("method", ["auto", "enumerate", "search"])
def test_a_new_head_is_refuted_by_a_tie(network, method):
    verdict = verify(LAST, edited(network, tied), method=method)
    assert verdict.counterexample == ("b",)


def test_a_new_head_is_traced_and_accepts_nothing(network):
    steps = hardwire.trace(LAST, network, "abb").to_json()["steps"]
    assert [step["machine"]["answer"] for step in steps] == ["p", "q", "r", None]
    assert [step["network"]["answer"] for step in steps] == ["p", "q", "r", "r"]
    with pytest.raises(hardwire.HardwireError, match="`state` does not accept"):
        network.accepts("a")


def test_a_new_head_is_trained(network):
    start = edited(network, lambda tensors: tensors["readout.weight"].fill(0))
    assert not verify(LAST, start)
    lessons = Teacher(start).from_machine(LAST, strings_up_to("ab", 3), prefixes=True)
    learner, (batch,) = Learner(start, cpu := torch.device("cpu")), batches(lessons, 64, cpu)
    for _ in range(30):
        learner.learn(batch, rate=0.1, clip=0)
    assert learner.measure([batch]).right == len(lessons)
    assert verify(LAST, learner.network()).verdict == "proved"


def test_what_is_unknown_is_rejected(network, monkeypatch):
    with pytest.raises(hardwire.HardwireError, match="no construction for the head `state`"):
        hardwire.compile(LAST, head="state")
    with pytest.raises(hardwire.HardwireError, match="unknown head nxet"):
        compiled("parity").rewired(head="nxet")
    monkeypatch.setattr(WhichState, "decision", lambda *_: Decision((0, 1, 2), "median"))
    network, ones = network.rewired(), np.ones((1, 3))
    with pytest.raises(hardwire.HardwireError, match="no rule"):
        network.decision.scores(ones)
    with pytest.raises(Rejected, match="no rule"):
        are_right(network, Box(ones, ones), ones)
    with pytest.raises(Rejected, match="no rule"):
        answer_claims(network, ["1.0"] * 3, (1, 0, 0))


def test_the_commands_offer_every_head():
    assert tuple(HEADS) == tuple(ANSWERS) == OFFERED


@pytest.mark.parametrize("accepting", [0, 1])
def test_two_logits_are_decided_as_by_argmax(accepting):
    values = [-math.inf, -1, 0, 5e-324, 2, math.inf, math.nan]
    logits = np.array([(a, b) for a in values for b in values])
    decision = by_acceptance(2, accepting)
    for rows in (logits, *logits[:, None]):
        said = decision.scores(rows)[:, 0] > 0
        assert said.tolist() == (torch.from_numpy(rows).argmax(1) == accepting).tolist()


def test_scores_and_losses_are_torchs():
    logits = torch.randn(50, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    right = torch.arange(50) % 4
    answers, functional = torch.eye(4)[right], torch.nn.functional
    softmax, best = Decision((0, 1, 2, 3), "softmax", 0.25), Decision((0, 1, 2, 3), "best")
    assert softmax.scores(logits.numpy()) == pytest.approx((logits.softmax(1) * 4).log().numpy())
    assert (best.scores(logits.numpy()) > 0).nonzero()[1].tolist() == logits.argmax(1).tolist()
    entropy = functional.cross_entropy(logits, right, reduction="sum").item()
    assert total_loss(softmax, logits, answers, False).item() == pytest.approx(entropy)
    assert total_loss(best, logits, answers, False).item() == pytest.approx(entropy)
    pair, yes = logits[:, :2], right % 2
    entropy = functional.cross_entropy(pair, yes, reduction="sum").item()
    total = total_loss(by_acceptance(2, 1), pair, 2 * yes[:, None] - 1, False)
    assert total.item() == pytest.approx(entropy)
