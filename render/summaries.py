"""What `show` says of a machine or a network in the terminal."""

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.base.errors import listing
from hardwire.base.names import quote
from hardwire.networks.network import Network
from hardwire.render.labels import is_named
from hardwire.render.text import aligned, counted, first, short

_LINES, _WIDTH = 40, 100
_KINDS = {"counter": "counter machine", "moore": "Moore machine", "mealy": "Mealy machine"}


def machine_headline(machine: Machine) -> str:
    sizes = {"state": machine.states, "symbol": machine.alphabet, "move": machine.moves}
    counts = ", ".join(counted(len(parts), noun) for noun, parts in sizes.items())
    return (
        f"{_KINDS.get(machine.kind, machine.kind.upper())} {short(quote(machine.name))}: {counts}"
    )


def network_headline(network: Network) -> str:
    sizes = f"{counted(len(network.units), 'unit')}, " * bool(network.units)
    sizes += counted(network.parameters, "parameter")
    return f"{network.architecture}: {sizes}, {network.dtype}, head {network.head}"


def machine_text(machine: Machine) -> str:
    """The machine file, or as much of it as can be read."""
    lines = first(str(machine).rstrip("\n").split("\n"), _LINES, "line")
    return "\n".join(short(line, _WIDTH) for line in lines)


def summary(subject: Machine | Network) -> str:
    if isinstance(subject, Machine):
        return f"{machine_headline(subject)}\n\n{machine_text(subject)}"
    lines = [network_headline(subject)]
    if subject.metadata.machine:
        lines.append(f"compiled from {quote(subject.metadata.machine)}")
    if not subject.metadata.foreign or subject.wiring.inputs:
        lines.append(f"alphabet {listing(subject.alphabet)}")
    rows = [("tensor", "shape", "not zero", "least", "greatest")]
    for name, tensor in subject.tensors.items():
        ends = (f"{float(end):.4g}" for end in (tensor.min(), tensor.max()))
        shape = " x ".join(map(str, tensor.shape))
        rows.append((name, shape, f"{np.count_nonzero(tensor):,}", next(ends), next(ends)))
    lines += ["", *first(aligned(rows), _LINES, "tensor")] if subject.tensors else []
    if is_named(subject):
        units = [f"unit {n}: {name}" for n, name in enumerate(subject.units)]
        lines += ["", *first(units, _LINES, "unit")]
    return "\n".join(short(line, _WIDTH) for line in lines)
