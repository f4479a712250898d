"""What is inside a network after chosen prefixes of some strings, read off the stock module."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.model import Model, State
from hardwire.networks.modules.pretrained import Spelled
from hardwire.networks.modules.recognizer import Recognizer
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.render.configurations import SIGHT

Activations = dict[str, Array]
_Seen = Iterator[dict[str, torch.Tensor]]

# Work that is slow on a long string goes only this far. Reading a stack out is such work: it costs
# the stack's depth at every step.
SLOW_STEPS = 2**13


@torch.no_grad()
def activations(network: Network, symbols: Array, steps: Sequence[int]) -> Activations:
    """For strings (batch, length) and `steps` rising from 0: float64 (batch, steps, ...).

    A network that runs one way has `hidden` (units), and any `cells` (units) and `stack` (SIGHT,
    width), top first. Any other has `summary`, which its readout reads. Unfollowed steps are NaN.
    """
    limits.TRACE_VALUES.check(len(symbols) * len(steps) * len(network.units))
    runtime = Runtime(replace(network, runtime="torch"))  # an ONNX graph shows no units
    if isinstance(runtime.module, Spelled):
        runtime.module.show_units()
    if not isinstance(module := runtime.module, Recognizer):
        unrolls = runtime.unrolls and not network.wiring.after
        source = (_unrolled if unrolls else _summaries)(module, symbols, steps)
    elif network.stack_width:
        source = _stacks(runtime, symbols, steps)
    else:
        source = _states(runtime, module, symbols, steps)
    seen = []
    for step, parts in zip(steps, source, strict=False):
        tick(f"reading the network's state: symbol {step:,}")
        seen.append(parts)
    unknown = {name: torch.full_like(part, torch.nan) for name, part in seen[0].items()}
    seen += [unknown] * (len(steps) - len(seen))
    return {name: torch.stack([s[name] for s in seen], 1).double().numpy() for name in unknown}


def _states(runtime: Runtime, module: Recognizer, symbols: Array, steps: Sequence[int]) -> _Seen:
    tokens = torch.from_numpy(np.array(runtime.network.tokens)[symbols])
    state = runtime.start(len(symbols))
    for begin, end in pairwise([0, *steps]):
        for piece in module.pieces(tokens[:, begin:end]):
            state = module.advance(piece, state)[1]
        yield _named(state)


def _named(state: State) -> dict[str, torch.Tensor]:
    parts = (part.transpose(0, 1).flatten(1) for part in state)
    return dict(zip(("hidden", "cells"), parts, strict=False))


def _stacks(runtime: Runtime, symbols: Array, steps: Sequence[int]) -> _Seen:
    state, rows = runtime.start(len(symbols)), np.arange(len(symbols))
    empty = state[-1][-1:].expand(SIGHT, -1, -1)
    for begin, end in pairwise([0, *(step for step in steps if step <= SLOW_STEPS)]):
        for column in symbols[:, begin:end].T:
            state = runtime.step(state, rows, column)
        stack = torch.cat([state[-1][:SIGHT], empty])[:SIGHT].transpose(0, 1)
        yield _named(state[:-1]) | {"stack": stack}


def _summaries(module: Model, symbols: Array, steps: Sequence[int]) -> _Seen:
    for step in steps:
        prefixes, lengths = torch.from_numpy(symbols[:, :step]), torch.full((len(symbols),), step)
        yield {"summary": module.summary(*module.wired(prefixes, lengths))}


def _unrolled(module: Model, symbols: Array, steps: Sequence[int]) -> _Seen:
    """The same from one run."""
    yield from _summaries(module, symbols, [0])
    strings = torch.from_numpy(symbols[:, : steps[-1]])
    tokens, _ = module.wired(strings, torch.full((len(symbols),), steps[-1]))
    wanted, step = set(steps[1:]), -len(module.wiring.before)
    for piece in module.unroll(tokens) if wanted else ():
        for at in range(piece.shape[1]):
            if (step := step + 1) in wanted:
                yield {"summary": piece[:, at].clone()}
