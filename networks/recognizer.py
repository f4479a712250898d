"""The torch module that `Network.to_torch` gives: a stock recurrent module and a readout."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hardwire.base.progress import tick
from hardwire.networks.metadata import Wiring

# The hidden state (layers, batch, hidden), then an LSTM's cells (the same) or a Stack-RNN's stack
# (depth, batch, width). The batch is always dimension 1.
State = tuple[Tensor, ...]

# Long inputs are fed in pieces, to bound memory and the wait for Ctrl-C.
_PIECE_VALUES, _PIECE_STEPS = 2**22, 2**13


class Recognizer(nn.Module):
    """Maps int64 symbols (batch, length), with optional `lengths` (batch), to logits (batch).

    A readout with several outputs gives (batch, outputs).

    With `stepwise`, the state after each symbol passes through the modules `hidden` and, for an
    LSTM's cells or a Stack-RNN's stack, `memory`. Forward hooks there can read and replace it.
    """

    h0: Tensor | None
    c0: Tensor | None

    def __init__(self, rnn: nn.RNNBase, readout: nn.Module) -> None:
        super().__init__()
        self.rnn, self.readout = rnn, readout
        self.register_buffer("h0", None)
        self.register_buffer("c0", None)
        self.stepwise = False
        self.embedding: nn.Embedding | None = None
        self._wiring = Wiring()
        self._tokens: list[int] | None = None  # the input of each symbol, if not its own number
        self.hidden, self.memory = nn.Identity(), nn.Identity()

    def forward(self, symbols: Tensor, lengths: Tensor | None = None) -> Tensor:
        batch, length = symbols.shape
        lengths = torch.as_tensor([length] * batch if lengths is None else lengths)
        lengths = lengths.to(symbols.device)
        if lengths.shape != (batch,) or ((lengths < 0) | (lengths > length)).any():
            raise ValueError(f"lengths must be {batch} numbers from 0 to {length}")
        # Padding may hold anything, such as -100.
        symbols = symbols * (torch.arange(length, device=symbols.device) < lengths[:, None])
        symbols, lengths = self._wired(symbols, lengths)
        last = self._initial(batch)[0][-1]
        begin, rows = 0, torch.arange(batch, device=symbols.device)
        for outputs in self._unroll_stepwise(symbols) if self.stepwise else self._unroll(symbols):
            ends = (lengths - 1 - begin).clamp(0, outputs.shape[1] - 1).long()
            last = torch.where((lengths > begin)[:, None], outputs[rows, ends], last)
            begin += outputs.shape[1]
        return self._logits(last)

    def _wired(self, symbols: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs that stand for the strings, with any start and end tokens."""
        before, after = self._wiring.before, self._wiring.after
        if self._tokens is not None:
            symbols = symbols.new_tensor(self._tokens)[symbols]
        ends = (symbols.new_tensor(tokens).expand(len(symbols), -1) for tokens in (before, after))
        symbols = torch.cat([next(ends), symbols, next(ends)], 1)
        for n, token in enumerate(after, len(before)):
            symbols.scatter_(1, lengths.long()[:, None] + n, token)
        return symbols, lengths + len(before) + len(after)

    def _unroll(self, symbols: Tensor) -> Iterator[Tensor]:
        """The top layer after each symbol, in pieces of (batch, some lengths, hidden)."""
        state = self._initial(len(symbols))
        for piece in self._pieces(symbols):
            outputs, state = self._advance(piece, state)
            yield outputs

    def _unroll_stepwise(self, symbols: Tensor) -> Iterator[Tensor]:
        state = self._initial(len(symbols))
        for column in symbols.T:
            state = self._step(column, state)
            state = (self.hidden(state[0]), *map(self.memory, state[1:]))
            yield state[0][-1][:, None]

    def _pieces(self, symbols: Tensor) -> Iterator[Tensor]:
        width = len(symbols) * (self.rnn.hidden_size + self.rnn.input_size)
        steps = max(1, min(_PIECE_STEPS, _PIECE_VALUES // max(1, width)))
        for begin in range(0, symbols.shape[1], steps):
            tick(f"running the network: symbol {begin:,}" if begin else "")
            yield symbols[:, begin : begin + steps]

    def _step(self, symbols: Tensor, state: State) -> State:
        """Reads one symbol (batch) a string."""
        return self._advance(symbols[:, None], state)[1]

    def _logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.readout(hidden)
        return logits.squeeze(-1)

    def _initial(self, batch: int) -> State:
        zero = next(self.rnn.parameters()).new_zeros(self.rnn.num_layers, self.rnn.hidden_size)
        parts = (self.h0, self.c0) if isinstance(self.rnn, nn.LSTM) else (self.h0,)
        return tuple((zero if p is None else p)[:, None].repeat(1, batch, 1) for p in parts)

    def _inputs(self, symbols: Tensor, like: Tensor) -> Tensor:
        if self.embedding is not None:
            embedded: Tensor = self.embedding(symbols)
            return embedded
        inputs = like.new_zeros(*symbols.shape, self.rnn.input_size)
        return inputs.scatter_(-1, symbols[..., None], 1)

    def _advance(self, symbols: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads (batch, length > 0); gives the top layer (batch, length, hidden) and the state."""
        inputs = self._inputs(symbols, state[0])
        outputs, after = self.rnn(inputs, state if len(state) > 1 else state[0])
        return outputs, after if len(state) > 1 else (after,)
