"""The sliding-window network of neural language modelling, from stock modules."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hardwire.networks.model import Model, State, spans


class Feedforward(Model):
    """Embeds the last `window` tokens, joins them oldest first, and applies ReLU layers.

    The embedding's last row is the padding, which fills the window before the first token. The
    state is the window (window, batch). With `stepwise`, the last layer's values for every prefix
    (batch, length + 1, hidden) pass through the module `hidden`.
    """

    unrolls = True
    embedding: nn.Embedding

    def __init__(
        self, tokens: int, width: int, window: int, hidden: int, layers: int, readout: nn.Module
    ) -> None:
        super().__init__(readout)
        self.window, self.embedding = window, nn.Embedding(tokens + 1, width)
        sizes = [window * width, *[hidden] * (layers - 1)]
        self.layers = nn.ModuleList(nn.Linear(size, hidden) for size in sizes)
        self.hidden, self._values = nn.Identity(), window * width + hidden

    def _windows(self, tokens: Tensor) -> Tensor:
        """(batch, length) -> the window after each prefix, (batch, length + 1, window)."""
        return torch.cat([self.initial(len(tokens))[0].T, tokens], 1).unfold(1, self.window, 1)

    def _read(self, windows: Tensor) -> Tensor:
        values: Tensor = self.embedding(windows).flatten(-2)
        for layer in self.layers:
            values = layer(values).relu()
        return values

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        rows, windows = torch.arange(len(tokens), device=tokens.device), self._windows(tokens)
        if self.stepwise:
            hooked: Tensor = self.hidden(self._read(windows))
            return hooked[rows, lengths]
        return self._read(windows[rows, lengths])

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        windows = self._windows(tokens)
        for begin, end in spans(tokens.shape[1], len(tokens) * self._values):
            yield self._read(windows[:, begin + 1 : end + 1])

    def initial(self, batch: int) -> State:
        table = self.embedding.weight
        return (table.new_full((self.window, batch), len(table) - 1, dtype=torch.long),)

    def step(self, tokens: Tensor, state: State) -> State:
        return (torch.cat([state[0][1:], tokens[None]]),)

    def top(self, state: State) -> Tensor:
        return self._read(state[0].T)
