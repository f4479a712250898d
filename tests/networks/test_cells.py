"""`from_step`: the traced graph is the cell, and only right cells are proved."""

import ctypes
import random
from collections import Counter, deque
from contextlib import suppress
from contextvars import ContextVar
from itertools import count, product

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune

import hardwire
from hardwire import HardwireError, from_step
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.external import side_effects
from hardwire.networks.graph import NoRule
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.equations import Equations

from support.common import example, slow

PARITY = example("parity")
ODD = 1 if PARITY.accepts("1") else -1
# The last a or b was an a.
LATCH = hardwire.parse('regex latch\nalphabet a b c\npattern "[abc]*ac*"\n')


def linear(weight, bias=None):
    layer = nn.Linear(len(weight[0]), len(weight), bias is not None)
    layer.weight.data = torch.tensor(weight).float()
    if bias is not None:
        layer.bias.data = torch.tensor(bias).float()
    return layer


class MinGRU(nn.Module):
    machine, start = LATCH, torch.tensor([[-1.0]])

    def __init__(self):
        super().__init__()
        self.gate, self.new = linear([[9, 9, -200]], [0]), linear([[1, -1, -1]], [0])
        self.out = linear([[1]], [0])

    def forward(self, h, x):
        z = self.gate(x).sigmoid()
        return (1 - z) * h + z * self.new(x)


class SecondOrder(nn.Module):
    machine, start = PARITY, torch.tensor([[1.0, 0.0]])

    def __init__(self):
        super().__init__()
        same = torch.eye(2)
        self.weight = nn.Parameter(torch.stack([same, 1 - same], -1) * 12)
        self.bias, self.out = nn.Parameter(torch.full((2,), -6.0)), linear([[-ODD, ODD]], [0])

    def forward(self, h, x):
        return torch.sigmoid(torch.einsum("ijk,bj,bk->bi", self.weight, h, x) + self.bias)


class Normed(nn.Module):
    """A unit for each pair of state and symbol, of which one is on."""

    machine, start = PARITY, torch.tensor([[1.0, 0.0, 0.0, 0.0]])

    def __init__(self):
        super().__init__()
        even, odd = [1, 0, 0, 1], [0, 1, 1, 0]
        self.mix = linear([[*h, *x] for h in (even, odd) for x in ((1, 0), (0, 1))], [0] * 4)
        self.norm, self.out = nn.LayerNorm(4), linear([[-ODD, ODD, ODD, -ODD]], [0])
        self.norm.weight.data.fill_(12)
        self.norm.bias.data.fill_(-8)

    def forward(self, h, x):
        return self.norm(self.mix(torch.cat([h, x], 1))).sigmoid()


def subject(cell):
    return from_step(cell, cell.start, cell.out)


def errs(cell, string):
    h, alphabet = cell.start, cell.machine.alphabet
    for symbol in string:
        h = cell(h, torch.eye(len(alphabet))[None, alphabet.index(symbol)])
    return bool(cell.out(h) > 0) != cell.machine.accepts(string)


@pytest.mark.parametrize("kind", [Normed, slow(MinGRU), slow(SecondOrder)])
def test_a_right_cell_is_proved_until_it_is_changed(kind):
    network = subject(cell := kind())
    assert verify(cell.machine, network).verdict == "proved"
    assert cell.training
    cell.out.weight.data.neg_()
    assert errs(cell, verify(cell.machine, network).counterexample)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [MinGRU, SecondOrder, Normed])
def test_no_wrong_mutant_is_proved(kind):
    rng, wrong = np.random.default_rng(0), 0
    strings = [s for n in range(6) for s in product(kind.machine.alphabet, repeat=n)]
    strings += [(a, *b * 300) for a, b in product(kind.machine.alphabet, repeat=2)]
    for _ in range(12):
        weights = list((cell := kind()).parameters())
        flat = weights[rng.integers(len(weights))].data.view(-1)
        flat[rng.integers(len(flat))] += rng.choice([-1, 1]) * (1.1 * flat.abs().max() + 1.1)
        if any(errs(cell, string) for string in strings):
            wrong += 1
            assert not verify(cell.machine, subject(cell), method="prove", time=4)
            assert errs(cell, verify(cell.machine, subject(cell), method="search").counterexample)
    assert wrong >= 4


@pytest.mark.slow
def test_a_slow_leak_is_refuted_and_a_proof_file_holds_only_for_its_cell(tmp_path):
    cell, leaky, proof = MinGRU(), MinGRU(), tmp_path / "cell.proof"
    leaky.gate.weight.data[0, 2] = -6
    assert len(verify(LATCH, subject(leaky)).counterexample) > 200
    assert verify(LATCH, subject(cell), proof=proof)
    assert check_proof(proof, LATCH, subject(cell))
    with pytest.raises(HardwireError):
        check_proof(proof, LATCH, subject(leaky))
    assert hardwire.trace(LATCH, subject(cell), "acb").activations["hidden"].shape == (4, 1)
    assert hardwire.report(LATCH, subject(cell)).verdict
    named = from_step(cell, cell.start, cell.out, inputs=LATCH.alphabet)
    assert verify(LATCH, hardwire.extract(named).machine)


def cells():
    """Steps on a state of four units and two symbols, which use every operator with a rule."""
    torch.manual_seed(0)
    a, b, table = nn.Linear(6, 4), nn.Linear(4, 4), nn.Embedding(2, 4)
    gru, lstm, both = nn.GRUCell(2, 4), nn.LSTMCell(2, 2), nn.Bilinear(2, 4, 4)
    norm, rms, drop = nn.LayerNorm(4), nn.RMSNorm(4), nn.Dropout()
    matrices, decay = torch.randn(2, 4, 4), nn.Parameter(torch.randn(4))
    for weight in (*norm.parameters(), *rms.parameters()):
        nn.init.normal_(weight)

    def in_place(h, x):
        h.mul_(0.3)
        h[:, :2] += x
        return drop(h).tanh_()

    def by_hand(h, x):
        d = (h := a(torch.cat([h, x], 1))) - h.mean(-1, keepdim=True)
        return (
            d / (d.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt()
            + h * (h * h + 1).sum(1)[:, None].rsqrt()
        )

    return {
        "gru": lambda h, x: gru(x, h),
        "lstm": lambda h, x: torch.cat(lstm(x, h.chunk(2, 1)), 1),
        "bilinear": lambda h, x: both(x, h),
        "table": lambda h, x: (matrices[x.argmax(1)] @ h[..., None])[..., 0] + table(x.argmax(-1)),
        "lerp": lambda h, x: h.lerp(b(h), a(torch.cat([x, h], 1)).sigmoid()) / 3 + h + h,
        "norms": lambda h, x: (
            norm(h) - rms(h.flip(1)) + functional.layer_norm(h.view(-1, 2, 2), [2]).flatten(1)
        ),
        "ssm": lambda h, x: (
            (-functional.softplus(b(h)) * decay.exp()).exp() * h + functional.silu(h)
        ),
        "corners": lambda h, x: (
            h.clamp(-0.5, 0.2) + h.abs() + functional.leaky_relu(h) - torch.ones_like(h)
        ),
        "gates": lambda h, x: (1 - (z := b(h).sigmoid())) * h + z * (h + z * (h.tanh() - h)),
        "in place": in_place,
        "by hand": by_hand,
    }


@pytest.mark.parametrize("name", [slow(name) for name in cells()])
def test_the_bounds_of_a_trace_hold_the_cell_and_are_tight(name):
    step = cells()[name]
    network = from_step(step, torch.ones(1, 4), lambda h: h[:, 0], inputs=["a", "b"])
    equations, kernel = Equations(network), Intervals(DTYPES["float32"])
    h, x = torch.randn(200, 4), torch.eye(2).repeat(100, 1)
    for radius in 0, 2.0**-10:
        ends = (torch.cat([h + side * radius, x], 1).double().numpy() for side in (-1, 1))
        box = equations.step.run(kernel, Batch.of(Box(*ends))).dense(equations.next)
        inside = h + 0.9 * radius * torch.randn_like(h).sign()
        with network.code.caller.calling("", ""):
            real = step(inside, x).double().numpy()
        assert Box(real, real).within(box).all()
        assert np.median(box.hi - box.lo) < 1e-4 + 50 * radius


def flip(h, x):
    return h * (x[:, :1] - x[:, 1:])


def counting():
    steps = torch.zeros(())
    return lambda h, x: flip(h, x) + 0 * steps.add_(1)


def clamping(h, x):
    h = flip(h, x)
    h.data = h.clamp(-9, 9)
    return h


def catching(h, x):
    with suppress(Exception):
        h = h * (float(h.abs().max()) < 9)
    return flip(h, x)


def leaking(h, x):
    return flip(h, x) if torch.compiler.is_exporting() else flip(h, x) - 1e-6


def squeezing(h, x):
    """Alone it adds up the rows of a square, and in a batch the columns."""
    square = (h[..., None] * torch.tensor([[0.0, 1.0], [0.0, 0.0]])).squeeze()
    return flip(square.sum(1)[..., 1].reshape(-1, 1), x)


class Tiring(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = torch.zeros(())  # no buffer, so the exporter takes it for a constant

    def forward(self, h, x):
        self.calls = self.calls + 1
        return flip(h, x) * (1 - (self.calls - 1e5).relu())


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (clamping, "`.data`"),
        (catching, "catches an error"),
        (leaking, "does not compute"),
        (squeezing, "varies with the batch"),
        (Tiring(), "`calls` from call to call"),
    ],
)
def test_a_trace_that_is_not_the_cell_is_refused(step, why):
    with pytest.raises(NoRule, match=why):
        from_step(step, torch.ones(1, 1), lambda h: h, inputs=["0", "1"]).graph()


def ageing(late):
    """Parity, beside a unit that passes 0.9 after 230 symbols. `late` may then spoil it."""

    def step(state, x):
        h, age = flip(state[:, :1], x), 0.99 * state[:, 1:] + 0.01
        return torch.cat([late(h, age, state), h, age, age], 1)[:, ::2]

    return step


def guarded(h, age, _):
    return h.abs() if not torch.compiler.is_compiling() and age.max() > 0.9 else h


def untraced(h, age, _):
    return h if torch.compiler.is_exporting() else h.where(age < 0.9, 1)


def unchosen(h, age, _):
    return (h - 1e3 * (age - 0.9).relu(), h)[torch.compiler.is_exporting()]


def printing(h, age, _):
    return h.abs() if "0.9" in str(age) else h


def strided(h, age, state):
    return h if state.is_contiguous() else h.where(age < 0.9, 1)


def chunking(h, age, _):
    h.unsafe_chunk(1, 1)[0].sub_(1e3 * (age - 0.9).relu())
    return h


def sharing(state, x):
    state.contiguous().neg_()
    return flip(-state[:, :1], x).repeat(1, 4)[:, ::2]


def overlapping(state, x):
    """The first entry becomes 0, and only then is it taken from the second."""
    both = state[:, :1].repeat(1, 2)
    both -= both[:, :1].expand_as(both)
    return flip(state - both[:, 1:], x)


def expanding(state, x):
    """Three entries share one place, which is filled with 0. The exporter takes 1 off thrice."""
    one = torch.ones_like(state[:, :1])
    one.expand(-1, 3).fill_(0)
    return flip(state, x) * one / -2


def tagging(state, x):
    steps = getattr(state, "steps", 0) + 1
    state = flip(state, x) if steps < 200 else state.abs()
    state.steps = steps
    return state


WRONG_BUT_TRACED_RIGHT = {
    "guarded": (ageing(guarded), "by `__bool__`"),
    "untraced": (ageing(untraced), "does not compute"),
    "unchosen": (ageing(unchosen), "does not compute"),
    "printing": (ageing(printing), "by `__repr__`"),
    "strided": (ageing(strided), "by `is_contiguous`"),
    "chunking": (lambda state, x: ageing(chunking)(state, x).contiguous(), "`unsafe_chunk`"),
    "sharing": (sharing, "not contiguous"),
    "overlapping": (overlapping, "`sub_` writes over"),
    "expanding": (expanding, "`fill_` writes over"),
    "tagging": (tagging, "`steps` from call to call"),
    "rolling": (lambda state, x: flip(state.roll(3, 0), x), "mixes the strings"),
}
QUICK = "guarded", "untraced", "tagging", "overlapping", "expanding"


@pytest.mark.parametrize("name", [n if n in QUICK else slow(n) for n in WRONG_BUT_TRACED_RIGHT])
def test_a_wrong_cell_whose_trace_is_right_is_not_proved(name):
    (step, why), start = WRONG_BUT_TRACED_RIGHT[name], torch.tensor([[1.0, 0.0]])
    strings = torch.from_numpy(np.random.default_rng(0).integers(2, size=(300, 4)))
    state, right = start.repeat(4, 1), []
    for symbols, ones in zip(strings, strings.cumsum(0), strict=True):
        state = step(state, torch.eye(2)[symbols])
        right.append(torch.equal(state[:, 0] < 0, ones % 2 == 1))
    assert not all(right)
    verdict = verify(PARITY, from_step(step, start, lambda h: -ODD * h[:, 0]), method="prove")
    assert (verdict.verdict, why in verdict.detail) == ("unknown", True)


@pytest.mark.parametrize(
    ("sign", "wanted"), [(1, "unknown"), pytest.param(-1, "proved", marks=pytest.mark.slow)]
)
def test_a_change_in_place_after_an_idle_dropout_reaches_its_argument(sign, wanted):
    def step(h, x):
        functional.dropout(h, training=False).neg_()
        return flip(sign * h, x)

    network = from_step(step, torch.ones(1, 1), lambda h: -ODD * h)
    assert verify(PARITY, network, method="prove").verdict == wanted


def test_a_misreading_that_nothing_foresees_shows_on_a_few_strings(monkeypatch):
    def step(h, x):
        (h := flip(h, x)).unsafe_chunk(1, 1)[0].neg_()
        return h

    monkeypatch.setattr("hardwire.networks.external.exporting.require_known_views", lambda *_: None)
    with pytest.raises(NoRule, match="does not compute"):
        from_step(step, torch.ones(1, 1), lambda h: h, inputs=["0", "1"]).graph()


CALLS = 0


def in_a_global():
    global CALLS
    CALLS += 1
    return CALLS


class InAClass:
    calls = 0

    def __call__(self):
        InAClass.calls += 1
        return self.calls


class InASlot:
    __slots__ = ("calls",)

    def __call__(self):
        self.calls = getattr(self, "calls", 0) + 1
        return self.calls


def counts():
    """Functions whose result changes with each call, by where they keep it."""
    calls, seen, tally, array = 0, deque(), Counter(), np.zeros(1)
    counter, generator, rng = count(), (n for n in range(10**9)), np.random.default_rng(0)
    weight, variable, cell = torch.ones(1), ContextVar("calls"), ctypes.c_long()

    @torch.no_grad()
    def in_a_closure():
        nonlocal calls
        return (calls := calls + 1)

    return {
        "global": lambda: in_a_global(),
        "closure": in_a_closure,
        "class": InAClass(),
        "slot": InASlot(),
        "deque": lambda: seen.append(None) or len(seen),
        "dict": lambda: tally.update("a") or tally["a"],
        "array": lambda: np.add(array, 1, out=array).item(),
        "tensor": lambda: setattr(weight, "n", getattr(weight, "n", 0) + 1) or weight.n,
        "context": lambda: variable.set(variable.get(0) + 1) and variable.get(),
        "buffer": lambda: setattr(cell, "value", cell.value + 1) or cell.value,
        "iterator": lambda: next(counter),
        "generator": lambda: next(generator),
        "random": lambda: random.expovariate(1),
        "numpy's random": lambda: rng.exponential(),
    }


@pytest.mark.parametrize("kept_in", counts())
def test_a_cell_that_counts_its_calls_is_run_but_not_proved(kept_in):
    calls = counts()[kept_in]

    def step(h, x):
        return flip(h, x) if calls() < 10**8 else h

    network = from_step(step, torch.ones(1, 1), lambda h: -ODD * h)
    assert "from call to call" in verify(PARITY, network, method="prove").detail
    assert verify(PARITY, network, max_length=2).verdict == "checked"


def test_what_a_cell_reaches_ends_at_our_own_code_and_at_a_limit(monkeypatch):
    monkeypatch.setattr(side_effects, "_MOST_OBJECTS", 1000)
    assert side_effects.Reachable(lambda: MinGRU.machine).changed() is None
    history = [[n] for n in range(1000)]
    network = from_step(lambda h, x: history and flip(h, x), torch.ones(1, 1), lambda h: -ODD * h)
    assert "objects, such as `history`" in verify(PARITY, network, method="prove").detail


@pytest.mark.parametrize(
    "change",
    [
        lambda h: h * (1 - len(h) // 100),
        slow(lambda h: -h if len(h) == 2 else h),
        slow(lambda h: h if h.shape[0] % 64 else -h),
        slow(lambda h: h if h.numel() < 10**6 else -h),
        slow(lambda h: h * (1 - torch.ones(len(h), 1).tril(-100))),
    ],
)
def test_a_cell_that_singles_out_a_size_of_batch_is_not_proved(change):
    network = from_step(lambda h, x: change(flip(h, x)), torch.ones(1, 1), lambda h: -ODD * h)
    assert "varies with the batch" in verify(PARITY, network, method="prove").detail
    assert "len" not in globals()


@pytest.mark.slow
def test_a_cell_may_be_pruned_and_use_the_size_of_its_batch_in_shapes():
    same = prune.identity(linear([[1]]), "weight")

    def step(h, x):
        return flip(same(h), x).view(len(h), -1) + torch.zeros(x.size(0), 1)

    assert verify(PARITY, from_step(step, torch.ones(1, 1), lambda h: -ODD * h)).verdict == "proved"


@pytest.mark.slow
def test_a_harmless_squeeze_is_proved():
    weight = torch.tensor([-ODD, 0.0])
    assert verify(PARITY, from_step(flip, torch.ones(1, 2), lambda h: h.squeeze() @ weight))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "why"),
    [
        (lambda h, x: flip(h, x).sign(), "the operation `sign`"),
        (lambda h, x: flip(h, x) if h.abs().max() < 9 else h, "control flow"),
        (lambda h, x: torch.from_numpy(flip(h, x).numpy()), "cannot trace"),
        (lambda h, x: flip(h, x).half().float(), "float16"),
        (lambda h, x: flip(h, x) + 1e-9 * h.sum(0), "mixes the strings"),
        (lambda h, x: flip(h, x) if len(h) > 1 else flip(h, x) * 1, "varies with the batch"),
        (lambda h, x: h if torch.compiler.is_exporting() else flip(h, x), "does not compute"),
        (counting(), "in place|cannot trace"),
    ],
)
def test_a_cell_that_cannot_be_traced_is_still_run(step, why):
    network = from_step(step, torch.ones(1, 1), lambda h: -ODD * h, inputs=["0", "1"])
    with pytest.raises(NoRule, match=why) as refusal:
        network.graph()
    assert str(refusal.value) in verify(PARITY, network, method="prove").detail
    assert verify(PARITY, network, max_length=4).verdict == "checked"


@pytest.mark.parametrize(
    ("step", "state", "readout", "cause"),
    [
        (flip, torch.ones(2), nn.Identity(), "batch of one"),
        (lambda h, x: (h, h), torch.ones(1, 1), nn.Identity(), "the step takes"),
        (lambda h, x: h.double(), torch.ones(1, 1), nn.Identity(), "to float64"),
        (lambda h, x: h + torch.rand_like(h), torch.ones(1, 1), nn.Identity(), "not deterministic"),
        (lambda h, x: (-h).log(), torch.ones(1, 1), nn.Identity(), "NaN"),
        (nn.GRUCell(5, 1), torch.ones(1, 1), nn.Identity(), "in its step"),
        (flip, torch.ones(1, 1), torch.sum, "logits of shape"),
    ],
)
def test_bad_cells_get_no_verdict(step, state, readout, cause):
    with pytest.raises(HardwireError, match=cause):
        verify(PARITY, from_step(step, state, readout))
