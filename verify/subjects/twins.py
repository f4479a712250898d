"""Runs a network's twins on the stock module, and keeps each string's gap (see rounding.py)."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from hardwire.networks.dtypes import Array
from hardwire.networks.model import State
from hardwire.networks.runtime import Runtime
from hardwire.verify.subjects.rounding import Rounding

_T = TypeVar("_T")


class Twins:
    """A batch is the gaps (1, batch), then the first twin's state, and then the second's.

    Start tokens, end tokens and the layers of a network that is not recurrent leave no trace in a
    state. So hooks also compare what each stock layer takes or gives.
    """

    def __init__(self, rounding: Rounding, device: str = "cpu") -> None:
        self._rounding, self._device, self._thread = rounding, device, threading.local()
        self._runtimes = [Runtime(twin, device) for twin in rounding.twins]
        for runtime in self._runtimes:
            for name, layer in runtime.module.named_modules():
                summing = isinstance(layer, nn.Linear | nn.RNNBase | nn.RNNCellBase)
                if summing and name != "readout.2":
                    layer.register_forward_hook(self._record)

    def start(self) -> State:
        gaps = torch.zeros(1, 1, dtype=torch.float64, device=self._device)
        return self._joined(*self._both(gaps, lambda runtime, _: runtime.start()))

    def step(self, batch: State, rows: Array, symbols: Array) -> State:
        (gaps,), states = self._runtimes[0].take(batch[:1], rows), _halves(batch)
        return self._joined(*self._both(gaps, lambda r, n: r.step(states[n], rows, symbols)))

    def scores(self, batch: State) -> tuple[Array, Array]:
        """The first twin's scores (batch, scores), and the slack (batch)."""
        gaps, scores = self._both(batch[0], lambda runtime, n: runtime.scores(_halves(batch)[n]))
        return scores[0], self._rounding.slack(self._rounding.trusted(gaps[0].cpu().numpy()))

    def deciding(self, batch: State) -> list[State]:
        """What every later slack depends on: both states, and the gaps to within a factor of 4.

        The states must be exact. Their distance may grow a little at each step, and without end.
        But once a gap is too large to trust, no state can give the string a slack again.
        """
        gaps = batch[0].new_tensor(self._rounding.trusted(batch[0].cpu().numpy()))
        sizes, lost = (gaps / self._rounding.nudge).clamp(min=1).log2() // 2, gaps.isinf()
        blanked = (tuple(p.masked_fill(lost[..., None], 0) for p in s) for s in _halves(batch))
        return [(sizes.masked_fill(lost, -1),), *blanked]

    def _record(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        """Keeps values with the batch first."""
        if isinstance(layer, nn.RNNBase):
            self._thread.seen += output[0], *(part.transpose(0, 1) for part in _parts(output[1]))
        else:
            self._thread.seen += _parts(output) if isinstance(layer, nn.RNNCellBase) else inputs

    def _both(self, gaps: Tensor, call: Callable[[Runtime, int], _T]) -> tuple[Tensor, list[_T]]:
        seen: list[list[Tensor]] = [[], []]
        results = []
        for n, runtime in enumerate(self._runtimes):
            self._thread.seen = seen[n]
            results.append(call(runtime, n))
        for first, second in zip(*seen, strict=True):
            gaps = _widened(gaps, first, second)
        self._thread.seen = []
        return gaps, results

    def _joined(self, gaps: Tensor, states: list[State]) -> State:
        for first, second in zip(*states, strict=True):
            if first.is_floating_point():
                gaps = _widened(gaps, first.transpose(0, 1), second.transpose(0, 1))
        return gaps, *states[0], *states[1]


def _parts(state: Tensor | State) -> State:
    return state if isinstance(state, tuple) else (state,)


def _halves(batch: State) -> tuple[State, State]:
    return batch[1 : 1 + len(batch) // 2], batch[1 + len(batch) // 2 :]


def _apart(first: Tensor, second: Tensor) -> Tensor:
    """Infinite if just one is 0. Equal infinities, with which a maximum begins, are not apart."""
    apart = torch.where(first == second, 0, first - second).abs()
    return apart.masked_fill((first == 0) != (second == 0), torch.inf)


def _widened(gaps: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Takes in the distance of two values (batch, ..., units). A NaN stays."""
    distances = torch.linalg.vector_norm(_apart(first, second), dim=-1).reshape(gaps.shape[1], -1)
    return torch.maximum(gaps, distances.amax(1)) if distances.numel() else gaps
