"""For `selftest`: stock attention with no queries, on each of torch's ways to compute it."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from hardwire.networks.attention import averaging_error
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.verify.checker.domains.boxes import Box

MASKS = ("no", "causal", "padding")
_POSITIONS = 601  # past the 512 keys that the fused kernel takes at a time


class Trial(NamedTuple):
    values: Array  # (positions, width)
    length: int  # the positions before any padding
    means: Box  # (positions, width): what a proof allows attention to give


def trial(arithmetic: Arithmetic, mask: str) -> Trial:
    """Counts that cancel, lone spikes, every scale, and great values for a mask to hide."""
    positions, rng = min(_POSITIONS, 2 ** (arithmetic.bits - 2)), np.random.default_rng(0)
    at, half = np.arange(positions), positions // 2
    columns = [
        np.ones(positions),
        np.where(at < half, 1, -1),
        rng.choice([-1, 1], positions),
        rng.uniform(0.5, 1, positions),
        rng.normal(size=positions) * 2.0 ** rng.uniform(-8, 4, positions),
        at == 0,
        at == half - 1,
        (at >= half) * (arithmetic.largest / 4 / positions),
    ]
    values = np.column_stack(columns).astype(arithmetic.storage)
    length = half if mask == "padding" else positions
    seen = at + 1 if mask == "causal" else np.full(positions, length)
    wide = values.astype(np.float64).astype(np.longdouble)
    mean, size = (each.cumsum(0)[seen - 1] / seen[:, None] for each in (wide, abs(wide)))
    error = size * np.array([averaging_error(arithmetic, n) for n in seen.tolist()])[:, None]
    error += 3 * arithmetic.tiny * seen[:, None]
    return Trial(values, length, Box((mean - error).astype(float), (mean + error).astype(float)))


def attention_probes(arithmetic: Arithmetic) -> Iterator[tuple[str, Tensor, Box, list[Tensor]]]:
    """What is measured, its inputs, what is allowed, and what each kernel gives."""
    dtype = getattr(torch, arithmetic.name)
    for mask in MASKS:
        values, length, means = trial(arithmetic, mask)
        x = torch.tensor(values.astype(np.float64), dtype=dtype)
        yield f"attention with {mask} mask", x, means, list(_kernels(x[None], mask, length))


def _kernels(x: Tensor, mask: str, length: int) -> Iterator[Tensor]:
    _, positions, width = x.shape
    with torch.device("meta"):
        module = nn.MultiheadAttention(width, 2, batch_first=True).eval()
    same, nothing = torch.eye(width, dtype=x.dtype), x.new_zeros(width)
    weights = {
        "in_proj_weight": torch.cat([0 * same, same, same]),
        "in_proj_bias": nothing.repeat(3),
        "out_proj.weight": same,
        "out_proj.bias": nothing,
    }
    module.load_state_dict(weights, assign=True)
    at = torch.arange(positions)
    hidden = {
        "no": {},
        "causal": {"attn_mask": at > at[:, None]},
        "padding": {"key_padding_mask": at[None] >= length},
    }[mask]
    added = {key: x.new_zeros(m.shape).masked_fill(m, -math.inf) for key, m in hidden.items()}

    # Boolean masks with no gradients take torch's native kernel, and all else goes through Python.
    for need_weights in (False, True):
        with torch.no_grad():
            native, _ = module(x, x, x, need_weights=need_weights, **hidden)
        yield native[0]
    for backend in (None, SDPBackend.MATH, SDPBackend.FLASH_ATTENTION):
        for hinted in (False, True)[: 1 + (mask == "causal")]:
            with sdpa_kernel(backend) if backend else nullcontext():
                result, _ = module(x, x, x, need_weights=not backend, is_causal=hinted, **added)
            yield result[0].detach()
