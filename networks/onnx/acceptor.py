"""Another program's ONNX acceptor: it can be run in onnxruntime, and that is all."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.strings import String, as_string
from hardwire.networks.dtypes import Array
from hardwire.networks.io.description import OutputKind
from hardwire.networks.io.inputs import default_order, named, spread
from hardwire.networks.metadata import Wiring

if TYPE_CHECKING:
    from hardwire.networks.onnx.session import Session

_INDICES = {"tensor(int64)": "int64", "tensor(int32)": "int32"}
_LOGITS = {"tensor(double)": "float64", "tensor(float)": "float32", "tensor(float16)": "float16"}
_CERTAIN = 750.0  # past the log odds of any float but 0 and 1
_GUESSED_WIDTH = 256  # values at each position, for the size of a batch


@dataclass(frozen=True, repr=False, eq=False)
class OnnxAcceptor:
    """Get one from `hardwire.load`. Only `alphabet` and `accepts` are public."""

    model: Any
    source: str
    wiring: Wiring
    said_kind: OutputKind | None = None

    def __post_init__(self) -> None:
        symbols = named(self.wiring.inputs or ())
        if len(set(symbols) - {""}) != len(symbols):
            raise self.error("the alphabet has a repeated or empty symbol")

    @property
    def alphabet(self) -> tuple[str, ...]:
        if self.wiring.inputs is None:
            raise self.error("this file does not name its symbols", "give them with --alphabet")
        return named(self.wiring.inputs)

    @property
    def dtype(self) -> str:
        return _LOGITS[self._session.outputs[0].type]

    @cached_property
    def output_kind(self) -> OutputKind:
        from hardwire.networks.onnx.outputs import output_kind

        output = self._session.outputs[0]
        found = output_kind(self.model, output.name)
        if self.said_kind and found not in (None, "logit", self.said_kind):
            raise self.error(f"this graph ends in a {found}, and not in a {self.said_kind}")
        if (kind := self.said_kind or found) is None:
            raise self.error(
                f"the graph does not show whether {output.name} is a logit or a probability",
                'edit this draft and give it to --describe: {"output_kind": "probability"}',
            )
        return kind

    @property
    def reading(self) -> str:
        """How the output decides, in words."""
        if self._session.outputs[0].shape[1:] == [2] and not self.wiring.threshold:
            return f"the larger of two, where number {self.wiring.accept_class} accepts"
        if self.output_kind == "logit":
            return "a logit, which accepts above 0"
        return (
            f"a {self.output_kind}, which accepts above a chance of {self.wiring.threshold or 0.5}"
        )

    def accepts(self, string: str | Iterable[str]) -> bool:
        """Runs the graph on a sequence of symbols, or on text such as "a^3 b^3"."""
        return bool(self([as_string(string, self.alphabet)])[0] > 0)

    def __call__(self, strings: Sequence[String]) -> Array:
        """A score for each string, which is above 0 if it is accepted."""
        scores, lengths = np.zeros(len(strings)), np.array(list(map(len, strings)))
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length).tolist()
            scores[rows] = self.scores(np.stack([self.encode(strings[row]) for row in rows]))
        return scores

    def __repr__(self) -> str:
        return f"<ONNX acceptor: {len(self.model.graph.node):,} nodes>"

    def error(self, cause: str, hint: str = "") -> HardwireError:
        return HardwireError(cause, Place(self.source), hint=hint)

    def over(self, alphabet: Sequence[str]) -> "OnnxAcceptor":
        """Inputs that have no names take these in order, apart from any start and end tokens."""
        if self.wiring.inputs is None:
            fed = {*self.wiring.before, *self.wiring.after}
            numbers = [str(n) for n, s in enumerate(spread(alphabet, fed)) if s is not None]
            inputs = spread(default_order(numbers, alphabet, self.source), fed)
            return replace(self, wiring=msgspec.structs.replace(self.wiring, inputs=inputs))
        if set(self.alphabet) != set(alphabet):
            names = f"({listing(self.alphabet)}) is not the machine's ({listing(alphabet)})"
            raise self.error(f"the network's alphabet {names}")
        return self

    def encode(self, string: Sequence[str]) -> Array:
        return np.fromiter(map(self._tokens.__getitem__, string), np.int64, len(string))

    def scores(self, tokens: Array) -> Array:
        """(batch, length) -> (batch)."""
        before, after = (
            np.tile(end, (len(tokens), 1)) for end in (self.wiring.before, self.wiring.after)
        )
        tokens = np.hstack([before, tokens, after]).astype(_INDICES[self._session.inputs[0].type])
        if not (length := tokens.shape[1]) and not self._takes_empty_string:
            hint = "leave it out; for `verify`, use --min-length 1"
            raise self.error("onnxruntime cannot run this model on the empty string", hint)
        logits = self._session.logits(tokens, (length + 1) * (length + _GUESSED_WIDTH))
        if logits.shape[1] == 1 and self.wiring.accept_class:
            return self._log_odds(np.asarray(logits[:, 0], np.float64))
        if logits.shape[1] != 2:
            expected = "one logit or two" if self.wiring.accept_class else "two logits to pick from"
            raise self.error(f"expected {expected} for a string, not {logits.shape[1]}")
        if self.wiring.threshold:
            return self._log_odds(logits[:, self.wiring.accept_class].astype(np.float64))
        lead = np.fmax(np.ptp(logits.astype(np.float64), axis=1), math.ulp(0))
        return np.asarray(np.where(logits.argmax(1) == self.wiring.accept_class, lead, -lead))

    def _log_odds(self, values: Array) -> Array:
        """Above 0 just where a logit is, or where a probability is above the threshold."""
        if self.output_kind == "logit":
            if self.wiring.threshold:
                raise self.error("a `threshold` is for a probability, and this graph gives logits")
            return values
        threshold = self.wiring.threshold or 0.5
        with np.errstate(all="ignore"):
            chances = values if self.output_kind == "probability" else np.exp(values)
            odds = np.log(chances * (1 - threshold) / ((1 - chances) * threshold))
        lead = np.nan_to_num(np.abs(odds), nan=_CERTAIN).clip(math.ulp(0), _CERTAIN)
        return np.asarray(np.where(chances > threshold, lead, -lead))

    @cached_property
    def _tokens(self) -> dict[str | None, int]:
        return {symbol: token for token, symbol in enumerate(self.wiring.inputs or ())}

    @cached_property
    def _takes_empty_string(self) -> bool:
        return self._session.takes_empty_string(_INDICES[self._session.inputs[0].type])

    @cached_property
    def _session(self) -> "Session":
        from hardwire.networks.onnx.session import Session

        session = Session(self.model, self.source)
        inputs, outputs = session.inputs, session.outputs
        if len(inputs) == len(outputs) == 1 and inputs[0].type in _INDICES:
            sizes = [size if isinstance(size, int) else None for size in inputs[0].shape]
            logits = outputs[0].type in _LOGITS and outputs[0].shape[1:] in ([], [1], [2])
            if logits and sizes in ([], [None, None], [1, None]):
                return session
        found = (", ".join(f"{v.type} {v.shape}" for v in side) for side in (inputs, outputs))
        raise self.error(
            "this graph takes {} and gives {}".format(*found),
            "an acceptor takes integers (batch, any length), and gives one logit or two for each",
        )
