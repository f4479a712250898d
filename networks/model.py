"""What all the torch modules that `Network.to_torch` gives have in common."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hardwire.base.progress import tick
from hardwire.networks.metadata import Wiring

# What a module keeps of the strings so far. The batch is always dimension 1.
State = tuple[Tensor, ...]

PIECE_VALUES = 2**22  # long inputs are read in pieces, to bound memory and the wait for Ctrl-C


def spans(length: int, values: int, most: int = PIECE_VALUES) -> Iterator[tuple[int, int]]:
    """Where each piece begins and ends, if one position of the batch takes that many `values`."""
    steps = max(1, min(most, PIECE_VALUES // max(1, values)))
    for begin in range(0, length, steps):
        tick(f"running the network: symbol {begin:,}" if begin else "")
        yield begin, begin + steps


class Model(nn.Module):
    """Maps int64 symbols (batch, length), with optional `lengths` (batch), to logits (batch).

    A readout with several outputs gives (batch, outputs). With `prefixes`, a dimension of
    1 + length follows the batch: the logits after each prefix, from the empty one.

    An architecture need only define `summary`, and its state is then the tokens themselves. One
    that can do better also defines `initial`, `step` and `top`, or `unroll`, or all four.
    """

    unrolls = False  # whether `unroll` is defined

    def __init__(self, readout: nn.Module) -> None:
        super().__init__()
        self.readout = readout
        self.embedding: nn.Embedding | None = None
        self.stepwise = self.prefixes = False
        self.wiring = Wiring()
        self.tokens: list[int] | None = None  # the input of each symbol, if not its own number

    def forward(self, symbols: Tensor, lengths: Tensor | None = None) -> Tensor:
        batch, length = symbols.shape
        lengths = torch.as_tensor([length] * batch if lengths is None else lengths)
        lengths = lengths.to(symbols.device)
        if lengths.shape != (batch,) or ((lengths < 0) | (lengths > length)).any():
            raise ValueError(f"lengths must be {batch} numbers from 0 to {length}")
        # Padding may hold anything, such as -100.
        symbols = symbols * (torch.arange(length, device=symbols.device) < lengths[:, None])
        if self.prefixes:
            seen = self.summaries(symbols)
        else:
            seen = self.summary(*self.wired(symbols, lengths.long()))
        logits: Tensor = self.readout(seen)
        return logits.squeeze(-1)

    def summaries(self, symbols: Tensor) -> Tensor:
        """What the readout sees of each prefix, from the empty one: (batch, 1 + length, some)."""
        batch, length = symbols.shape
        if self.unrolls and not self.wiring.after:  # each prefix needs end tokens of its own
            tokens, _ = self.wired(symbols, symbols.new_zeros(batch))
            first = self.top(self.initial(batch))[:, None]
            return torch.cat([first, *self.unroll(tokens)], 1)[:, len(self.wiring.before) :]
        cut = (self.wired(symbols[:, :n], symbols.new_full((batch,), n)) for n in range(length + 1))
        return torch.stack([self.summary(*prefix) for prefix in cut], 1)

    def store_start(self) -> None:
        """Makes any initial state a tensor of the module, which training can then change."""

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """(batch, length), padded past `lengths` (batch) -> what the readout sees (batch, some)."""
        raise NotImplementedError

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        """The summary after each token, in pieces of (batch, some lengths, some)."""
        raise NotImplementedError

    def initial(self, batch: int) -> State:
        return (next(self.parameters()).new_zeros(0, batch, dtype=torch.long),)

    def step(self, tokens: Tensor, state: State) -> State:
        """Reads one token (batch) a string."""
        return (torch.cat([state[0], tokens[None]]),)

    def top(self, state: State) -> Tensor:
        """The summary of the strings that led to `state`."""
        length, batch = state[0].shape
        return self.summary(state[0].T, state[0].new_full((batch,), length))

    def features(self, state: State) -> Tensor:
        """(batch, some): what a search may tell strings apart by."""
        return self.top(state)

    def wired(self, symbols: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens that stand for the strings, with any start and end tokens."""
        before, after = self.wiring.before, self.wiring.after
        if self.tokens is not None:
            symbols = symbols.new_tensor(self.tokens)[symbols]
        ends = (symbols.new_tensor(tokens).expand(len(symbols), -1) for tokens in (before, after))
        symbols = torch.cat([next(ends), symbols, next(ends)], 1)
        for n, token in enumerate(after, len(before)):
            symbols.scatter_(1, lengths.long()[:, None] + n, token)
        return symbols, lengths + len(before) + len(after)

    def _inputs(self, tokens: Tensor, width: int) -> Tensor:
        """Their embeddings, or else one-hot vectors of that width."""
        if self.embedding is not None:
            embedded: Tensor = self.embedding(tokens)
            return embedded
        inputs = next(self.parameters()).new_zeros(*tokens.shape, width)
        return inputs.scatter_(-1, tokens[..., None], 1)
