"""Runs a network's stored weights on the stock module: whole strings, or a step at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.answers import ANSWERS
from hardwire.networks.dtypes import Array
from hardwire.networks.model import State
from hardwire.networks.network import Network
from hardwire.networks.precision import stock_call

_BATCH_SYMBOLS = 2**20


class Runtime:
    """Symbols are indices into the network's alphabet.

    A *score* is a float64 that says yes if it is above 0; the network's head says how.
    """

    def __init__(self, network: Network, device: str = "cpu") -> None:
        self.network, self._device = network, device
        if network.runtime == "torch":
            self.module = network.to_torch().to(device)
        else:
            from hardwire.networks.onnx.module import InOnnxruntime

            self.module = InOnnxruntime(network)
        self.unrolls = self.module.unrolls  # whether one run gives every prefix's scores
        self._index = {symbol: index for index, symbol in enumerate(network.alphabet)}
        self._tokens = np.array(network.tokens)

    def encode(self, string: Sequence[str]) -> Array:
        return np.fromiter(map(self._index.__getitem__, string), np.int64, len(string))

    @stock_call()
    def start(self, batch: int = 1) -> State:
        return self._fed(self.module.initial(batch), self.network.wiring.before)

    @stock_call()
    def step(self, state: State, rows: Array, symbols: Array) -> State:
        """The states that `rows` of `state` reach, each by its one symbol."""
        return self.module.step(self._tensor(self._tokens[symbols]), self.take(state, rows))

    def take(self, state: State, rows: Array) -> State:
        return tuple(part.index_select(1, self._tensor(rows)) for part in state)

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)

    @stock_call()
    def scores(self, state: State) -> Array:
        top = self.module.top(self._fed(state, self.network.wiring.after))
        return self._scores(self.module.readout(top))

    @stock_call()
    def features(self, state: State) -> Array:
        """(batch, some): what can be seen of the state."""
        return self.module.features(state).float().cpu().numpy()

    @stock_call()
    def whole(self, symbols: Array, gradients: bool = False) -> Array:
        """The scores (batch, scores) of strings (batch, length), as a user's call gives them.

        With `gradients`, as outside `torch.no_grad()`, torch may pick other kernels.
        """
        tick()
        with torch.set_grad_enabled(gradients):
            logits = self.module(self._tensor(symbols)).detach()
        return self._scores(logits.reshape(len(symbols), -1))

    @stock_call()
    def prefixes(self, symbols: Array, lengths: Array) -> Array:
        """The scores (batch, lengths, scores) of some prefixes of (batch, length)."""
        if self.unrolls:
            return np.concatenate(list(self._unrolled(symbols)), 1)[:, lengths]
        return np.stack([self.whole(symbols[:, :length]) for length in lengths.tolist()], 1)

    def _unrolled(self, symbols: Array) -> Iterator[Array]:
        state, wiring = self.start(len(symbols)), self.network.wiring
        yield self.scores(state)[:, None]
        if wiring.after:  # each prefix has an ending of its own
            for column in symbols.T:
                tick()
                state = self.step(state, np.arange(len(symbols)), column)
                yield self.scores(state)[:, None]
            return
        inputs = self._tensor(symbols)
        inputs, _ = self.module.wired(inputs, inputs.new_zeros(len(inputs)))
        skipped = len(wiring.before)
        for outputs in self.module.unroll(inputs):
            yield self._scores(self.module.readout(outputs[:, skipped:]))
            skipped = max(0, skipped - outputs.shape[1])

    def replay(self, string: String) -> Array:
        """One string's scores, from the very call that a user would make."""
        return self.whole(self.encode(string)[None])[0, :]

    @stock_call()
    def _fed(self, state: State, tokens: Sequence[int]) -> State:
        for token in tokens:
            state = self.module.step(self._tensor(np.full(state[0].shape[1], token)), state)
        return state

    def _scores(self, logits: torch.Tensor) -> Array:
        return self.network.decision.scores(logits.double().cpu().numpy())

    def accepts(self, strings: Sequence[String]) -> list[bool]:
        network, stepwise = self.network, self.network.head_type.predicts
        network.require_threshold()
        if network.head != "accept" and not stepwise:
            raise network.error(f"the head `{network.head}` does not accept or reject a string")
        if stepwise and "" not in network.outputs:
            raise network.error("this network has no output for the end of a string")
        end = list(network.outputs).index("") if stepwise else 0
        accepted = [False] * len(strings)
        for i, scores in self._batched(strings, stepwise):
            allowed = not stepwise or self._allows_each(strings[i], scores > 0)
            accepted[i] = bool(scores[-1, end] > 0) and allowed
        return accepted

    def answers(self, strings: Sequence[String], steps: bool = False) -> list[list[Any]]:
        """What the head says after each string; with `steps`, after each of its prefixes."""
        answer = partial(ANSWERS[self.network.head].answer, tuple(self.network.outputs))
        found = {i: list(map(answer, scores)) for i, scores in self._batched(strings, steps)}
        return [found[i] for i in range(len(strings))]

    def _batched(self, strings: Sequence[String], steps: bool) -> Iterator[tuple[int, Array]]:
        """Each string's index and scores (prefixes or 1, scores). Like lengths run together."""
        if not steps and len(strings) == 1:
            yield 0, self.replay(strings[0])[None]
            return
        waiting = sorted(range(len(strings)), key=lambda i: len(strings[i]))
        while waiting:
            longest = len(strings[waiting[-1]])
            batch = waiting[-max(1, _BATCH_SYMBOLS // (longest + self.network.hidden)) :]
            shortest = longest // 2 - 16 if self.unrolls else longest  # padding is wasted work
            batch = [i for i in batch if len(strings[i]) >= shortest]
            del waiting[-len(batch) :]
            symbols = np.zeros((len(batch), longest), np.int64)
            for row, i in enumerate(batch):
                symbols[row, : len(strings[i])] = self.encode(strings[i])
            first = 0 if steps else len(strings[batch[0]])
            scores = self.prefixes(symbols, np.arange(first, longest + 1))
            for row, i in enumerate(batch):
                last = len(strings[i]) - first
                yield i, scores[row, 0 if steps else last : last + 1]

    def _allows_each(self, string: String, allowed: Array) -> bool:
        """A `next` or `lm` head accepts a string if it allows each symbol, and then the end."""
        column = {symbol: n for n, symbol in enumerate(self.network.outputs)}
        return all(allowed[t, column[s]] for t, s in enumerate(string) if s in column)
