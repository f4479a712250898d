"""`from_step`: a recurrent cell. Strings run on its owner's code, and proofs on its trace."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.networks.external.calling import Caller, dtype_of, has_shape, logits_in, twice
from hardwire.networks.external.network import Bound, Code, External
from hardwire.networks.graph import Graph, NoRule
from hardwire.networks.model import Model, State
from hardwire.networks.modules.recognizer import Recognizer

Parts = tuple[Tensor, ...]  # a state as its owner has it, each part with the batch first
_TRIAL = 3, 8  # strings, and their length


class Cell(Code):
    name = "cell"
    has_graph = True

    def __init__(self, step: Callable[..., Any], state: Any, readout: Callable[..., Any]) -> None:
        self.step, self.readout, self.caller = step, readout, Caller(step, readout)
        self.start = _parts(state)
        if not self.start or not all(p.ndim and len(p) == 1 for p in self.start):
            hint = "such as torch.zeros(1, hidden)"
            raise HardwireError("a state is a tensor or a tuple, for a batch of one", hint=hint)
        self._state = state

    def bound(self, network: External) -> "BoundCell":
        return BoundCell(self, network)

    def joined(self, parts: Parts) -> Any:
        """In the form that the initial state has."""
        if isinstance(self._state, Tensor):
            return parts[0]
        return getattr(self._state, "_make", type(self._state))(parts)


def _parts(state: Any) -> Parts:
    parts = tuple(state) if isinstance(state, tuple | list) else (state,)
    return parts if all(isinstance(part, Tensor) for part in parts) else ()


class BoundCell(Bound):
    """A *packed* state is (batch, units) in float64, which holds every part exactly."""

    def __init__(self, code: Cell, network: External) -> None:
        self.code, self.network, self.width = code, network, len(network.wiring.inputs or ())
        self.start = tuple(part.detach().clone() for part in code.start)
        self._dtype = next((p.dtype for p in self.start if p.is_floating_point()), torch.float32)
        self.dtype = dtype_of(torch.zeros(0, dtype=self._dtype))
        self.units = tuple(f"unit {n}" for n in range(sum(map(torch.numel, self.start))))
        if network.wiring.read_at != "ends":
            raise network.error("a cell is read at its last state, so `read_at` cannot apply")
        self.trial = torch.from_numpy(np.random.default_rng(0).integers(self.width, size=_TRIAL))
        self.logits, initial = 0, self.packed(self.start).repeat(_TRIAL[0], 1)
        states = twice(lambda: self.run(self.trial, initial, trial=True), network.source)
        self.logits = twice(lambda: self.read(states[:, -1], trial=True), network.source).shape[1]

    def model(self) -> Model:
        return _Stepped(self)

    def graph(self) -> Graph:
        if isinstance(self._traced, NoRule):
            raise self._traced
        return self._traced

    @cached_property
    def _traced(self) -> Graph | NoRule:
        from hardwire.networks.external.exporting import traced

        try:
            return traced(self)
        except NoRule as refusal:
            return refusal

    def packed(self, parts: Parts) -> Tensor:
        return torch.cat([part.reshape(len(part), -1).double().cpu() for part in parts], 1)

    def unpacked(self, state: Tensor) -> Parts:
        """Copies, which the owner's code may change in place."""
        pairs = zip(torch.split(state, [p.numel() for p in self.start], 1), self.start, strict=True)
        return tuple(
            piece.to(like, copy=True).reshape(-1, *like.shape[1:]).contiguous()
            for piece, like in pairs
        )

    def one_hot(self, tokens: Tensor) -> Tensor:
        return nn.functional.one_hot(tokens, self.width).to(self.start[0].device, self._dtype)

    def step(self, parts: Parts, one_hot: Tensor) -> Parts:
        after = _parts(self.code.step(self.code.joined(parts), one_hot))
        if [(p.dtype, p.shape) for p in parts] != [(p.dtype, p.shape) for p in after]:
            given, found = (
                ", ".join(f"{dtype_of(p)} {tuple(p.shape)}" for p in ps) for ps in (parts, after)
            )
            cause = f"the step takes {given} to {found or 'something else'}"
            raise self.network.error(cause, "it must give the next state alone, in the same form")
        return after

    def run(self, tokens: Tensor, state: Tensor, trial: bool = False) -> Tensor:
        """The packed state after each of the tokens (batch, length), by a loop like its owner's."""
        parts, states = self.unpacked(state), []
        doing = f"in its step, on one-hot inputs of width {self.width}"
        with self.code.caller.calling(self.network.source, doing, trial=trial):
            for column in tokens.T:
                tick()
                states.append(self.packed(parts := self.step(parts, self.one_hot(column))))
        return self._numbers(torch.stack(states, 1), "step")

    def read(self, state: Tensor, trial: bool = False) -> Tensor:
        """(batch, units) -> (batch, logits)."""
        source, batch = self.network.source, len(state)
        with self.code.caller.calling(source, "in its readout", trial=trial):
            logits = logits_in(self.code.readout(self.code.joined(self.unpacked(state))), source)
        count = self.logits or logits.numel() // batch
        if not count or not has_shape(logits, batch, count):
            cause = f"{batch:,} states gave logits of shape {tuple(logits.shape)}"
            raise self.network.error(cause, "expected (batch) or (batch, k)")
        return self._numbers(logits.reshape(batch, count), "readout")

    def _numbers(self, values: Tensor, what: str) -> Tensor:
        if values.isnan().any():
            raise self.network.error(f"the cell's {what} gives NaN")
        return values


class _Readout(nn.Module):
    def __init__(self, cell: BoundCell) -> None:
        super().__init__()
        self._cell = cell

    def forward(self, states: Tensor) -> Tensor:
        shape = *states.shape[:-1], self._cell.logits
        if not states.numel():
            return states.new_zeros(shape)
        return self._cell.read(states.flatten(0, -2)).reshape(shape)


class _Stepped(Recognizer):
    def __init__(self, cell: BoundCell) -> None:
        super().__init__(_Readout(cell), len(cell.units) + cell.width)
        self._cell = cell

    def initial(self, batch: int) -> State:
        return (self._cell.packed(self._cell.start).repeat(1, batch, 1),)

    def advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        states = self._cell.run(tokens, state[0][0])
        return states, (states[None, :, -1],)
