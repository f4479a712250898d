"""Verdicts and answers do not depend on the narrower arithmetic that the caller has allowed."""

import subprocess
import sys

import pytest
import torch

import hardwire
from hardwire.networks.precision import full_precision
from hardwire.verify import verify

NOTHING = hardwire.parse("dfa none\nalphabet a b\nstart q\nq -> q on any")


def wrong_unless_narrowed():
    """Its logit is 64 * 1.003 - 64.1, which is not above 0 in bfloat16."""
    rnn, readout = torch.nn.GRU(2, 64), torch.nn.Linear(64, 1)
    for parameter in rnn.parameters():
        parameter.data.zero_()
    rnn.bias_ih_l0.data[64:128], rnn.bias_ih_l0.data[128:] = -200, 12
    readout.weight.data[:], readout.bias.data[:] = 1.003, -64.1
    return hardwire.from_torch(rnn, readout, inputs=["a", "b"])


@pytest.mark.parametrize("method", ["auto", "enumerate", "search"])
def test_autocast_is_ignored_and_left_on(method):
    network = wrong_unless_narrowed()
    with torch.autocast("cpu"):
        assert network.to_torch()(torch.tensor([[0]])).item() <= 0
        assert verify(NOTHING, network, method=method, max_length=3).counterexample == ("a",)
        assert network.accepts("ab")
        assert torch.is_autocast_enabled("cpu")


def precisions():
    cpu, gpu = torch.backends.mkldnn, torch.backends.cudnn
    leaves = cpu.matmul, cpu.conv, cpu.rnn, torch.backends.cuda.matmul, gpu.conv, gpu.rnn
    return [leaf.fp32_precision for leaf in leaves]


def test_products_are_wide_until_the_last_user_leaves(monkeypatch):
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    with full_precision():
        with full_precision():
            assert set(precisions()) == {"ieee"}
        assert set(precisions()) == {"ieee"}
    assert set(precisions()) == {"tf32"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [
        "torch.set_float32_matmul_precision('medium')",
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.backends.mkldnn.matmul.fp32_precision = 'bf16'",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
    ],
)
def test_either_kind_of_setting_is_ignored_and_kept(setting):
    """In a process of its own, since torch cannot unset some of these."""
    script = f"""import runpy, torch
test = runpy.run_path({__file__!r})
{setting}
before, seen = test["precisions"](), set()
torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.update(test["precisions"]()))
for device in ["cpu"] + ["cuda"] * torch.cuda.is_available():
    network = test["wrong_unless_narrowed"]()
    assert not test["verify"](test["NOTHING"], network, method="enumerate", device=device)
assert (seen, test["precisions"]()) == ({{"ieee"}}, before)
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
