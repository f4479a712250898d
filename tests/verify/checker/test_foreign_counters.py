"""Other people's hand-set counters: a start token, no hints, and a counter behind output gates."""

import math

import msgspec
import pytest
import torch

import hardwire
from hardwire.verify import check_proof, verify

from support.common import example

LARGE = 127.0


def language_model(start_count=0.0, step_down=1.0):
    """An a^n b^n model after Lan, Chemla and Katzir (2024). Its cells come to hold 1, 1 and the
    count, and each token opens the output gate of one of them."""
    rnn, readout = torch.nn.LSTM(3, 3), torch.nn.Linear(3, 3)
    weight, _, bias, _ = (parameter.data.zero_() for parameter in rnn.parameters())
    bias[:6], bias[9:], weight[9:] = LARGE, -LARGE, 2 * LARGE * torch.eye(3)
    weight[6:9] = LARGE * torch.tensor([[1, 0, 0], [1, 0, 0], [start_count, 1, -step_down]])
    chances = torch.tensor([[0.3, 0.7, 0], [0, 0.7, 0.3], [0, 0, 1], [1, 0, 0]])
    logits = (chances + 2**-14).log()
    readout.bias.data, readout.weight.data = logits[3], (logits[:3] - logits[3]).T / math.tanh(1)
    wiring = {"inputs": [None, "a", "b"], "before": [0], "outputs": ["", "a", "b"]}
    return hardwire.from_torch(rnn, readout, head="lm", threshold=0.005, **wiring)


def test_it_is_proved_for_as_long_as_float32_counts(tmp_path):
    machine, network, path = example("anbn"), language_model(), tmp_path / "proof"
    verdict = verify(machine, network, method="prove", proof=path)
    assert (verdict.verdict, verdict.max_length) == ("proved", 2**24)
    assert check_proof(path, machine, network, z3=True).verdict == "proved"


@pytest.mark.slow
def test_it_is_refuted_in_bfloat16():
    verdict = verify(example("anbn"), language_model(), dtype="bfloat16")
    assert (verdict.verdict, verdict.max_length) == ("refuted", 256)


@pytest.mark.parametrize(
    "fault", [{"start_count": 1}, {"start_count": -0.004}, {"step_down": 0.01}]
)
def test_a_wrong_one_is_not_proved_even_by_the_right_one_s_invariant(fault, tmp_path):
    machine, wrong, path = example("anbn"), language_model(**fault), tmp_path / "proof"
    assert verify(machine, wrong, method="enumerate", max_length=12).verdict == "refuted"
    verify(machine, language_model(), method="prove", proof=path)
    forged = msgspec.json.decode(path.read_bytes())
    forged["network"] = hardwire.verify.proofs.network_digest(wrong)
    path.write_bytes(msgspec.json.encode(forged))
    with pytest.raises(hardwire.HardwireError, match=r"hold the start|invariant|drift"):
        check_proof(path, machine, wrong)
