"""`from_module`: any callable from tokens (batch, length) to logits, as a black box."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.base.strings import format_string
from hardwire.networks.external.calling import Caller, dtype_of, has_shape, logits_in, twice
from hardwire.networks.external.network import Bound, Code, External
from hardwire.networks.graph import Graph, NoRule
from hardwire.networks.io.description import Description
from hardwire.networks.io.inputs import named
from hardwire.networks.model import Model, State

_TRIAL = 3, 13  # strings, and their length
_VALUES = 2**24  # in one call, by a guess at what a position takes
_GUESSED_WIDTH = 256
_CONTEXTS = ("max_position_embeddings", "n_ctx")  # in transformers, and in TransformerLens


class Module(Code):
    name = "module"

    def __init__(self, function: Callable[[Tensor], Any], settings: object = None) -> None:
        """`settings` may say how many tokens it can take."""
        self.function, self.caller = function, Caller(function)
        settings = settings or getattr(function, "config", None) or getattr(function, "cfg", None)
        sizes = (getattr(settings, name, None) for name in _CONTEXTS)
        self._context = next((size for size in sizes if type(size) is int and size > 0), None)

    def completed(
        self, description: Description, alphabet: Sequence[str] | None, source: str
    ) -> Description:
        full = super().completed(description, alphabet, source)
        if self._context is None or full.max_length is not None:
            return full
        if (room := self._context - len(full.before + full.after)) < 1:
            raise full.refusal(f"a context of {self._context} tokens holds no string", source)
        return full.adding(max_length=room)

    def bound(self, network: External) -> "BoundModule":
        return BoundModule(self, network)


class BoundModule(Bound):
    """Tokens here include any start and end tokens. No call is padded, or passes the context."""

    def __init__(self, code: Module, network: External) -> None:
        self._code, self._network, self._wiring = code, network, (wiring := network.wiring)
        self._ends, self._longest = len(wiring.before + wiring.after), network.metadata.max_length
        self._first = wiring.read_at == "first"
        tokens = self._trial(_TRIAL[1])
        sample = twice(lambda: self._call(tokens, trial=True), network.source)
        self.dtype, self.per_position = dtype_of(sample), sample.ndim == 3
        self.logits = sample.shape[-1] if sample.ndim > 1 else 1
        self._shaped(sample, tokens)
        if sample.ndim == 2 and self.logits == tokens.shape[1] > self._ends + 1:
            self._positions(self._trial(tokens.shape[1] - self._ends - 1))  # it may be the length
        if self._first and not self.per_position:
            raise network.error("`read_at` picks a position, and this model gives one answer")
        # Whether one pass gives what each prefix gives alone, and to what length that was tried.
        self.causal, self._compared = self.per_position and not (self._first or wiring.after), 0
        self._compare(tokens, sample)

    @property
    def shortest(self) -> int:
        try:
            self.last(self._trial(0))
        except HardwireError:
            return 1
        return 0

    def model(self) -> Model:
        return _Wrapped(self, self.causal and bool(self._wiring.before))

    def graph(self) -> Graph:
        raise NoRule("a module is a black box")

    def last(self, tokens: Tensor) -> Tensor:
        """(batch, length) -> (batch, logits), after each whole string."""
        at = 0 if self._first else -1
        return torch.cat([self._positions(rows)[:, at].clone() for rows in self.batches(tokens)])

    def each(self, tokens: Tensor) -> Tensor:
        """(batch, length) -> (batch, length, logits): `last` of each prefix but the empty one."""
        if self.causal:
            logits = torch.cat(list(map(self._positions, self.batches(tokens))))
            if self._compare(tokens, logits):
                return logits
        return torch.stack([self.last(tokens[:, : n + 1]) for n in range(tokens.shape[1])], 1)

    def batches(self, tokens: Tensor) -> Sequence[Tensor]:
        length = tokens.shape[1] + 1
        size = max(1, _VALUES // (length * (length + _GUESSED_WIDTH + self.logits)))
        return torch.split(tokens, size)

    def _compare(self, tokens: Tensor, logits: Tensor) -> bool:
        """Some models look ahead, or rescale their positions, only once a string is long."""
        if self.causal and (length := tokens.shape[1]) > self._compared:
            self._compared, least = length, max(1, len(self._wiring.before))
            rows, tolerance = slice(_TRIAL[0]), min(2**8 * torch.finfo(logits.dtype).eps, 2**-5)
            for cut in {n for n in (least, length // 2, length - 1) if n >= least}:
                shared = logits[rows, :cut].double()
                room = tolerance * float(shared.nan_to_num(0, 0, 0).abs().max())
                alone = self._positions(tokens[rows, :cut]).double()
                self.causal &= torch.allclose(alone, shared, 0, room)
        return self.causal

    def _trial(self, length: int) -> Tensor:
        size = _TRIAL[0], min(length, self._longest or length)
        rows = np.random.default_rng(0).choice(self._network.tokens, size).tolist()
        wired = [[*self._wiring.before, *row, *self._wiring.after] for row in rows]
        return torch.tensor(wired, dtype=torch.long)

    def _positions(self, tokens: Tensor) -> Tensor:
        """(batch, length or 1, logits)."""
        tick()
        if self.per_position and not tokens.shape[1]:
            cause = "this model answers at each token, and so not for the empty string"
            hint = "name its start token in `before`, or for `verify` use --min-length 1"
            raise self._network.error(cause, hint)
        return self._shaped(self._call(tokens), tokens)

    def _call(self, tokens: Tensor, trial: bool = False) -> Tensor:
        network, caller, length = self._network, self._code.caller, tokens.shape[1] - self._ends
        if self._longest is not None and length > self._longest:
            cause = f"this model takes strings of up to {self._longest:,} symbols, not {length:,}"
            raise network.error(cause, "if it can take more, say so with `max_length`")
        hint = "if that is too long for it, give `max_length`" * (self._longest is None)
        hint = hint if length else "for `verify`, --min-length 1 leaves that string out"
        hint = "check `inputs`, `before` and `max_length`" if trial else hint
        with caller.calling(network.source, f"on strings of length {length:,}", hint, trial):
            result = self._code.function(tokens.to(caller.device, copy=True))
            logits = logits_in(result, network.source)
        if logits.isnan().any():
            rows = logits.isnan().reshape(math.gcd(len(tokens), logits.numel()), -1)
            raise self._not_a_number(tokens[int(rows.any(1).int().argmax())])
        return logits

    def _not_a_number(self, tokens: Tensor) -> HardwireError:
        inputs, inner = self._wiring.inputs or (), tokens[len(self._wiring.before) :]
        string = named([inputs[n] for n in inner[: len(tokens) - self._ends].tolist()])
        text = format_string(string, named(inputs), most=40)
        hint = "" if string else "for `verify`, --min-length 1 leaves that string out"
        return self._network.error(f"the model gives NaN for the string {text}", hint)

    def _shaped(self, logits: Tensor, tokens: Tensor) -> Tensor:
        (batch, length), found = tokens.shape, tuple(logits.shape)
        shape = batch, length if self.per_position else 1, self.logits
        if not self.logits or not has_shape(logits, *shape):
            cause = f"{batch:,} inputs of {length:,} tokens gave logits of shape {found}"
            hint = "expected (batch), (batch, k) or (batch, length, k), with one k for all lengths"
            raise self._network.error(cause, hint)
        return logits.reshape(shape)


class _Wrapped(Model):
    """Its summary is the logits themselves."""

    def __init__(self, bound: BoundModule, unrolls: bool) -> None:
        super().__init__(nn.Identity())
        self._bound, self.unrolls = bound, unrolls

    def initial(self, batch: int) -> State:
        return (torch.zeros(0, batch, dtype=torch.long),)

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        rows = [(lengths == length).nonzero()[:, 0] for length in set(lengths.tolist())]
        logits = [self._bound.last(tokens[some, : int(lengths[some[0]])]) for some in rows]
        return torch.cat(logits)[torch.cat(rows).argsort()]

    def summaries(self, symbols: Tensor) -> Tensor:
        if not self.unrolls:
            return super().summaries(symbols)
        tokens, _ = self.wired(symbols, symbols.new_zeros(len(symbols)))
        return self._bound.each(tokens)[:, len(self.wiring.before) - 1 :]

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        yield self._bound.each(tokens)
