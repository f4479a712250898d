"""Two more differentiable stacks, to train and to judge by running. Nothing compiles to them.

Both keep cells (depth, batch, size), top first, and add a linear reading of them to the
controller's gates. Their `rnn` holds the controller's weights, and is not itself called.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, relu

from hardwire.base.progress import tick
from hardwire.networks.model import State
from hardwire.networks.modules.recognizer import OneWay, Recognizer

_EMPTY = -1.0


class _Controlled(OneWay):
    def __init__(self, rnn: nn.RNNBase, width: int, read: int, actions: int) -> None:
        super().__init__(rnn, nn.Linear(rnn.hidden_size, 1))
        self.stack = nn.ModuleDict(
            {
                "read": nn.Linear(read, len(next(rnn.parameters()))),
                "action": nn.Linear(rnn.hidden_size, actions),
                "value": nn.Linear(rnn.hidden_size, width),
            }
        )
        self._width = width

    def advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        return Recognizer.advance(self, tokens, state)

    def _gates(self, tokens: Tensor, hidden: Tensor, reading: Tensor) -> Tensor:
        tick()
        w_ih, w_hh, b_ih, b_hh = self.rnn.parameters(recurse=False)
        inputs = self._inputs(tokens, self.rnn.input_size)
        gates = linear(inputs, w_ih, b_ih) + linear(hidden, w_hh, b_hh)
        read: Tensor = self.stack["read"](reading)
        return gates + read


class JoulinStack(_Controlled):
    """Joulin and Mikolov (2015): `width` stacks of numbers, each with its own push, pop and no-op.

    h'    = sigmoid(W x + U h + b + read(s[0], s[1]))      an empty cell holds -1
    a     = softmax(action(h'))                            for each stack
    s'[0] = a[0] sigmoid(value(h')) + a[1] s[1]   + a[2] s[0]
    s'[i] = a[0] s[i-1]             + a[1] s[i+1] + a[2] s[i]
    """

    def __init__(self, symbols: int, hidden: int, width: int) -> None:
        super().__init__(nn.RNN(symbols, hidden), width, read=2 * width, actions=3 * width)

    def initial(self, batch: int) -> State:
        (hidden,) = super().initial(batch)
        return hidden, hidden.new_full((2, batch, self._width), _EMPTY)

    def step(self, tokens: Tensor, state: State) -> State:
        (hidden,), cells = state
        hidden = torch.sigmoid(self._gates(tokens, hidden, torch.cat([cells[0], cells[1]], 1)))
        push, pop, stay = self.stack["action"](hidden).unflatten(1, (3, -1)).softmax(1).unbind(1)
        pushed = torch.cat([torch.sigmoid(self.stack["value"](hidden))[None], cells])
        padded = pad(cells, (0, 0, 0, 0, 0, 2), value=_EMPTY)
        return hidden[None], push * pushed + pop * padded[1:] + stay * padded[:-1]


class GrefenstetteStack(_Controlled):
    """Grefenstette, Hermann, Suleyman and Blunsom (2015): vectors with strengths, under an LSTM.

    A cell is a vector v and, last, its strength s. With S[i] the sum of the strengths above cell i:

    r       = sum of min(s[i], relu(1 - S[i])) v[i]        the top, to a total strength of 1
    h', c'  = LSTM(x, h, c), with read(r) added to its gates
    d, u    = sigmoid(action(h'))
    s'[i+1] = relu(s[i] - relu(u - S[i]))                  pops a total strength of u
    s'[0], v'[0] = d, tanh(value(h'))
    """

    def __init__(self, symbols: int, hidden: int, width: int) -> None:
        super().__init__(nn.LSTM(symbols, hidden), width, read=width, actions=2)

    def initial(self, batch: int) -> State:
        hidden, memory = super().initial(batch)
        return hidden, memory, hidden.new_zeros(1, batch, self._width + 1)

    def step(self, tokens: Tensor, state: State) -> State:
        (hidden,), (memory,), cells = state
        vectors, strengths = cells[..., :-1], cells[..., -1:]
        above = pad(strengths[:-1].cumsum(0), (0, 0, 0, 0, 1, 0))
        reading = (torch.minimum(strengths, relu(1 - above)) * vectors).sum(0)
        i, f, g, o = self._gates(tokens, hidden, reading).chunk(4, 1)
        memory = torch.sigmoid(f) * memory + torch.sigmoid(i) * torch.tanh(g)
        hidden = torch.sigmoid(o) * torch.tanh(memory)
        push, pop = torch.sigmoid(self.stack["action"](hidden)).chunk(2, 1)
        top = torch.cat([torch.tanh(self.stack["value"](hidden)), push], 1)
        below = torch.cat([vectors, relu(strengths - relu(pop - above))], 2)
        return hidden[None], memory[None], torch.cat([top[None], below])
