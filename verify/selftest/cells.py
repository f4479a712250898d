"""Probes of the operations that only a traced cell has. Such a cell is proved in 32 or 64 bits."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.groups import Groups
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow
from hardwire.verify.selftest.state_spaces import Probe, point


def cell_probes(kernel: Intervals, x: Tensor) -> Iterator[Probe]:
    """`x` holds samples of every scale."""
    x = x.flatten()
    sizes = x.abs().clamp(2.0**-60, 2.0**60)
    signed = sizes.copysign(x)

    def probe(name: str, x: Tensor, rule: Callable[[Box], Box], *results: Tensor) -> Probe:
        return name, x, rule(point(x)), list(results)

    def power(exponent: float) -> Callable[[Box], Box]:
        return partial(kernel.power, exponent=exponent)

    yield probe("square", signed, power(2), signed**2, signed * signed)
    yield probe("square root", sizes, power(0.5), sizes.sqrt(), sizes**0.5)
    yield probe("rsqrt", sizes, power(-0.5), sizes.rsqrt(), sizes**-0.5)
    yield probe("reciprocal", signed, power(-1), signed.reciprocal(), signed**-1)
    above = signed.roll(1)
    quotient = kernel.multiply(point(above), kernel.power(point(signed), -1))
    yield "division", signed, quotient, [above / signed]
    gate = x.sigmoid()
    blended = kernel.blend(point(gate), point(above), point(signed))
    yield "lerp", signed, blended, [signed.lerp(above, gate)]
    yield _normalised("LayerNorm", kernel, x.dtype, functional.layer_norm, centred=True)
    yield _normalised("RMSNorm", kernel, x.dtype, functional.rms_norm, centred=False)


def _normalised(
    name: str, kernel: Intervals, dtype: torch.dtype, layer: Callable[..., Tensor], centred: bool
) -> Probe:
    """Rows of several widths and scales, some of them far from 0 beside their spread."""
    random, parts = torch.Generator().manual_seed(0), []
    for width in 1, 2, 3, 19, 64, 300:
        for scale, mean in (1e-6, 0), (1e-3, 1), (1, 0), (1, 100), (0, 3), (1e9, 1e9):
            x = torch.randn(32, width, generator=random, dtype=dtype) * scale + mean
            with suppress(MayOverflow):  # nothing is assumed of these
                allowed = Groups(kernel).standardize(point(x), 1e-5, centred)
                parts.append([x.numpy(), *allowed, layer(x, (width,), eps=1e-5).numpy()])
    rows, lo, hi, results = (np.concatenate(part, None) for part in zip(*parts, strict=True))
    return name, torch.from_numpy(rows), Box(lo, hi), [torch.from_numpy(results)]
