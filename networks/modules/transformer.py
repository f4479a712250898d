"""The torch module of a Transformer: stock attention and linear layers, with no positions."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hardwire.base.progress import tick
from hardwire.networks.model import Model

# Long inputs attend with a piece of the queries at a time, to bound memory and the wait for Ctrl-C.
_PIECE_SCORES, _LEAST_PIECE = 2**24, 64


class Layer(nn.Module):
    """Adds self-attention to the residual stream, and then a ReLU network of one hidden layer."""

    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.mlp = nn.Sequential(nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width))

    def forward(self, stream: Tensor, padding: Tensor | None, wanted: int, shown: bool) -> Tensor:
        """(batch, positions, width) -> its first `wanted` positions after this layer.

        `padding` (batch, positions) is added to the scores; with None the mask is causal. With
        `shown`, attention is called just once, and returns each head's pattern.
        """
        batch, positions, _ = stream.shape
        size = wanted if shown else max(_LEAST_PIECE, _PIECE_SCORES // max(1, batch * positions))
        pieces = []
        for begin in range(0, wanted, size):
            tick(f"running the network: symbol {begin:,}" if begin else "")
            end, keys, future = min(begin + size, wanted), stream, None
            if padding is None:
                keys = stream[:, :end]
                future = stream.new_full((end - begin, end), -math.inf).triu_(begin + 1)
            attended, _ = self.attention(
                stream[:, begin:end], keys, keys, padding, shown, future, average_attn_weights=False
            )
            pieces.append(attended)
        stream = stream[:, :wanted] + torch.cat(pieces, 1)
        added: Tensor = self.mlp(stream)
        return stream + added


class Transformer(Model):
    """A start token, the last row of `embedding`, goes before each string.

    With a causal mask the readout sees the string's last position, and without, the start token's.

    With `stepwise`, the residual stream (batch, 1 + length, width) passes through the module
    `hidden` after the embedding and after each layer. Forward hooks there can read and replace it,
    and those on a layer's `attention` see its patterns.
    """

    embedding: nn.Embedding

    def __init__(
        self,
        symbols: int,
        width: int,
        heads: int = 1,
        layers: int = 1,
        inner: int | None = None,
        causal: bool = False,
        readout: nn.Module | None = None,
    ) -> None:
        super().__init__(nn.Linear(width, 1) if readout is None else readout)
        self.embedding = nn.Embedding(symbols + 1, width)
        self.layers = nn.ModuleList(Layer(width, heads, inner or 4 * width) for _ in range(layers))
        self.hidden = nn.Identity()
        self.causal = self.unrolls = causal

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        rows = torch.arange(len(tokens), device=tokens.device)
        return self._stream(tokens, lengths)[rows, lengths * self.causal]

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        yield self._stream(tokens, tokens.new_full((len(tokens),), tokens.shape[1]))[:, 1:]

    def _stream(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        start = tokens.new_full((len(tokens), 1), self.embedding.num_embeddings - 1)
        stream: Tensor = self.embedding(torch.cat([start, tokens], 1))
        positions, padding = stream.shape[1], None
        if not self.causal:
            beyond = torch.arange(positions, device=tokens.device) > lengths[:, None]
            padding = stream.new_zeros(beyond.shape).masked_fill(beyond, -math.inf)
        for layer in self.layers:
            # Without a mask only the start token is read, so the last layer takes linear time.
            alone = layer is self.layers[-1] and not (self.causal or self.stepwise)
            stream = layer(self._shown(stream), padding, 1 if alone else positions, self.stepwise)
        return self._shown(stream)

    def _shown(self, stream: Tensor) -> Tensor:
        shown: Tensor = self.hidden(stream) if self.stepwise else stream
        return shown
