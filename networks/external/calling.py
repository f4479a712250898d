"""Calls someone's code for a verdict: in eval mode and full precision, and leaves it as it was."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hardwire.base.errors import HardwireError, Place
from hardwire.base.progress import OutOfTime
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.graph import NoRule
from hardwire.networks.precision import stock_call


class Caller:
    """A function may hide its modules, so they are looked for, and watched for in a trial run."""

    def __init__(self, *functions: object) -> None:
        self._lock = threading.RLock()  # the modes belong to the modules, and not to a thread
        self.roots: list[nn.Module] = []
        self._modules: dict[nn.Module, None] = {}
        for function in functions:
            if not callable(function):
                raise HardwireError(f"expected a module or a function, not {_kind(function)}")
            for module in _modules_in(function):
                self._adopt(module)

    @property
    def parameters(self) -> int:
        return sum(p.numel() for p in {p for root in self.roots for p in root.parameters()})

    @property
    def device(self) -> torch.device:
        found = (p.device for root in self.roots for p in root.parameters())
        return next(found, torch.device("cpu"))

    @contextmanager
    def evaluating(self) -> Iterator[ExitStack]:
        with self._lock, ExitStack() as undo:
            if any(module.training for module in self._modules):
                for root in self.roots:
                    _evaluate(root, undo)
            yield undo

    @contextmanager
    def calling(
        self, source: str, doing: str, hint: str = "", trial: bool = False
    ) -> Iterator[None]:
        """`doing` completes "the model raised an error"."""
        with self.evaluating() as undo, stock_call():
            if trial:
                watch = partial(self._watch, threading.get_ident(), undo)
                undo.enter_context(nn.modules.module.register_module_forward_pre_hook(watch))
            try:
                yield
            except (HardwireError, NoRule, OutOfTime, MemoryError):
                raise
            except Exception as error:
                cause = f"the model raised {type(error).__name__} {doing}: {first_line(error)}"
                raise HardwireError(cause, Place(source), hint=hint) from error

    def _adopt(self, module: nn.Module) -> None:
        if module not in self._modules:
            self.roots.append(module)
            self._modules |= dict.fromkeys(module.modules())

    def _watch(self, thread: int, undo: ExitStack, module: nn.Module, _: object) -> None:
        if threading.get_ident() == thread and module not in self._modules:
            self._adopt(module)
            _evaluate(module, undo)


def _evaluate(root: nn.Module, undo: ExitStack) -> None:
    modes = [(module, module.training) for module in root.modules()]

    def restore() -> None:
        root.train(modes[0][1])  # which a module may override, to do more than set a flag
        for module, mode in modes:
            module.training = mode

    undo.callback(restore)
    root.eval()


def _modules_in(function: Any) -> list[nn.Module]:
    held = [function, getattr(function, "__self__", None)]
    held += getattr(held[1], "__dict__", {}).values()
    if isinstance(function, partial):
        held += [*_modules_in(function.func), *function.args, *function.keywords.values()]
    with suppress(TypeError, ValueError):  # it is no Python function
        seen = inspect.getclosurevars(function)
        held += [*seen.nonlocals.values(), *seen.globals.values()]
    return [value for value in held if isinstance(value, nn.Module)]


def logits_in(result: Any, source: str) -> Tensor:
    logits = result.get("logits", result) if isinstance(result, dict) else result
    logits = getattr(logits, "logits", logits)
    if not isinstance(logits, Tensor) and hasattr(logits, "__array__"):
        logits = torch.as_tensor(np.asarray(logits))
    if not isinstance(logits, Tensor) or dtype_of(logits) not in DTYPES:
        hint = "it must give floats, or an object with `.logits`; a small function can pick them"
        raise HardwireError(
            f"the model gives {_kind(logits)}, not logits", Place(source), hint=hint
        )
    return logits.detach().to("cpu", copy=True)  # the model may use its tensor again


def has_shape(logits: Tensor, *shape: int) -> bool:
    """`squeeze` may have dropped any axis of size 1."""
    return [n for n in logits.shape if n != 1] == [n for n in shape if n != 1]


def dtype_of(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def first_line(error: BaseException) -> str:
    """With the second line, if the first ends in a colon."""
    first, second, *_ = *str(error).strip().splitlines(), "", ""
    return (f"{first} {second.strip()}" if first.endswith(":") else first)[:300]


def twice(run: Callable[[], Tensor], source: str) -> Tensor:
    with torch.random.fork_rng([]):
        first, second = run(), run()
    if not torch.equal(first, second):
        cause = "the model is not deterministic: one input gave two results"
        hint = "look for dropout that ignores `eval()`, noise, or state that is kept between calls"
        raise HardwireError(cause, Place(source), hint=hint)
    return first


def _kind(value: object) -> str:
    return f"a tensor of {dtype_of(value)}" if isinstance(value, Tensor) else type(value).__name__
