"""A recurrence and a readout: stock layers that run one way or both, or a cell of our own."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hardwire.base.progress import tick
from hardwire.networks.model import Model, State, spans

_PIECE_STEPS = 2**13  # at most, however small the network


class _Stock(Model):
    h0: Tensor | None
    c0: Tensor | None

    def _hold(self, rnn: nn.RNNBase) -> None:
        self.rnn = rnn
        self.register_buffer("h0", None)
        self.register_buffer("c0", None)

    def store_start(self) -> None:
        for name, state in zip(("h0", "c0"), self._rest(1), strict=False):
            setattr(self, name, state[:, 0])

    def _rest(self, batch: int) -> State:
        """The hidden state (layers * directions, batch, hidden), then an LSTM's cells."""
        rows = self.rnn.num_layers * (1 + self.rnn.bidirectional)
        zero = next(self.rnn.parameters()).new_zeros(rows, self.rnn.hidden_size)
        parts = (self.h0, self.c0) if isinstance(self.rnn, nn.LSTM) else (self.h0,)
        return tuple((zero if p is None else p)[:, None].repeat(1, batch, 1) for p in parts)


class Recognizer(Model):
    """Runs one way, by `step` or `advance`: each is defined by the other.

    Its state is the hidden state (layers, batch, hidden), then any cells or a stack (depth, batch,
    width).

    With `stepwise`, the state after each symbol passes through the modules `hidden` and, for an
    LSTM's cells or a stack, `memory`. Forward hooks there can read and replace it.
    """

    unrolls = True

    def __init__(self, readout: nn.Module, width: int) -> None:
        """`width` counts the values that one symbol takes, in and out."""
        super().__init__(readout)
        self.hidden, self.memory, self._values = nn.Identity(), nn.Identity(), width

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        last = self.top(self.initial(len(tokens)))
        begin, rows = 0, torch.arange(len(tokens), device=tokens.device)
        for outputs in self._unroll_stepwise(tokens) if self.stepwise else self.unroll(tokens):
            ends = (lengths - 1 - begin).clamp(0, outputs.shape[1] - 1)
            last = torch.where((lengths > begin)[:, None], outputs[rows, ends], last)
            begin += outputs.shape[1]
        return last

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        state = self.initial(len(tokens))
        for piece in self.pieces(tokens):
            outputs, state = self.advance(piece, state)
            yield outputs

    def _unroll_stepwise(self, tokens: Tensor) -> Iterator[Tensor]:
        state = self.initial(len(tokens))
        for column in tokens.T:
            state = self.step(column, state)
            state = (self.hidden(state[0]), *map(self.memory, state[1:]))
            yield self.top(state)[:, None]

    def pieces(self, tokens: Tensor) -> Iterator[Tensor]:
        for begin, end in spans(tokens.shape[1], len(tokens) * self._values, _PIECE_STEPS):
            yield tokens[:, begin:end]

    def step(self, tokens: Tensor, state: State) -> State:
        return self.advance(tokens[:, None], state)[1]

    def top(self, state: State) -> Tensor:
        return state[0][-1]

    def features(self, state: State) -> Tensor:
        """Every layer's state, and the top of any stack."""
        return torch.cat([part[: len(state[0])].transpose(0, 1).flatten(1) for part in state], 1)

    def advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads (batch, length > 0); gives the top layer (batch, length, hidden) and the state."""
        outputs = []
        for column in tokens.T:
            state = self.step(column, state)
            outputs.append(self.top(state))
        return torch.stack(outputs, 1), state


class Cell(Recognizer):
    """A recurrence for which torch has no layer. `parts` hold its weights.

    `step` takes this module, tokens (batch) and the state (batch, hidden), and gives the next.
    """

    h0: Tensor

    def __init__(
        self, step: Callable[..., Tensor], h0: Tensor, readout: nn.Module, **parts: nn.Module
    ) -> None:
        super().__init__(readout, len(h0))
        self._cell = step
        self.register_buffer("h0", h0)
        for name, part in parts.items():
            self.add_module(name, part)

    def initial(self, batch: int) -> State:
        return (self.h0.repeat(1, batch, 1),)

    def step(self, tokens: Tensor, state: State) -> State:
        tick()
        return (self._cell(self, tokens, state[0][0])[None],)


class OneWay(_Stock, Recognizer):
    def __init__(self, rnn: nn.RNNBase, readout: nn.Module) -> None:
        super().__init__(readout, rnn.hidden_size + rnn.input_size)
        self._hold(rnn)

    def initial(self, batch: int) -> State:
        return self._rest(batch)

    def advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        inputs = self._inputs(tokens, self.rnn.input_size)
        outputs, after = self.rnn(inputs, state if len(state) > 1 else state[0])
        return outputs, after if len(state) > 1 else (after,)


class Bidirectional(_Stock):
    """The readout sees the top layer's two directions side by side, forward first.

    Each is taken where it ends, as in torch's `h_n`, or with the wiring `read_at="last"` both are
    taken at the last token. With `stepwise`, the top layer's outputs (batch, length, 2 * hidden)
    pass through the module `hidden`.
    """

    def __init__(self, rnn: nn.RNNBase, readout: nn.Module) -> None:
        super().__init__(readout)
        self._hold(rnn)
        self.hidden = nn.Identity()

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        tick()
        state = self._rest(len(tokens))
        empty = torch.cat([state[0][-2], state[0][-1]], 1)
        if not tokens.numel():
            return empty
        inputs = self._inputs(tokens, self.rnn.input_size)
        begin, ends = state if len(state) > 1 else state[0], lengths.clamp(min=1)
        if (ends == tokens.shape[1]).all():
            outputs, _ = self.rnn(inputs, begin)
        else:  # the backward direction must not read the padding
            packed = pack_padded_sequence(inputs, ends.cpu(), True, enforce_sorted=False)
            outputs, _ = pad_packed_sequence(self.rnn(packed, begin)[0], batch_first=True)
        outputs = self.hidden(outputs) if self.stepwise else outputs
        read = outputs[torch.arange(len(tokens), device=tokens.device), ends - 1]
        if self.wiring.read_at == "ends":
            size = self.rnn.hidden_size
            read = torch.cat([read[:, :size], outputs[:, 0, size:]], 1)
        return torch.where((lengths > 0)[:, None], read, empty)
