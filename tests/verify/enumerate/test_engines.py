"""The kernels and the GPU's code against the stock module, on every string of some subtrees."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.networks.metadata import Metadata
from hardwire.networks.runtime import Runtime
from hardwire.verify.enumerate import engines
from hardwire.verify.enumerate.device import Device
from hardwire.verify.enumerate.kernels import native
from hardwire.verify.enumerate.kernels.growth import Growth
from hardwire.verify.enumerate.kernels.lanes import Kernels
from hardwire.verify.subjects import rounding
from hardwire.verify.subjects.equations import Equations

from support.common import compiled, edited


def stock(kind, layers=1, logits=1, inner=0, embedded=False, tokens=3, **options):
    torch.manual_seed(0)
    extra = {"nonlinearity": "relu"} if kind == "relu" else {}
    module = {"gru": nn.GRU, "lstm": nn.LSTM}.get(kind, nn.RNN)
    rnn = module(4 if embedded else tokens, 7, layers, **extra)
    readout = nn.Linear(inner or 7, logits)
    readout = nn.Sequential(nn.Linear(7, inner), nn.ReLU(), readout) if inner else readout
    options |= {"h0": torch.rand(layers, 7), "inputs": [*"abc", None, None][:tokens]}
    options |= {"c0": torch.rand(layers, 7)} if kind == "lstm" else {}
    return hardwire.from_torch(
        rnn, readout, nn.Embedding(tokens, 4) if embedded else None, **options
    )


def stack_rnn(tokens=3, **wiring):
    torch.manual_seed(0)
    tensors = {n: 3 * t.numpy() for n, t in hardwire.StackRNN(tokens, 6, 3).state_dict().items()}
    wired = hardwire.networks.metadata.Wiring(inputs=(*"abc", None, None)[:tokens], **wiring)
    metadata = Metadata("stack-rnn", tuple("abc"), "accept", tuple("uvwxyz"), wiring=wired)
    return hardwire.Network(metadata, tensors)


ENDS = {"tokens": 5, "before": (3,), "after": (4, 3, 4)}
NETWORKS = {
    **{kind: lambda kind=kind: stock(kind) for kind in ("srnn", "relu", "gru", "lstm")},
    **{
        f"{kind}, all options": lambda kind=kind: stock(kind, 3, 2, 9, True, accept_class=0, **ENDS)
        for kind in ("srnn", "relu", "gru", "lstm")
    },
    "next": lambda: stock("gru", logits=5, head="next", outputs=["c", None, "", "a", "b"]),
    "lm": lambda: stock("gru", logits=4, head="lm", threshold=0.1),
    "stack": stack_rnn,
    "stack with ends": lambda: stack_rnn(**ENDS),
    **{f"stack of {n}": lambda n=n: stack_rnn(stack_depth=n) for n in (1, 2)},
    "sparse lstm": lambda: compiled("anbncn"),
    "sparse stack": lambda: compiled("marked-palindrome"),
}


def on_gpu(network, alphabet):
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return engines.engine_for(network, alphabet, "cuda")


def on_cpu(network, alphabet):
    return Device(network, alphabet, "cpu")


@pytest.mark.parametrize("make", [Kernels, on_cpu, on_gpu])
@pytest.mark.parametrize("name", NETWORKS)
def test_an_engine_gives_the_stock_module_s_scores(name, make):
    network = NETWORKS[name]()
    engine, runtime = make(network, network.alphabet[::-1]), Runtime(network)
    symbols = range(len(network.alphabet))
    endings = [ending for n in (1, 2, 3) for ending in product(symbols, repeat=n)]
    for count, length in [(1, 0), (3 * native.LANES + 1, 5)]:
        roots = np.random.default_rng(0).integers(len(symbols), size=(count, length))
        parts = [np.broadcast_arrays(x, s[:, None]) for x, s in engine.subtrees(roots, 3)]
        scores, slack = np.concatenate(parts, -1)
        assert (
            np.median(slack) < 2e-3 or "sparse" in name
        )  # whose gains leave some strings in doubt
        for n in (1, 2, 3):
            rows = [row for row, ending in enumerate(endings) if len(ending) == n]
            strings = np.array([[*root, *endings[row]] for row in rows for root in roots])
            real = runtime.whole(symbols[-1] - strings).reshape(len(rows), count, -1)
            off = np.abs(scores[rows] - real.transpose(0, 2, 1))
            assert (off <= slack[rows]).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_padded_strings_on_the_equations_and_on_the_copies(name):
    network, rng = NETWORKS[name](), np.random.default_rng(0)
    strings, lengths = rng.integers(3, size=(20, 6)), rng.integers(1, 7, size=20)
    real = Runtime(network).prefixes(strings, np.arange(7))[np.arange(20), lengths]
    exact = Equations(network, network.alphabet).scores(strings, lengths)
    np.testing.assert_allclose(exact, real, rtol=0, atol=2e-4 if "sparse" in name else 2e-6)
    ours, torchs = (
        np.ptp([real, *make(network, network.alphabet).copies(strings, lengths)], axis=0).max(1)
        for make in (Kernels, on_cpu)
    )
    np.testing.assert_allclose(ours, torchs, rtol=0.05, atol=2e-6)
    assert ours.max() > 0


@pytest.mark.parametrize("kind", ["srnn", "gru"])
def test_activations_keep_their_relative_accuracy_and_saturate(kind, monkeypatch):
    monkeypatch.setattr(rounding, "NUDGE", 0)
    x = torch.logspace(-30, 2.5, 200)
    x = torch.cat([x, -x, torch.tensor([0, -88.4, -88.6, 3e4])])
    rnn, readout = (nn.RNN if kind == "srnn" else nn.GRU)(len(x), 1, bias=False), nn.Linear(1, 1)
    rnn.weight_hh_l0.data[:], rnn.weight_ih_l0.data[:] = 0, 0
    rnn.weight_ih_l0.data[0 if kind == "srnn" else 1] = x  # a GRU then gives sigmoid(x) * h0
    readout.weight.data[:], readout.bias.data[:] = 1, 0
    network = hardwire.from_torch(rnn, readout, h0=torch.ones(1, 1))
    ((ours, _),) = Kernels(network, network.alphabet).subtrees(np.zeros((1, 0), np.int64), 1)
    true = (torch.tanh if kind == "srnn" else torch.sigmoid)(x.double())
    np.testing.assert_allclose(ours.ravel(), true, rtol=2e-6, atol=1e-38)
    assert np.array_equal(ours.ravel()[x.abs() > 110], true.float()[x.abs() > 110])


def test_a_relu_that_grows_is_not_vouched_for():
    network = edited(stock("relu"), lambda tensors: tensors["rnn.weight_hh_l0"].fill(9))
    kernels = Kernels(network, network.alphabet)
    assert np.isfinite(next(kernels.subtrees(np.zeros((1, 0), np.int64), 1))[1]).all()
    assert np.isinf(next(kernels.subtrees(np.zeros((1, 4), np.int64), 1))[1]).all()


@pytest.mark.parametrize("kind", ["srnn", "relu", "gru", "lstm"])
@pytest.mark.parametrize("gain", [1, 4])
def test_the_worst_case_is_above_the_slack_that_the_second_twin_would_give(kind, gain):
    def scale(tensors):
        tensors["rnn.weight_hh_l0"] *= gain
        tensors["readout.bias"] += 1e4  # so that no doubt sends the second twin down

    network = edited(stock(kind), scale)
    roots = np.random.default_rng(0).integers(3, size=(native.LANES, 4))
    ((_, worst),) = Kernels(network, "abc").subtrees(roots, 3)
    ((_, measured),) = on_cpu(network, "abc").subtrees(roots, 3)
    assert (worst >= measured * 0.99).all()
    assert (worst[-1] > worst[0]).all()


@pytest.mark.parametrize("seed", range(8))
def test_no_pair_of_lstm_states_parts_faster_than_the_worst_case(seed):
    torch.manual_seed(seed)
    lstm, count = nn.LSTM(3, 1 + seed % 2).requires_grad_(False), 20_000
    lstm.weight_hh_l0.uniform_(-3, 3)
    lstm.weight_ih_l0.uniform_(-3, 3)
    network = hardwire.from_torch(lstm, nn.Linear(lstm.hidden_size, 1))
    factors = Growth(network, "lstm", 0).factors(3, 1)[0]
    state = torch.rand(2, 1, count, lstm.hidden_size, dtype=torch.float64) * 2 - 1
    shift = torch.randn_like(state)
    shift *= 1e-6 / shift.square().sum((0, 3), keepdim=True).sqrt()
    inputs = torch.eye(3).double()[torch.randint(3, (3, count))]
    here, there = (lstm.double()(inputs, tuple(s))[0] for s in (state, state + shift))
    grown = (here - there).norm(dim=2).amax(1).numpy() / 1e-6
    assert (grown <= factors[1:]).all()
    assert grown[0] > factors[1] / 12


def test_what_the_kernels_do_not_know_is_left_to_torch():
    both_ways = hardwire.from_torch(nn.GRU(3, 2, bidirectional=True), nn.Linear(4, 1))
    for network in (both_ways, compiled("parity", dtype="float64")):
        assert engines.engine_for(network, network.alphabet, "cpu") == ""
    huge = edited(stock("gru"), lambda tensors: tensors["rnn.bias_hh_l0"].fill(2**17))
    assert engines.engine_for(huge, huge.alphabet, "cpu") == ""
    assert isinstance(engines.kernels_for(compiled("parity", "gru"), "01"), Kernels)


def test_tf32_is_off_while_the_device_runs_and_is_then_put_back():
    def precision():
        return torch.backends.cudnn.rnn.fp32_precision

    device, seen = on_cpu(stock("gru"), "abc"), set()
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.add(precision())):
        list(device.subtrees(np.zeros((1, 1), np.int64), 1))
    assert (seen, precision()) == ({"ieee"}, "tf32")


@pytest.mark.slow
def test_the_compiled_kernels_are_kept_and_a_damaged_copy_is_replaced(tmp_path, monkeypatch):
    def compiles():
        code = "from hardwire.verify.enumerate.kernels import native\n"
        code += "native.address('run'); import sys\n"
        code += "sys.exit('hardwire.verify.enumerate.kernels.cells' in sys.modules)"
        return subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [compiles(), compiles()] == [1, 0]
    (path,) = (tmp_path / "hardwire").iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    assert [compiles(), compiles()] == [1, 0]


@pytest.mark.parametrize("name", [name for name in NETWORKS if "stack" not in name])
def test_the_kernels_run_whole_strings(name):
    network = NETWORKS[name]()
    strings = np.random.default_rng(0).integers(3, size=(native.LANES + 1, 35))
    real = Runtime(network).prefixes(strings, np.arange(36))
    scores, slack = Kernels(network, network.alphabet).along(strings, measured=True)
    assert (np.abs(scores - real).max((1, 2)) <= slack).all()
    assert np.median(slack) < 2e-3 or "sparse" in name
