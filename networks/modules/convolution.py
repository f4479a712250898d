"""The max-pooling CNN of Merrill (2019): a stock Conv1d, tanh, the maximum over time, a readout.

The input has a channel for each symbol and a last one for the *edge*. With windows of k, a string
has k - 1 edges before it and as many after it, but at least one, so that there is a window.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hardwire.networks.model import Model, State, spans


class Convolutional(Model):
    """`filters` filters over windows of `width`. By default the readout is one linear logit.

    Its state is the last k - 1 channels, and the maxima over the windows that have ended. With
    `stepwise`, the filters' outputs (batch, filters, windows) pass through the module `hidden`.
    """

    unrolls = True

    def __init__(
        self, symbols: int, filters: int, width: int, readout: nn.Module | None = None
    ) -> None:
        super().__init__(nn.Linear(filters, 1) if readout is None else readout)
        self.conv, self.hidden = nn.Conv1d(symbols + 1, filters, width), nn.Identity()
        self._edge, self._before, self._after = symbols, width - 1, max(1, width - 1)

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        inside = torch.arange(tokens.shape[1], device=tokens.device) < lengths[:, None]
        channels = self._padded(torch.where(inside, tokens, self._edge), self._before, self._after)
        begin, maxima = 0, []
        for piece in [channels] if self.stepwise else self.pieces(channels):
            outputs = self._filtered(piece)
            outputs = self.hidden(outputs) if self.stepwise else outputs
            windows = begin + torch.arange(outputs.shape[2], device=tokens.device)
            past = windows >= lengths[:, None, None] + self._after
            maxima.append(outputs.masked_fill(past, -torch.inf).amax(2))
            begin += outputs.shape[2]
        return torch.stack(maxima).amax(0)

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        pooled = self.initial(len(tokens))[1][0]
        for piece in self.pieces(self._padded(tokens, self._before, 0), self._after + 1):
            # Each prefix has its last window, and then an ending of its own.
            lasts = piece.unfold(1, self._before + 1, 1)
            outputs = self._filtered(self._padded(lasts.flatten(0, 1), 0, self._after))
            outputs = outputs.reshape(*lasts.shape[:2], *outputs.shape[1:])
            running = torch.maximum(outputs[..., 0].cummax(1).values, pooled[:, None])
            pooled = running[:, -1]
            yield torch.maximum(running, outputs.amax(3))

    def initial(self, batch: int) -> State:
        context = self.conv.weight.new_full((self._before, batch), self._edge, dtype=torch.long)
        return context, self.conv.weight.new_full((1, batch, self.conv.out_channels), -torch.inf)

    def step(self, tokens: Tensor, state: State) -> State:
        window = torch.cat([state[0], tokens[None]])
        return window[1:], torch.maximum(state[1], self._filtered(window.T)[..., 0])

    def top(self, state: State) -> Tensor:
        ending = self._filtered(self._padded(state[0].T, 0, self._after))
        return torch.maximum(state[1][0], ending.amax(2))

    def features(self, state: State) -> Tensor:
        return torch.cat([state[0].T.float(), state[1][0].clamp(min=-1).float()], 1)

    def _filtered(self, channels: Tensor) -> Tensor:
        """(batch, length) -> (batch, filters, windows)."""
        return torch.tanh(self.conv(self._inputs(channels, self._edge + 1).transpose(1, 2)))

    def _padded(self, channels: Tensor, before: int, after: int) -> Tensor:
        edges = channels.new_full((len(channels), before + after), self._edge)
        return torch.cat([edges[:, :before], channels, edges[:, before:]], 1)

    def pieces(self, channels: Tensor, copies: int = 1) -> Iterator[Tensor]:
        """Overlapping so that each window is in exactly one."""
        size = self.conv.out_channels + self.conv.weight[0].numel()
        for begin, end in spans(channels.shape[1] - self._before, len(channels) * size * copies):
            yield channels[:, begin : end + self._before]
