"""Fits a network to a machine's alphabet, and says what that assumes."""

import json
from dataclasses import replace
from typing import Any, get_args

import msgspec

from hardwire.automata.analysis.graph import useful_states
from hardwire.automata.analysis.restriction import prefix_closure
from hardwire.automata.machine import END, Machine
from hardwire.base.errors import HardwireError, listing
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.io.description import Description
from hardwire.networks.io.inputs import default_order
from hardwire.networks.network import Network
from hardwire.verify.specification import Errors, Question

_KEYS = Description.__struct_fields__
_TOLERANCE, _COARSE_TOLERANCE = 1e-5, 0.02  # the second is for 16 bits


def bind(network: Network, machine: Machine) -> Network:
    """A checkpoint whose inputs have no names takes the machine's symbols."""
    if network.metadata.foreign and network.wiring.inputs is None:
        inputs: list[str | None] = [None] * network.token_count
        symbols = tuple(default_order(network.alphabet, machine.alphabet, network.source))
        for token, symbol in zip(network.tokens, symbols, strict=False):
            inputs[token] = symbol
        if len(network.tokens) != len(machine.alphabet):
            draft = json.dumps(msgspec.to_builtins(network.wiring) | {"inputs": inputs})
            cause = (
                f"the network has {len(network.tokens)} inputs for {len(machine.alphabet)} symbols"
            )
            raise network.error(cause, f"edit this draft and give it to --describe: {draft}")
        network = network.rewired(alphabet=symbols, inputs=tuple(inputs))
    if set(network.alphabet) != set(machine.alphabet):
        raise network.error(
            f"the network's alphabet ({listing(network.alphabet)}) is not that of "
            f"{machine.source} ({listing(machine.alphabet)})"
        )
    strange = network.outputs.keys() - {END, *machine.alphabet}
    if strange and network.head_type.predicts:
        raise network.error(f"`outputs` names {listing(sorted(strange))}, which the alphabet lacks")
    return network


def question_for(
    subject: object,
    machine: Machine,
    within: Machine | None,
    errors: Errors,
    tolerance: float | None = None,
    arithmetic: Arithmetic | None = None,
) -> Question:
    """A pdfa and a language model are compared by their probabilities, and all else by signs."""
    require_choice("kind of errors", errors, get_args(Errors))
    if within is not None:
        _require_scope(within, machine)
    head, outputs = "accept", None
    if isinstance(subject, Network):
        head, outputs = subject.head, tuple(subject.outputs) or None
        if subject.head_type.is_model and machine.kind != "pdfa":
            subject.require_threshold()
            head = "next"
    elif isinstance(subject, Machine) and subject.kind == machine.kind == "pdfa":
        head, outputs = "lm", (*dict.fromkeys(machine.alphabet + subject.alphabet), END)
    question = Question(machine, within, errors, outputs, head)
    if within and question.head_type.predicts:  # it answers at every step along a string
        question = replace(question, within=prefix_closure(within))
    if not question.head_type.is_model:
        if tolerance is not None:
            raise HardwireError("a tolerance is for a pdfa against an `lm` head or another pdfa")
        if question.head_type.predicts:
            _require_prefixes(question)
        return question
    if tolerance is None:
        tolerance = _COARSE_TOLERANCE if arithmetic and arithmetic.bits < 16 else _TOLERANCE
    if not 0 < tolerance < 1:
        raise HardwireError(f"the tolerance must lie between 0 and 1, and {tolerance:g} does not")
    if errors != "both":
        raise HardwireError(f"probabilities are compared here, so there are no {errors}")
    return replace(question, tolerance=tolerance)


def require_choice(what: str, choice: str, choices: tuple[str, ...]) -> None:
    if choice not in choices:
        raise HardwireError(f"unknown {what}: {choice}", hint=f"choose from: {', '.join(choices)}")


def _require_scope(within: Machine, machine: Machine) -> None:
    """A restriction that leaves nothing to ask would make any network right."""
    if not isinstance(within, Machine) or not within.is_finite:
        raise HardwireError("--within takes a regular machine")
    if strange := [symbol for symbol in within.alphabet if symbol not in machine.alphabet]:
        raise HardwireError(f"{machine.source} has no symbol {listing(strange)}", within.place())
    if not useful_states(within):
        raise HardwireError("--within accepts no string", within.place())


def _require_prefixes(question: Question) -> None:
    """So would a machine that accepts nothing, for a head that says what may come next."""
    zeros = (0,) * len(question.machine.counters)
    if not question.matters(question.start) or (
        zeros and not question.matters(question.start, zeros)
    ):
        cause = "it accepts no string, so there is no prefix after which to judge the next symbols"
        raise HardwireError(cause, question.machine.place())


def file_assumptions(network: Network) -> dict[str, Any]:
    """All that a checkpoint did not say itself, under the keys that `--describe` would set."""
    heads: dict[str, Any] = {}
    if network.decision.rival == "softmax":
        heads["softmax"] = "exact, of the logits"
    silent = [symbol for symbol in (*network.alphabet, END) if symbol not in network.outputs]
    if network.head_type.predicts and silent:
        heads["not judged, for want of an output"] = silent
    if not network.metadata.foreign:
        return heads
    layers = f"{network.layers} x {network.hidden}" + ", bidirectional" * network.bidirectional
    assumed: dict[str, Any] = {
        "architecture": f"{network.architecture} ({layers})",
        "head": network.head,
    }
    if network.architecture in ("srnn", "relu"):
        assumed["activation"] = "tanh" if network.architecture == "srnn" else "relu"
    assumed |= heads | json.loads(msgspec.json.encode(network.wiring))
    if network.outputs:
        assumed.setdefault("outputs", list(network.outputs))
    if network.decision.argmax:
        assumed["accept_class"] = network.wiring.accept_class
    if network.bidirectional:
        assumed["read_at"] = network.wiring.read_at
    if network.stack_width:
        assumed["stack_depth"] = network.wiring.stack_depth
    assumed["initial_state"] = "stored" if {"h0", "c0"} & network.tensors.keys() else "zero"
    settings = {k: v for k, v in network.origins.items() if k in _KEYS and v != "ignored"}
    tensors = {k: v for k, v in network.origins.items() if k not in settings}
    return assumed | {k: v for k, v in {"tensors": tensors, "as stored in": settings}.items() if v}
