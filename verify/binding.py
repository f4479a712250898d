"""Fits a network to a machine's alphabet, and says what that assumes."""

import json
from typing import Any

import msgspec

from hardwire.automata.machine import Machine
from hardwire.base.errors import listing
from hardwire.networks.network import Network
from hardwire.verify.question import Errors, Question


def bind(network: Network, machine: Machine) -> Network:
    """A checkpoint whose inputs have no names takes the machine's symbols, in their order."""
    if network.metadata.foreign and network.wiring.inputs is None:
        inputs: list[str | None] = [None] * network.token_count
        for token, symbol in zip(network.tokens, machine.alphabet, strict=False):
            inputs[token] = symbol
        if len(network.tokens) != len(machine.alphabet):
            draft = json.dumps(msgspec.to_builtins(network.wiring) | {"inputs": inputs})
            cause = (
                f"the network has {len(network.tokens)} inputs for {len(machine.alphabet)} symbols"
            )
            raise network.error(cause, f"edit this draft and give it to --describe: {draft}")
        network = network.rewired(alphabet=machine.alphabet, inputs=tuple(inputs))
    if set(network.alphabet) != set(machine.alphabet):
        raise network.error(
            f"the network's alphabet ({listing(network.alphabet)}) is not that of "
            f"{machine.source} ({listing(machine.alphabet)})"
        )
    if strange := network.outputs.keys() - {"", *machine.alphabet}:
        raise network.error(f"`outputs` names {listing(sorted(strange))}, which the alphabet lacks")
    return network


def question_for(
    network: Network, machine: Machine, within: Machine | None, errors: Errors
) -> Question:
    return Question(
        machine, within, errors, None if network.head == "accept" else tuple(network.outputs)
    )


def file_assumptions(network: Network) -> dict[str, Any]:
    """All that a checkpoint did not say itself, under the keys that `--describe` would set."""
    if not network.metadata.foreign:
        return {}
    layers = f"{network.layers} x {network.hidden}"
    assumed: dict[str, Any] = {
        "architecture": f"{network.architecture} ({layers})",
        "head": network.head,
    }
    if network.architecture in ("srnn", "relu"):
        assumed["activation"] = "tanh" if network.architecture == "srnn" else "relu"
    assumed |= json.loads(msgspec.json.encode(network.wiring))
    if network.head != "accept":
        assumed.setdefault("outputs", list(network.outputs))
    elif network.logit_count == 2:
        assumed["accept_class"] = network.wiring.accept_class
    if network.stack_width:
        assumed["stack_depth"] = network.wiring.stack_depth
    assumed["initial_state"] = "stored" if {"h0", "c0"} & network.tensors.keys() else "zero"
    return assumed | ({"tensors": dict(network.origins)} if network.origins else {})
