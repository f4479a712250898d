"""Stock modules run in their own dtype, whatever narrower arithmetic the caller has allowed."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

# torch's settings belong to the whole process, so the last thread to leave puts them back.
_lock, _undo, _inside = threading.Lock(), ExitStack(), [0]


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns off autocast, and the TF32 or bfloat16 that a float32 product may otherwise use."""
    with ExitStack() as stack:
        with _lock:
            _inside[0] += 1
            stack.callback(_leave)
            if _inside[0] == 1:
                _widen_products()
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def stock_call() -> Iterator[None]:
    """The context of every run that a verdict or an answer rests on."""
    with full_precision(), torch.no_grad():
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """As `cudnn.flags(deterministic=True)`, which fails once the newer TF32 settings are in use."""
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = before


def _leave() -> None:
    with _lock:
        _inside[0] -= 1
        if not _inside[0]:
            _undo.close()


def _widen_products() -> None:
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):  # before torch 2.9
        _undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        _change(backends.cudnn, "allow_tf32", False)
        return
    # These also govern what was set in the older way. A setting that the caller left alone follows
    # its parent, so parents come first: only what the caller did set is then changed and put back.
    cpu, gpu = backends.mkldnn, backends.cudnn
    leaves = cpu.matmul, cpu.conv, cpu.rnn, backends.cuda.matmul, gpu.conv, gpu.rnn
    for backend in (backends, cpu, gpu, *leaves):
        _change(backend, "fp32_precision", "ieee")


def _change(backend: Any, setting: str, value: object) -> None:
    if (before := getattr(backend, setting)) != value:
        _undo.callback(setattr, backend, setting, before)
        setattr(backend, setting, value)
