"""Measures what proofs assume of the arithmetic, in the installed torch and onnxruntime.

Each probe wires a stock module or operator so that one of its activations shows at an output, and
every result must lie in the box that the proof kernel gives for that input.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from hardwire.base.errors import HardwireWarning
from hardwire.base.progress import tick
from hardwire.networks.architectures.registry import BY_GATES
from hardwire.networks.dtypes import ONNX, ONNX_GRU, Arithmetic, Array, arithmetic_named
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals, Sums
from hardwire.verify.selftest.attention import attention_probes, trial
from hardwire.verify.selftest.cells import cell_probes
from hardwire.verify.selftest.operators import Onnxruntime, Operators, Torch
from hardwire.verify.selftest.state_spaces import state_space_probes

_WIDTH = 19  # leaves a remainder after any vector width, so scalar tails are measured too
_SATURATED = 1024.0
_TORCH = Torch(gradients=False), Torch(gradients=True)
_ONNXRUNTIME = Onnxruntime(optimised=True), Onnxruntime(optimised=False)


class Measurement(NamedTuple):
    what: str
    values: int
    failures: int
    example: str  # the first failure


def arithmetics(dtypes: Sequence[str]) -> list[Arithmetic]:
    """These dtypes in torch, and in onnxruntime if that is installed and runs one of them."""
    chosen = list(map(arithmetic_named, dtypes))
    if ONNX.name not in dtypes:
        return chosen
    if find_spec("onnx") and find_spec("onnxruntime"):
        return [*chosen, ONNX]
    warnings.warn("onnxruntime is not installed, so it is not measured", HardwireWarning, 2)
    return chosen


def measure(arithmetic: Arithmetic) -> Iterator[Measurement]:
    kernel, dtype = Intervals(arithmetic), getattr(torch, arithmetic.name)
    ways = _TORCH if arithmetic.runtime == "torch" else _ONNXRUNTIME
    x = _samples(arithmetic, dtype)
    point, one = _point(x), _point(torch.ones_like(x))
    with np.errstate(all="ignore"):
        allowed = {
            "tanh": kernel.tanh(point),
            "sigmoid": kernel.sigmoid(point),
            "adding": kernel.accumulate(one, point, one),
        }
        if arithmetic == ONNX:
            allowed[_GRU_TANH] = Intervals(ONNX_GRU).tanh(point)
        for what, probe in _PROBES.items():
            tick(f"measuring {what} in {arithmetic.name}")
            box = allowed.get(what, allowed[what.split()[0]])
            yield _compare(what, x, box, [probe(way, x) for way in ways])
        others = torch.cat([torch.zeros_like(x), -x, x.roll(1, 0)])
        pairs = torch.stack([x.repeat(3, 1), others], -1)
        bounds = kernel.softmax(_point(pairs[..., 0]), _point(others))
        first, second = (ways[0].apply("Softmax", p) for p in (pairs, pairs.flip(-1)))
        yield _compare("softmax of two", pairs, bounds, [first[..., 0], second[..., 1]])
        if arithmetic.runtime == "torch":
            yield from (_compare(*probe) for probe in state_space_probes(kernel, x))
            if dtype.itemsize > 2:
                yield from (_compare(*probe) for probe in cell_probes(kernel, x))
    yield from _sums(kernel, dtype, ways)
    yield from _means(arithmetic)


def _samples(arithmetic: Arithmetic, dtype: torch.dtype) -> Tensor:
    """Every finite value of a 16-bit type; for the others, every scale and the thresholds."""
    if arithmetic.storage.itemsize == 2:
        x = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    else:
        rng = np.random.default_rng(0)
        scales = 2.0 ** rng.uniform(-140, 127, 2**15)
        exact = arithmetic.activations
        thresholds = exact.tanh_one, exact.sigmoid_one, exact.sigmoid_zero, exact.softmax_gap
        edges = np.outer([*thresholds, min(exact.vanishes, 800)], np.linspace(1, 1.01, 256))
        sizes = np.concatenate(
            [[0], scales, edges.ravel(), rng.uniform(0, 24, 2**17), rng.uniform(0, 800, 2**15)]
        )
        x = torch.tensor(np.concatenate([sizes, -sizes]), dtype=dtype)
    x = x[x.isfinite()]
    return torch.cat([x, x[: -len(x) % _WIDTH]]).view(-1, _WIDTH)


def _point(x: Tensor) -> Box:
    return Box(x.double().numpy(), x.double().numpy())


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
    way: Operators, x: Tensor, gates: tuple[float | None, ...], state: Tensor | float = 0
) -> list[Tensor]:
    """One step's hidden units and cells. A gate's input is `x` if None, else that constant."""
    weight = torch.cat([torch.eye(_WIDTH) * (gate is None) for gate in gates]).to(x.dtype)
    bias = x.new_tensor([gate or 0.0 for gate in gates]).repeat_interleave(_WIDTH)
    weights = {"weight_ih_l0": weight, "bias_ih_l0": bias}
    weights |= {name.replace("ih", "hh"): torch.zeros_like(t) for name, t in weights.items()}
    before = [torch.zeros_like(x)] * (len(gates) == 4) + [torch.zeros_like(x) + state]
    return way.step(BY_GATES[len(gates)], weights, x, before)


def _filter(way: Operators, x: Tensor) -> Tensor:
    return way.convolve(x.T[None], torch.eye(_WIDTH, dtype=x.dtype)[..., None], tanh=True)[0].T


_ON, _OFF, _GRU_TANH = _SATURATED, -_SATURATED, "tanh in a GRU's candidate"
_PROBES: dict[str, Callable[[Operators, Tensor], Tensor]] = {
    "tanh in an RNN": lambda w, x: _cell(w, x, (None,))[0],
    "tanh in an LSTM's candidate": lambda w, x: _cell(w, x, (_ON, _OFF, None, _ON))[1],
    "tanh in an LSTM's output": lambda w, x: _cell(w, x, (_OFF, _ON, 0, _ON), x)[0],
    "sigmoid in an LSTM's input gate": lambda w, x: _cell(w, x, (None, _OFF, _ON, _ON))[1],
    "sigmoid in an LSTM's forget gate": lambda w, x: _cell(w, x, (_OFF, None, 0, 0), 1)[1],
    "sigmoid in an LSTM's output gate": lambda w, x: _cell(w, x, (0, _ON, 0, None), _ON)[0],
    "adding 1 to an LSTM's cell": lambda w, x: _cell(w, x, (_ON, _ON, _ON, _ON), x)[1],
    _GRU_TANH: lambda w, x: _cell(w, x, (_ON, _OFF, None))[0],
    "sigmoid in a GRU's update gate": lambda w, x: _cell(w, x, (_ON, None, 0), 1)[0],
    "tanh in a Stack-RNN": lambda w, x: w.apply("Tanh", x),
    "sigmoid in a Stack-RNN": lambda w, x: w.apply("Sigmoid", x),
    "tanh in a CNN": _filter,
}


def _sums(
    kernel: Intervals, dtype: torch.dtype, ways: Sequence[Operators]
) -> Iterator[Measurement]:
    """Short sums, which TF32 or a convolution by transforms would spoil, and exact ones."""
    random = torch.Generator().manual_seed(0)
    shape, largest = (64, 21, 3), 2 ** min(kernel.arithmetic.bits - 6, 30)
    sparse = torch.randn(shape, generator=random) * (torch.rand(shape, generator=random) < 0.05)
    whole = torch.randint(-largest, largest + 1, shape, generator=random)
    filters = torch.cat([sparse.to(dtype), whole.to(dtype)])
    signs = torch.randint(-1, 2, (16, 21, 18), generator=random)
    signal = torch.cat([torch.rand(signs.shape, generator=random).to(dtype), signs.to(dtype)])
    weights, x = filters.flatten(1), signal.unfold(2, 3, 1).transpose(1, 2).flatten(2).flatten(0, 1)
    sums, exact = Sums(csr_array(weights.double().numpy())), x.double() @ weights.double().T
    allowed = kernel.affine(sums, np.arange(len(weights)), Batch.of(_point(x)))
    results = [way.linear(x, weights) for way in ways]
    results += [way.batched(weights.repeat(len(x), 1, 1), x[..., None])[..., 0] for way in ways]
    yield _compare("sums of products", exact, allowed, results)
    results = [way.convolve(signal, filters).transpose(1, 2).flatten(0, 1) for way in ways]
    yield _compare("sums in a convolution", exact, allowed, results)


def _means(arithmetic: Arithmetic) -> Iterator[Measurement]:
    tick(f"measuring attention in {arithmetic.name}")
    if arithmetic.runtime == "torch":
        yield from (_compare(*probe) for probe in attention_probes(arithmetic))
        return
    for mask in ("no", "causal"):
        values, _, allowed = trial(arithmetic, mask)
        x = torch.from_numpy(values)
        results = [way.average(x, mask == "causal") for way in _ONNXRUNTIME]
        yield _compare(f"attention with {mask} mask", x, allowed, results)
