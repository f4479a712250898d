"""Measures what proofs assume of the arithmetic, through the installed torch modules.

Each probe wires a stock module so that one of its activations shows at an output, and every
result must lie in the box that the proof kernel gives for that input.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.verify.checker.boxes import Batch, Box
from hardwire.verify.checker.intervals import Intervals, Sums

_WIDTH = 19  # leaves a remainder after any vector width, so scalar tails are measured too
_SATURATED = 1024.0


class Measurement(NamedTuple):
    what: str
    values: int
    failures: int
    example: str  # the first failure


def measure(arithmetic: Arithmetic) -> Iterator[Measurement]:
    kernel, dtype = Intervals(arithmetic), getattr(torch, arithmetic.name)
    x = _samples(arithmetic, dtype)
    point = _point(x)
    with np.errstate(all="ignore"):
        allowed = {"tanh": kernel.tanh(point), "sigmoid": kernel.sigmoid(point)}
        for what, probe in _PROBES.items():
            tick(f"measuring {what} in {arithmetic.name}")
            yield _compare(what, x, allowed[what.split()[0]], _in_both_modes(probe, x))
        others = torch.cat([torch.zeros_like(x), -x, x.roll(1, 0)])
        pairs = torch.stack([x.repeat(3, 1), others], -1)
        bounds = kernel.softmax(_point(pairs[..., 0]), _point(others))
        results = [pairs.softmax(-1)[..., 0], pairs.flip(-1).softmax(-1)[..., 1]]
        yield _compare("softmax of two", pairs, bounds, results)
    yield _sums(kernel, dtype)


def _samples(arithmetic: Arithmetic, dtype: torch.dtype) -> Tensor:
    """Every finite value of a 16-bit type; for the others, every scale and the thresholds."""
    if arithmetic.storage.itemsize == 2:
        x = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    else:
        rng = np.random.default_rng(0)
        scales = 2.0 ** rng.uniform(-140, 127, 2**15)
        edges = np.outer(list(vars(arithmetic.activations).values()), np.linspace(1, 1.01, 256))
        sizes = np.concatenate(
            [[0], scales, edges.ravel(), rng.uniform(0, 24, 2**17), rng.uniform(0, 800, 2**15)]
        )
        x = torch.tensor(np.concatenate([sizes, -sizes]), dtype=dtype)
    x = x[x.isfinite()]
    return torch.cat([x, x[: -len(x) % _WIDTH]]).view(-1, _WIDTH)


def _point(x: Tensor) -> Box:
    return Box(x.double().numpy(), x.double().numpy())


def _in_both_modes(probe: Callable[[Tensor], Tensor], x: Tensor) -> list[Tensor]:
    """torch picks other kernels when it records gradients."""
    with torch.no_grad():
        inferring = probe(x)
    return [inferring, probe(x).detach()]


def _compare(what: str, x: Tensor, allowed: Box, results: list[Tensor]) -> Measurement:
    failures, example = 0, ""
    for result in results:
        wrong: Array = np.argwhere(~_point(result).within(allowed))
        failures += len(wrong)
        if len(wrong) and not example:
            at = tuple(wrong[0])
            example = f"{x[at].tolist()} gave {result[at].item()!r}"
            example += f", outside {allowed.lo[at]} to {allowed.hi[at]}"
    return Measurement(what, allowed.lo.size, failures, example)


def _cell(
    stock: type[nn.RNNBase], x: Tensor, gates: tuple[float | None, ...], state: Tensor | float = 0
) -> tuple[Tensor, Tensor]:
    """One step's hidden units and cells. A gate's input is `x` if None, else that constant."""
    module = stock(_WIDTH, _WIDTH).to(x.dtype)  # type: ignore[call-arg,arg-type]
    weights = {name: torch.zeros_like(weight) for name, weight in module.state_dict().items()}
    weights["weight_ih_l0"] = torch.cat([torch.eye(_WIDTH) * (gate is None) for gate in gates])
    weights["bias_ih_l0"] = torch.tensor([gate or 0.0 for gate in gates]).repeat_interleave(_WIDTH)
    module.load_state_dict(weights)
    before = (torch.zeros_like(x) + state)[None]
    if stock is nn.LSTM:
        hidden, (_, cells) = module(x[None], (torch.zeros_like(before), before))
        return hidden[0], cells[0]
    hidden, _ = module(x[None], before)
    return hidden[0], hidden[0]


_ON, _OFF = _SATURATED, -_SATURATED
_PROBES: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh in nn.RNN": lambda x: _cell(nn.RNN, x, (None,))[0],
    "tanh in nn.LSTM's candidate": lambda x: _cell(nn.LSTM, x, (_ON, _OFF, None, _ON))[1],
    "tanh in nn.LSTM's output": lambda x: _cell(nn.LSTM, x, (_OFF, _ON, 0, _ON), x)[0],
    "sigmoid in nn.LSTM's input gate": lambda x: _cell(nn.LSTM, x, (None, _OFF, _ON, _ON))[1],
    "sigmoid in nn.LSTM's forget gate": lambda x: _cell(nn.LSTM, x, (_OFF, None, 0, _ON), 1)[1],
    "sigmoid in nn.LSTM's output gate": lambda x: _cell(nn.LSTM, x, (_OFF, _ON, 0, None), _ON)[0],
    "tanh in nn.GRU's candidate": lambda x: _cell(nn.GRU, x, (_ON, _OFF, None))[0],
    "sigmoid in nn.GRU's update gate": lambda x: _cell(nn.GRU, x, (_ON, None, 0), 1)[0],
    "tanh in StackRNN": torch.tanh,
    "sigmoid in StackRNN": torch.sigmoid,
}


def _sums(kernel: Intervals, dtype: torch.dtype) -> Measurement:
    """Short sums, which a coarser product such as TF32 would spoil, and exact sums of integers."""
    random = torch.Generator().manual_seed(0)
    size, largest = 64, 2 ** min(kernel.arithmetic.bits - 6, 30)
    sparse = torch.randn(size, size, generator=random) * (
        torch.rand(size, size, generator=random) < 0.05
    )
    whole = torch.randint(-largest, largest + 1, (size, size), generator=random)
    weights = torch.cat([sparse.to(dtype), whole.to(dtype)])
    signs = torch.randint(-1, 2, (256, size), generator=random)
    x = torch.cat([torch.rand(256, size, generator=random).to(dtype), signs.to(dtype)])
    sums = Sums(csr_array(weights.double().numpy()))
    allowed = kernel.affine(sums, np.arange(len(weights)), Batch.of(_point(x)))
    results = nn.functional.linear(x, weights)
    return _compare("sums of products", x.double() @ weights.double().T, allowed, [results])
