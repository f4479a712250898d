"""The engine that runs the stock module on a GPU, a level of many subtrees at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from hardwire.base.errors import HardwireError
from hardwire.networks.dtypes import Array
from hardwire.networks.model import State
from hardwire.networks.network import Network

_VALUES = 2**25  # in the states of one level
_using = threading.Lock()  # the precision is a setting of the whole process


def require_gpu() -> torch.device:
    if not torch.cuda.is_available():
        hint = "leave out --device cuda, or install a build of torch and a driver for your GPU"
        raise HardwireError("torch finds no CUDA device", hint=hint)
    return torch.device("cuda")


@contextmanager
def _full_precision() -> Iterator[None]:
    """cuDNN would otherwise round the operands of each product to TF32's 11 bits."""
    backends: tuple[Any, ...] = torch.backends.cuda.matmul, torch.backends.cudnn
    with _using, torch.no_grad():
        allowed = [backend.allow_tf32 for backend in backends]
        try:
            for backend in backends:
                backend.allow_tf32 = False
            yield
        finally:
            for backend, before in zip(backends, allowed, strict=True):
                backend.allow_tf32 = before


class Device:
    def __init__(self, network: Network, alphabet: Sequence[str], device: torch.device) -> None:
        self.name = f"torch on {device.type} with TF32 off"
        self._network, self._module = network, network.to_torch().to(device)
        tokens = dict(zip(network.alphabet, network.tokens, strict=True))
        self._tokens = torch.tensor([tokens[symbol] for symbol in alphabet], device=device)

    def subtrees(self, roots: Array, depth: int) -> Iterator[Array]:
        network, symbols = self._network, len(self._tokens)
        width = len(network.units) + symbols + network.stack_width * (roots.shape[1] + depth)
        size = max(1, _VALUES // (width * symbols**depth))
        for begin in range(0, len(roots), size):
            with _full_precision():
                logits = self._logits(roots[begin : begin + size], depth)
            yield logits

    def _logits(self, roots: Array, depth: int) -> Array:
        module, wiring, tokens = self._module, self._network.wiring, self._tokens
        state = self._fed(module._initial(len(roots)), wiring.before)
        for column in tokens[torch.tensor(roots, device=tokens.device)].T:
            state = module._step(column, state)
        levels = []
        for _ in range(depth):
            children = tuple(part.repeat_interleave(len(tokens), 1) for part in state)
            state = module._step(tokens.repeat(state[0].shape[1]), children)
            logits = module.readout(module._top(self._fed(state, wiring.after)))
            levels.append(logits.reshape(len(roots), -1, logits.shape[-1]))
        return torch.cat(levels, 1).permute(1, 2, 0).contiguous().cpu().numpy()

    def _fed(self, state: State, tokens: Sequence[int]) -> State:
        for token in tokens:
            state = self._module._step(self._tokens.new_full(state[0].shape[1:2], token), state)
        return state
