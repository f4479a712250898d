"""For `selftest`: the functions of Mamba and the delta rule, as `transformers` calls them."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.groups import Groups
from hardwire.verify.checker.domains.intervals import Intervals

Probe = tuple[str, Tensor, Box, list[Tensor]]  # what, the inputs, what is allowed, and the results

_EPSILON = 1e-5


def point(x: Tensor) -> Box:
    return Box(x.double().numpy(), x.double().numpy())


def state_space_probes(kernel: Intervals, x: Tensor) -> Iterator[Probe]:
    """A 16-bit model computes some of these in its own type, and some in float32."""
    largest = kernel.arithmetic.largest
    functions: list[tuple[str, Callable[[Box], Box], Callable[[Tensor], Tensor], float]] = [
        ("SiLU", kernel.silu, functional.silu, largest / 2),
        ("softplus", kernel.softplus, functional.softplus, largest / 2),
        ("exp", kernel.exp, torch.exp, np.log(largest) - 1),
    ]
    for what, rule, function, most in functions:
        inputs = x.clamp(-largest / 2, most)
        wide = inputs.to(torch.promote_types(x.dtype, torch.float32))
        yield what, inputs, rule(point(inputs)), [function(inputs), function(wide)]
    for size in (16, 512):
        inputs = _vectors(size, x.dtype)
        for what, mean in ("an RMS norm", True), ("a key's norm", False):
            squares = inputs.float().pow(2)
            total = squares.mean(-1, keepdim=True) if mean else squares.sum(-1, keepdim=True)
            result = inputs.float() * torch.rsqrt(total + _EPSILON)
            allowed = Groups(kernel).normalize(point(inputs), size, _EPSILON, mean)
            results = [result, result.to(x.dtype)]
            if x.dtype == torch.bfloat16 and not mean:
                results.append(inputs * torch.rsqrt((inputs * inputs).sum(-1, True) + _EPSILON))
            yield f"rsqrt in {what} of {size}", inputs, allowed, results


def _vectors(size: int, dtype: torch.dtype) -> Tensor:
    """Random ones of every scale, and some whose norm is a power of two but for what vanishes."""
    rng, rows = np.random.default_rng(0), 8192 // size * 16
    highest = 14 if dtype == torch.float16 else 50
    scales = 2.0 ** rng.integers(-12, highest - 2, (rows, 1))
    large = rng.permuted(np.arange(size) < 2 ** rng.integers(0, 4, (rows, 1)), axis=1)
    small = rng.uniform(-1, 1, (rows, size)) * 2.0**-13 / size**0.5
    vectors = [rng.normal(size=(rows, size)) * scales, np.where(large, 1, small) * scales]
    return torch.tensor(np.concatenate(vectors)).to(dtype)
