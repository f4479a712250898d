"""A description that is given for one of our own files, which already says how it is read."""

from dataclasses import replace

from hardwire.networks.io.description import Description
from hardwire.networks.io.inputs import named, settled
from hardwire.networks.metadata import KEY
from hardwire.networks.network import Network

# These say what the logits mean, and leave the computation as it is.
_MEANINGS = ("outputs", "accept_class", "threshold")


def restated(network: Network, description: Description) -> Network:
    """The user may name inputs and outputs. Any other key must say what the file says."""
    wiring, changes = network.wiring, {}
    stored = {key: getattr(wiring, key) for key in wiring.__struct_fields__}
    stored |= {"head": network.head, "tensors": {}, "ignore": ()}
    if network.definition.stock_cell:
        stored["activation"] = getattr(network.definition, "activation", "tanh")
    for key, value in description.given.items():
        if key in _MEANINGS:
            changes[key] = value
        elif key != "inputs" and value != stored.get(key):
            cause = f"this file describes itself, and `{key}` cannot be {value} for it"
            raise network.error(cause, f"leave `{key}` out")
    unnamed = network.metadata.foreign and wiring.inputs is None
    inputs = settled(
        description.adding(before=wiring.before, after=wiring.after),
        None if unnamed else wiring.inputs or network.alphabet,
        network.token_count,
        network.source,
        "the file",
    )
    if inputs is not None and (unnamed or inputs != (wiring.inputs or network.alphabet)):
        changes |= {"inputs": inputs, "alphabet": named(inputs)}
    if network.metadata.foreign:  # so that no advice is to give a flag that would be refused
        fixed = ["activation"] * ("activation" in stored) + ["inputs"] * (not unnamed)
        network = replace(network, origins=dict.fromkeys(fixed, KEY))
    return network.rewired(**changes) if changes else network
