"""Someone's module, as a subject. Enumeration runs whole strings; a search may share a pass."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.external.calling import twice
from hardwire.networks.external.module import BoundModule
from hardwire.networks.external.network import External
from hardwire.verify.subjects.interface import Subject


class ModuleSubject(Subject):
    block = 2**9

    def __init__(self, network: External, alphabet: Sequence[str], min_length: int) -> None:
        self._network, self._bound = network, cast(BoundModule, network.bound)
        self._token = dict(zip(network.alphabet, network.tokens, strict=True))
        self._tokens, self._min_length = np.array([self._token[s] for s in alphabet]), min_length
        self.unrolls = self._bound.causal

    def whole(self, symbols: Array) -> Array:
        if symbols.shape[1] < self._min_length:  # nothing is asked, and it may not take them
            return np.zeros((len(symbols), len(self._network.decision.columns)))
        return self._scores(self._bound.last(self._wired(self._tokens[symbols])))

    def replay(self, string: String) -> Array:
        """No counterexample may rest on chance."""
        if len(string) < self._min_length:
            return self.whole(np.zeros((1, 0), np.int64))[0, :]
        tokens = self._wired(np.array([[self._token[symbol] for symbol in string]]))
        return self._scores(twice(lambda: self._bound.last(tokens), self._network.source))[0, :]

    def along(self, symbols: Array, lengths: Array) -> Array:
        if not (self._bound.causal and len(lengths) > 1 and lengths.max() >= self._min_length):
            return super().along(symbols, lengths)
        ends = lengths + len(self._network.wiring.before) - 1
        tokens = self._wired(self._tokens[symbols[:, : lengths.max()]])
        parts = (self._bound.each(rows)[:, ends] for rows in self._bound.batches(tokens))
        scores = np.concatenate(list(map(self._scores, parts)))
        self.unrolls = self._bound.causal
        if (ends < 0).any():
            scores[:, ends < 0] = self.whole(symbols[:, :0])[:, None]
        return scores

    def _wired(self, tokens: Array) -> torch.Tensor:
        wiring = self._network.wiring
        before, after = (np.tile(end, (len(tokens), 1)) for end in (wiring.before, wiring.after))
        return torch.from_numpy(np.hstack([before, tokens, after]).astype(np.int64))

    def _scores(self, logits: torch.Tensor) -> Array:
        return self._network.decision.scores(logits.double().numpy())
