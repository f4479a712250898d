"""Fits a network to a machine's alphabet, and says what that assumes."""

import json
from collections.abc import Iterable, Set
from typing import Any

import msgspec

from hardwire.automata.analysis.graph import reachable_states
from hardwire.automata.machine import END, Machine
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.networks.heads import require_suited
from hardwire.networks.io.description import Description
from hardwire.networks.io.inputs import default_order, named
from hardwire.networks.network import Network

_KEYS = Description.__struct_fields__


def bind(network: Network, machine: Machine) -> Network:
    """A checkpoint whose inputs have no names takes the machine's symbols, and likewise outputs."""
    network = network.fitted(machine.alphabet, machine.outputs)
    if machine.outputs:
        network = bind_outputs(network, machine.outputs, machine.source, outputs_used(machine))
    elif network.head_type.classifies and network.metadata.foreign:
        raise _not_an_acceptor(network, machine)
    require_suited(network.head, machine)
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


def outputs_used(machine: Machine) -> set[str]:
    """Those that an arrow leads to. A network needs no logit for any other."""
    reachable = reachable_states(machine.moore)
    return {str(a.output) for a in machine.moore.accepting if a.state in reachable}


def bind_outputs(
    network: Network, outputs: tuple[str, ...], source: str, used: Set[str] | None = None
) -> Network:
    """A checkpoint is taken for an acceptor only for want of a machine that says otherwise."""
    wiring, count = network.wiring, network.logit_count
    said = "accept_class" in network.origins or not wiring.accept_class
    unnamed = network.metadata.foreign and wiring.outputs is None and not said
    if unnamed and not network.head_type.predicts:
        if count != len(outputs):
            draft = msgspec.to_builtins(wiring) | {"outputs": [*outputs, *[None] * count][:count]}
            cause = f"the readout has {count} logits for the {len(outputs)} outputs of {source}"
            hint = f"edit this draft and give it to --describe: {json.dumps(draft)}"
            raise network.error(cause, hint)
        network = network.rewired(head="class", outputs=outputs)
    if network.head_type.classifies:
        require_logits(network.outputs, outputs if used is None else used, source, network.source)
    return network


def require_logits(named: Iterable[str], needed: Iterable[str], source: str, file: str) -> None:
    if missing := sorted({*needed} - {*named}):
        cause = f"the network has no logit for {listing(missing)}, which {source} outputs"
        raise HardwireError(cause, Place(file), hint=f"its outputs are {listing(named)}")


def _not_an_acceptor(network: Network, machine: Machine) -> HardwireError:
    """Its many logits were taken for classes, and may rather be the next symbols."""
    wiring, count = network.wiring, network.logit_count
    inputs = wiring.inputs or machine.alphabet
    outputs = (
        inputs if count == len(wiring.inputs or ()) else (*named(inputs), END, *[None] * count)
    )
    keys = {"head": "next", "inputs": inputs, "outputs": wiring.outputs or outputs[:count]}
    draft = json.dumps(msgspec.to_builtins(wiring) | keys)
    cause = f"the readout's {count} outputs do not fit the head accept"
    return network.error(cause, f"edit this draft and give it to --describe: {draft}")


def _head_assumptions(network: Network) -> dict[str, Any]:
    heads: dict[str, Any] = dict(network.definition.assumptions)
    if network.decision.rival == "softmax":
        heads["softmax"] = "exact, of the logits"
    silent = [symbol for symbol in (*network.alphabet, END) if symbol not in network.outputs]
    if network.head_type.predicts and silent:
        heads["not judged, for want of an output"] = silent
    return heads


def code_assumptions(network: Network) -> dict[str, Any]:
    """How someone's code was called. A vocabulary may be large, so only symbols are listed."""
    assumed = {"model": f"{network.architecture}, in eval mode", "head": network.head}
    assumed |= _head_assumptions(network) | json.loads(msgspec.json.encode(network.wiring))
    named = {"inputs": dict(zip(network.alphabet, network.tokens, strict=True))}
    named |= {"outputs": network.outputs} if network.outputs else {}
    accepting = {"accept_class": network.wiring.accept_class} if network.decision.argmax else {}
    return assumed | named | accepting


def file_assumptions(network: Network) -> dict[str, Any]:
    """All that a checkpoint did not say itself, under the keys that `--describe` would set."""
    heads = _head_assumptions(network)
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
