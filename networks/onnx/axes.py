"""Runs a graph on strings, whichever of its axes are the batch and the length.

Exporters name axes as their users say, rightly or not, so a trial run finds out which is which.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hardwire.base.errors import HardwireError, Place
from hardwire.networks.dtypes import Array
from hardwire.networks.io.description import Description
from hardwire.networks.onnx.ports import Ports
from hardwire.networks.onnx.session import VALUES_AT_ONCE, Session

_TRIAL_LENGTHS = (4, 16, 64)  # a context may be short, and a convolution wide
_BATCH_NAME = re.compile(r".*batch.*|bs?z?|n", re.IGNORECASE)
_LENGTH_NAME = re.compile(r".*(len|seq|time|step).*|[tl]", re.IGNORECASE)


@dataclass(frozen=True)
class Runner:
    session: Session
    ports: Ports
    source: str
    batch_axis: int
    trial_length: int
    classes: int = 0  # how many logits there are, unless it is an acceptor
    roles: tuple[str, ...] = ()  # of the output's axes: "batch", "length" or "logits"

    @property
    def batch(self) -> int | None:
        """The number of strings in a call, if that is fixed."""
        return 1 if len(self.ports.axes) == 1 else _fixed(self.ports.axes[self.batch_axis])

    @property
    def length(self) -> int | None:
        return _fixed(self.ports.axes[-1 - self.batch_axis])

    @property
    def _widths(self) -> tuple[int, ...]:
        return (self.classes,) if self.classes else (1, 2)

    def logits(self, tokens: Array, values: int) -> Array:
        """(batch, length) -> (batch, logits), if a string takes about that many values."""
        length, size = tokens.shape[1], self.batch or max(1, VALUES_AT_ONCE // values)
        if self.length not in (None, length):
            cause = f"this graph takes {self.length} tokens, and cannot take {length}"
            hint = "keep to that length, or export it with a dynamic axis, to take any length"
            raise HardwireError(cause, Place(self.source), hint=hint)
        if not length and not self._takes_empty_string():
            hint = "leave it out; for `verify`, use --min-length 1"
            cause = "onnxruntime cannot run this model on the empty string"
            raise HardwireError(cause, Place(self.source), hint=hint)
        results = []
        for begin in range(0, len(tokens), size):
            rows = tokens[begin : begin + size]
            full = rows[np.arange(self.batch or len(rows)) % len(rows)]  # copies fill a fixed batch
            results.append(self._last(self._output(full), *full.shape)[: len(rows)])
        return np.concatenate(results)

    def _takes_empty_string(self) -> bool:
        empty = np.zeros((self.batch or 1, 0), np.int64)
        return self.session.survives(self.ports.feeds(empty, self.batch_axis))

    def _output(self, tokens: Array) -> Array:
        feeds = self.ports.feeds(tokens, self.batch_axis)
        outputs = self.session.run(feeds, f"run strings of length {tokens.shape[1]:,}")
        return outputs[[port.name for port in self.session.outputs].index(self.ports.output.name)]

    def _last(self, output: Array, batch: int, length: int) -> Array:
        """The logits after each whole string."""
        sizes = dict(zip(self.roles, output.shape, strict=False))
        if batch == 1 and "length" not in sizes and output.size in self._widths:
            return output.reshape(1, -1)  # `squeeze` drops the axis of a batch of one
        if sizes.get("length") == 0:
            hint = "leave it out; for `verify`, use --min-length 1"
            cause = "this graph answers at each token, and so not for the empty string"
            raise HardwireError(cause, Place(self.source), hint=hint)
        if (
            output.ndim != len(self.roles)
            or sizes.get("batch", 1) != batch
            or sizes.get("length", length) not in (length, length + 1)
            or output.size // sizes.get("length", 1) not in [batch * n for n in self._widths]
        ):
            raise self._misshapen(output, batch, length)
        if "length" in sizes:
            output = output.take([-1], self.roles.index("length"))
        if "batch" in sizes:
            output = np.moveaxis(output, self.roles.index("batch"), 0)
        return output.reshape(batch, -1)

    def _misshapen(self, output: Array, batch: int, length: int) -> HardwireError:
        cause = f"{batch} strings of length {length} gave an output of shape {output.shape}"
        hint = "an acceptor gives one logit or two for each string, or for each of its tokens"
        if self.classes:
            hint = f"expected a logit for each of {self.classes} outputs, on the last axis"
        return HardwireError(cause, Place(self.source), hint=hint)

    def _trial(self, symbols: Sequence[int], seed: int = 0) -> Array:
        """Random strings, in a shape whose sizes can be told apart, and from one or two logits."""
        length = self.length or self.trial_length
        batch = self.batch or (5 if length in (2, 3) else 3)
        length += 2 * (not self.length and batch in (length, length + 1))
        return np.random.default_rng(seed).choice(symbols, (batch, length))

    def fitted(self, symbols: Sequence[int]) -> "Runner":
        """With the roles of the output's axes. It fails if `batch_axis` cannot be right."""
        output = self._output(tokens := self._trial(symbols))
        (batch, length), roles = tokens.shape, ["logits"] * output.ndim
        wanted = [("batch", [batch] * (batch > 1)), ("length", [length, length + 1] * (length > 2))]
        for role, sizes in wanted[:: -1 if self.batch_axis else 1]:
            free = [k for k, n in enumerate(output.shape) if n in sizes and roles[k] == "logits"]
            for axis in [k for k in free if self.classes < 2 or k < output.ndim - 1][:1]:
                roles[axis] = role
        if any(
            n > 1 and role == "logits" for n, role in zip(output.shape[:-1], roles, strict=False)
        ):
            raise self._misshapen(output, batch, length)
        fitted = replace(self, roles=tuple(roles))
        fitted._last(output, batch, length)
        return fitted

    def keeps_strings_apart(self, symbols: Sequence[int]) -> bool:
        """Whether the last string's logits stay as they are when the others change."""
        trials = [self._trial(symbols, seed) for seed in range(8)]
        last = [self.logits(np.vstack([t[:-1], trials[0][-1:]]), 1)[-1] for t in trials]
        return bool(np.allclose(last, last[0], 1e-4, 1e-6)) and len(trials[0]) > 1


def runner_for(
    session: Session, ports: Ports, symbols: Sequence[int], description: Description, source: str
) -> Runner:
    """`symbols` are tokens that the graph takes."""
    axes = [0, 1][: len(ports.axes)] if description.batch_axis is None else [description.batch_axis]
    if max(axes) >= len(ports.axes):
        raise description.refusal("this graph's input has no batch axis", source)
    runners: list[Runner] = []
    errors = []
    for length in _TRIAL_LENGTHS:
        for axis in axes * (not runners):
            try:
                runner = Runner(
                    session, ports, source, axis, length, len(description.outputs or ())
                )
                runners.append(runner.fitted(symbols))
            except HardwireError as error:
                errors.append(error)
    if not runners:
        raise errors[0]
    # With an answer at every token, the shapes fit either way.
    if len(runners) > 1:
        runners = [r for r in runners if r.length is None] or runners
    if len(runners) > 1:
        runners = [r for r in runners if r.keeps_strings_apart(symbols)] or runners
    if len(runners) > 1:
        runners = [r for r in runners if _is_named_so(ports.axes, r.batch_axis)] or runners
    if len(runners) > 1:
        cause = f"the graph does not show which axis of {ports.tokens.name} is the batch"
        raise description.refusal(cause, source, batch_axis=0)
    return runners[0]


def _is_named_so(axes: Sequence[object], batch_axis: int) -> bool:
    batch, length = str(axes[batch_axis]), str(axes[1 - batch_axis])
    return bool(_BATCH_NAME.fullmatch(batch) or _LENGTH_NAME.fullmatch(length))


def _fixed(size: object) -> int | None:
    return size if isinstance(size, int) and size > 0 else None
