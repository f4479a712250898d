"""The Stack-RNN of Suzgun, Gehrmann, Belinkov and Shieber (2019), batched.

h'    = tanh(W x + U (h + W_sh s[0]) + b)
a     = softmax(W_a h')
s'[0] = a[0] sigmoid(W_n h') + a[1] s[1]
s'[i] = a[0] s[i-1]          + a[1] s[i+1]
"""

from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hardwire.base.progress import tick
from hardwire.networks.model import State
from hardwire.networks.modules.recognizer import OneWay


class StackRNN(OneWay):
    """A differentiable Stack-RNN from int64 symbols (batch, length) to logits (batch).

    Under `torch.no_grad()`, and for as long as every action is exactly a push or a pop, a step
    moves a pointer and costs the same at any depth.
    """

    def __init__(self, symbols: int, hidden: int, width: int) -> None:
        super().__init__(nn.RNN(symbols, hidden, batch_first=True), nn.Linear(hidden, 1))
        self.stack = nn.ModuleDict(
            {
                "read": nn.Linear(width, hidden),
                "action": nn.Linear(hidden, 2),
                "value": nn.Linear(hidden, width),
            }
        )
        self._width = width

    def initial(self, batch: int) -> State:
        (hidden,) = super().initial(batch)
        return hidden, hidden.new_zeros(1, batch, self._width)

    def advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        stack = _Blended(state[1], self.wiring.stack_depth)
        outputs, after = self._control(tokens, state[0][0], stack)
        return outputs, (outputs[None, :, -1], cast(_Blended, after).cells)

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        (hidden,), cells = self.initial(len(tokens))
        stack: _Stack = _Blended(cells, self.wiring.stack_depth)
        if not torch.is_grad_enabled() and not self.wiring.stack_depth:
            stack = _Pointed(cells, tokens.shape[1])
        for piece in self.pieces(tokens):
            outputs, stack = self._control(piece, hidden, stack)
            hidden = outputs[:, -1]
            yield outputs

    def _control(self, tokens: Tensor, hidden: Tensor, stack: "_Stack") -> tuple[Tensor, "_Stack"]:
        """The hidden state after each token (batch, length, hidden), and the last stack."""
        w_ih, w_hh, b_ih, b_hh = self.rnn.parameters(recurse=False)
        read, action, value = (self.stack[name] for name in ("read", "action", "value"))
        outputs = []
        for driven in linear(self._inputs(tokens.T, self.rnn.input_size), w_ih, b_ih).unbind():
            hidden = torch.tanh(driven + linear(hidden + read(stack.top()), w_hh, b_hh))
            stack = stack.step(torch.softmax(action(hidden), -1), torch.sigmoid(value(hidden)))
            outputs.append(hidden)
        return torch.stack(outputs, 1), stack


class _Blended:
    """The equations as they stand. Cells are (depth, batch, width), top first; zeros lie below."""

    def __init__(self, cells: Tensor, depth: int | None = None) -> None:
        self.cells, self._depth = cells[:depth] if depth else cells, depth

    def top(self) -> Tensor:
        return self.cells[0]

    def step(self, action: Tensor, value: Tensor) -> "_Blended":
        tick()
        pushed = torch.cat([value[None], self.cells])
        popped = torch.cat([self.cells[1:], value.new_zeros(2, *value.shape)])
        push, pop = action.chunk(2, 1)
        return _Blended(push * pushed + pop * popped, self._depth)


class _Pointed:
    """The same stack under one-hot actions: a buffer, bottom first, whose row 0 stays zero."""

    def __init__(self, empty: Tensor, steps: int) -> None:
        _, batch, width = empty.shape
        self._buffer = empty.new_empty(steps + 1, batch, width)
        self._buffer[0] = 0
        self._rows = torch.arange(batch, device=empty.device)
        self._height = torch.zeros_like(self._rows)

    def top(self) -> Tensor:
        return self._buffer[self._height, self._rows]

    def step(self, action: Tensor, value: Tensor) -> "_Stack":
        # Both entries count: a softmax rounds its larger one to 1 long before the other is 0.
        if not torch.equal(action, action.round()):
            depths = torch.arange(int(self._height.max()) + 1, device=self._rows.device)
            cells = self._buffer[(self._height - depths[:, None]).clamp(min=0), self._rows]
            return _Blended(cells).step(action, value)
        self._buffer[self._height + 1, self._rows] = value
        self._height = (self._height + 2 * action[:, 0].long() - 1).clamp(min=0)
        return self


_Stack = _Blended | _Pointed
