"""Another program's ONNX acceptor or classifier: it can be run in onnxruntime, and that is all."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.strings import String, as_string, format_string
from hardwire.networks.dtypes import Array
from hardwire.networks.heads import Decision, by_acceptance
from hardwire.networks.io.description import Description, OutputKind
from hardwire.networks.io.inputs import default_inputs, named
from hardwire.networks.metadata import Wiring

if TYPE_CHECKING:
    from hardwire.networks.onnx.axes import Runner
    from hardwire.networks.onnx.ports import Ports
    from hardwire.networks.onnx.session import Session

_CERTAIN = 750.0  # past the log odds of any float but 0 and 1
_GUESSED_WIDTH = 256  # values at each position, for the size of a batch


@dataclass(frozen=True, repr=False, eq=False)
class OnnxAcceptor:
    """Get one from `hardwire.load`. Only `alphabet` and `accepts` are public."""

    model: Any
    source: str
    wiring: Wiring
    description: Description

    def __post_init__(self) -> None:
        symbols = named(self.wiring.inputs or ())
        if len(set(symbols) - {""}) != len(symbols):
            raise self.error("the alphabet has a repeated or empty symbol")
        if len(set(self.outputs)) != len(self.outputs):
            raise self.error("`outputs` must name each logit once")
        if self.classifies and (self.wiring.threshold or not self.wiring.accept_class):
            raise self.error("the head `class` has no `threshold` or `accept_class`")

    @property
    def classifies(self) -> bool:
        return self.description.head == "class"

    @property
    def outputs(self) -> tuple[str, ...]:
        return named(self.wiring.outputs or ())

    @property
    def alphabet(self) -> tuple[str, ...]:
        if self.wiring.inputs is None:
            raise self.error("this file does not name its symbols", "give them with --alphabet")
        return named(self.wiring.inputs)

    @property
    def dtype(self) -> str:
        return self._ports.dtype

    @cached_property
    def output_kind(self) -> OutputKind:
        from hardwire.networks.onnx.outputs import output_kind

        name, said = self._ports.output.name, self.description.output_kind
        found = output_kind(self.model, name)
        if said and found not in (None, "logit", said):
            raise self.error(f"this graph ends in a {found}, and not in a {said}")
        if (kind := said or found) is None:
            cause = f"the graph does not show whether {name} is a logit or a probability"
            raise self.description.refusal(cause, self.source, output_kind="probability")
        return kind

    def reading(self) -> dict[str, Any]:
        """How strings have gone in and answers come out, for a verdict. This runs nothing."""
        found, ran = self._ports.summary(), vars(self)
        if "output_kind" in ran:
            found["output_kind"] = self.output_kind
        if "_runner" in ran:
            found["batch_axis"] = self._runner.batch_axis
            found |= {"read_at": "last"} if "length" in self._runner.roles else {}
        return found

    def accepts(self, string: str | Iterable[str]) -> bool:
        """Runs the graph on a sequence of symbols, or on text such as "a^3 b^3"."""
        if self.classifies:
            raise self.error("the head `class` does not accept or reject a string")
        return bool(self([as_string(string, self.alphabet)])[0] > 0)

    def __call__(self, strings: Sequence[String]) -> Array:
        """A score for each string, which is above 0 if it is accepted; or one for each output."""
        scores = np.zeros((len(strings), len(self.outputs)) if self.outputs else len(strings))
        lengths = np.array(list(map(len, strings)))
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
            inputs = default_inputs(alphabet, self.wiring.before + self.wiring.after, self.source)
            return replace(self, wiring=msgspec.structs.replace(self.wiring, inputs=inputs))
        if set(self.alphabet) != set(alphabet):
            names = f"({listing(self.alphabet)}) is not the machine's ({listing(alphabet)})"
            raise self.error(f"the network's alphabet {names}")
        return self

    def giving(self, outputs: Sequence[str]) -> "OnnxAcceptor":
        """Logits that have no names take these in order, unless the file is said to accept."""
        if self.outputs or self.description.given.get("head") == "accept":
            return self
        description = self.description.adding(head="class", outputs=tuple(outputs))
        wiring = msgspec.structs.replace(self.wiring, outputs=tuple(outputs))
        return replace(self, wiring=wiring, description=description)

    def encode(self, string: Sequence[str]) -> Array:
        return np.fromiter(map(self._tokens.__getitem__, string), np.int64, len(string))

    def values(self, tokens: Array) -> Array:
        """(batch, length), with any start and end tokens -> the output (batch, some) after them."""
        length = tokens.shape[1]
        return self._runner.logits(tokens, (length + 1) * (length + _GUESSED_WIDTH))

    def scores(self, tokens: Array) -> Array:
        """(batch, length) -> (batch), or (batch, outputs)."""
        if self.classifies and not self.outputs:
            raise self.error("this file does not name its outputs", "describe its `outputs`")
        before, after = (
            np.tile(end, (len(tokens), 1)) for end in (self.wiring.before, self.wiring.after)
        )
        tokens = np.hstack([before, tokens, after]).astype(np.int64)
        logits = self.values(tokens)
        for row in np.flatnonzero(np.isnan(logits).any(1))[:1]:
            symbols = self.wiring.inputs or ()
            string = named([symbols[n] for n in tokens[row].tolist() if n < len(symbols)])
            text = format_string(string, self.alphabet, most=40)
            raise self.error(f"the graph gives NaN for the string {text}")
        if names := self.wiring.outputs:
            columns = tuple(n for n, name in enumerate(names) if name is not None)
            return Decision(columns, "best").scores(logits.astype(np.float64))
        if logits.shape[1] == 1 and self.wiring.accept_class:
            return self._log_odds(np.asarray(logits[:, 0], np.float64))
        if logits.shape[1] != 2:
            raise self.error("`accept_class` picks one of two logits, and this graph gives one")
        if self.wiring.threshold:
            return self._log_odds(logits[:, self.wiring.accept_class].astype(np.float64))
        decision = by_acceptance(2, self.wiring.accept_class)
        return decision.scores(logits.astype(np.float64))[:, 0]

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
    def _session(self) -> "Session":
        from hardwire.networks.onnx.session import Session

        return Session(self.model, self.source)

    @cached_property
    def _ports(self) -> "Ports":
        from hardwire.networks.onnx.ports import Ports

        return Ports(self._session.inputs, self._session.outputs, self.description, self.source)

    @cached_property
    def _runner(self) -> "Runner":
        from hardwire.networks.onnx.axes import runner_for

        symbols = self.encode(self.alphabet).tolist()
        if self._ports.one_hot and len(self.wiring.inputs or ()) != self._ports.tokens.shape[-1]:
            width, fed = self._ports.tokens.shape[-1], self.wiring.before + self.wiring.after
            if len(symbols) + len(set(fed)) != width:
                draft = [*(self.wiring.inputs or ()), *[None] * width][:width]
                cause = f"the graph has {width} inputs for {len(symbols)} symbols"
                raise self.description.refusal(cause, self.source, inputs=draft)
        return runner_for(self._session, self._ports, symbols, self.description, self.source)
