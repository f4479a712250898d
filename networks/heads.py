"""Heads: what a network's logits say, and what a machine demands of them.

A head turns logits into *scores*, each of which says yes if it is above 0. It states how as a
`Decision`, which is plain data: NumPy runs it here, and the checker and z3 each have a rule for it.

Proofs rest on this file. How a head's answers are shown to people is in `answers.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.names import quote
from hardwire.networks.dtypes import Array

if TYPE_CHECKING:
    from hardwire.networks.network import Network

Outputs = Sequence[str]  # what each score stands for


class Decision(NamedTuple):
    """Score n is the logit `columns[n]` less its rival.

    Against the best of several others, a head may demand only a yes, which settles the rest.
    """

    columns: tuple[int, ...]
    # Zero; the best of the other logits; or the logit at which its softmax would be `threshold`.
    rival: Literal["zero", "best", "softmax"] = "zero"
    threshold: float | None = None  # without one, the scores of a softmax are log probabilities
    argmax: bool = False  # a tie or a NaN goes as `argmax` has it, and does not simply say no

    def scores(self, logits: Array) -> Array:
        """(..., logits) -> (..., scores)."""
        columns = list(self.columns)
        with np.errstate(all="ignore"):
            match self.rival:
                case "zero":
                    return logits if columns == [*range(logits.shape[-1])] else logits[..., columns]
                case "best":
                    lead = (logits - best_of_others(logits))[..., columns]
                    if self.argmax and not np.abs(lead).min(initial=1) > 0:
                        size = np.fmax(np.abs(lead), np.finfo(lead.dtype).tiny)
                        lead = np.where(logits.argmax(-1)[..., None] == columns, size, -size)
                    return np.asarray(lead)
                case "softmax":
                    logits = logits - logits.max(-1, keepdims=True)
                    total = np.exp(logits).sum(-1, keepdims=True) * (self.threshold or 1)
                    return np.asarray(logits[..., columns] - np.log(total))
        raise HardwireError(f"there is no rule for the rival {self.rival}")


def best_of_others(logits: Array) -> Array:
    """For each logit, the greatest of the rest."""
    if logits.shape[-1] <= 2:
        return logits[..., ::-1] if logits.shape[-1] == 2 else np.full_like(logits, -np.inf)
    ranked = np.sort(logits)
    return np.where(logits == ranked[..., -1:], ranked[..., -2:-1], ranked[..., -1:])


class Oracle(Protocol):
    """What a head may ask of a machine's `state` after a string. A state is falsy once it is dead.

    In a proof one state stands for many, and `away` says how far they spread.
    """

    def accepts(self, state: Any) -> bool: ...

    def output(self, state: Any) -> str | None: ...

    def is_viable(self, state: Any, away: Any) -> bool:
        """False only if no accepted string begins this way."""

    def legal(self, state: Any, away: Any, outputs: Outputs) -> Sequence[float]:
        """For each output, a sign as in `Head.demand`: whether that symbol may come next."""


class Specified(Protocol):
    """As much of a machine as says which heads suit it."""

    @property
    def kind(self) -> str: ...

    @property
    def outputs(self) -> tuple[str, ...]: ...

    def place(self) -> Place: ...


class Head(ABC):
    predicts: ClassVar[bool] = False  # its outputs are the next symbols, at each step of a string
    is_model: ClassVar[bool] = False  # it gives strings a probability, and learns from text
    classifies: ClassVar[bool] = False  # its outputs are those of a machine with outputs

    @abstractmethod
    def outputs(self, alphabet: tuple[str, ...]) -> tuple[str, ...]:
        """What each logit stands for, unless the wiring says. A lone score needs no name."""

    @abstractmethod
    def decision(self, network: "Network") -> Decision:
        """Raises unless the network's logits and wiring suit this head."""

    @abstractmethod
    def demand(self, machine: Oracle, state: Any, away: Any, outputs: Outputs) -> Sequence[float]:
        """For each score: 1 if it must say yes, -1 if no, 0 if either will do, NaN if undecided."""

    def matters(self, machine: Oracle, state: Any, away: Any) -> bool:
        """False only if nothing is demanded here, or after any more symbols."""
        return True


class Accept(Head):
    """Whether the whole string is accepted: by one logit above 0, or by the larger of two."""

    def outputs(self, alphabet: tuple[str, ...]) -> tuple[str, ...]:
        return ()

    def decision(self, network: "Network") -> Decision:
        wiring = network.wiring
        if network.logit_count > 2 or wiring.outputs is not None or wiring.threshold:
            cause = "the head `accept` has one or two logits, and no outputs or threshold"
            raise network.error(cause)
        return by_acceptance(network.logit_count, wiring.accept_class)

    def demand(self, machine: Oracle, state: Any, away: Any, outputs: Outputs) -> Sequence[float]:
        return [1 if machine.accepts(state) else -1]


def by_acceptance(logits: int, accept_class: int) -> Decision:
    return Decision((0,)) if logits == 1 else Decision((accept_class,), "best", argmax=True)


class Class(Head):
    """A machine's output, by the logit that is strictly the largest. A tie gives no output."""

    classifies = True

    def outputs(self, alphabet: tuple[str, ...]) -> tuple[str, ...]:
        return ()  # a checkpoint's logits go by number until a machine or a description names them

    def decision(self, network: "Network") -> Decision:
        if network.wiring.threshold:
            raise network.error("only an `lm` has a threshold")
        if network.wiring.outputs is None:
            return Decision(tuple(range(network.logit_count)), "best")
        return Decision(named_columns(network), "best")

    def demand(self, machine: Oracle, state: Any, away: Any, outputs: Outputs) -> Sequence[float]:
        right = machine.output(state)
        if right is not None and right not in outputs:
            raise HardwireError(f"the network has no logit for the output {quote(right)}")
        return [int(output == right) for output in outputs]

    def matters(self, machine: Oracle, state: Any, away: Any) -> bool:
        return bool(state)


class Next(Head):
    """By a logit above 0, each symbol that may follow a prefix of an accepted string."""

    predicts = True

    def outputs(self, alphabet: tuple[str, ...]) -> tuple[str, ...]:
        return *alphabet, ""

    def decision(self, network: "Network") -> Decision:
        if network.wiring.threshold:
            raise network.error("only an `lm` has a threshold")
        return Decision(named_columns(network))

    def demand(self, machine: Oracle, state: Any, away: Any, outputs: Outputs) -> Sequence[float]:
        return machine.legal(state, away, outputs)

    def matters(self, machine: Oracle, state: Any, away: Any) -> bool:
        return machine.is_viable(state, away)


class LanguageModel(Next):
    """By a softmax, each next symbol's probability.

    Only a pdfa demands probabilities. Any other machine asks of it what it asks of `next`.
    """

    is_model = True

    def decision(self, network: "Network") -> Decision:
        return Decision(named_columns(network), "softmax", network.wiring.threshold)

    def demand(self, machine: Oracle, state: Any, away: Any, outputs: Outputs) -> Sequence[float]:
        return [1 if state else 0] * len(outputs)  # here a yes is a probability near enough

    def matters(self, machine: Oracle, state: Any, away: Any) -> bool:
        return bool(state)  # a pdfa that never stops still has probabilities to meet


def named_columns(network: "Network") -> tuple[int, ...]:
    names, count = network.logit_names, network.logit_count
    if len(names) != count or len(network.outputs) != count - names.count(None):
        raise network.error(f"`outputs` must name each of the {count} logits once")
    if not network.outputs:
        raise network.error("`outputs` must name a symbol")
    return tuple(network.outputs.values())


HEADS: dict[str, Head] = {
    "accept": Accept(),
    "class": Class(),
    "next": Next(),
    "lm": LanguageModel(),
}


def head_named(name: str, *places: Place) -> Head:
    if name not in HEADS:
        raise HardwireError(f"unknown head {name}", *places, hint=suggestion(name, HEADS, "heads"))
    return HEADS[name]


def default_head(machine: Specified) -> str:
    return "class" if machine.outputs else "lm" if machine.kind == "pdfa" else "accept"


def require_suited(head: str, machine: Specified) -> None:
    if machine.outputs and not head_named(head).classifies:
        cause = f"a machine with outputs takes the head `class`, not `{head}`"
        raise HardwireError(cause, machine.place())
    if head_named(head).classifies and not machine.outputs:
        cause = f"the head `{head}` needs a machine with outputs, and this {machine.kind} has none"
        raise HardwireError(cause, machine.place())
