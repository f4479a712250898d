"""How commands read the files that they are given, and check those that they will write."""

import os
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import hardwire
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import require_writable

if TYPE_CHECKING:
    from hardwire.automata.machine import Machine
    from hardwire.networks.network import Network

_READING: dict[str, dict[str, Any]] = {
    "alphabet": {"metavar": "'A B...'", "help": "A machine's symbols, in order."},
    "start": {"metavar": "STATE", "multiple": True, "help": "For a file that marks no start."},
    "labels": {"type": click.Choice(["literal", "list"]), "help": "How to read a label like 0,1."},
    "epsilon": {"metavar": "LABEL", "help": "The label of an empty move."},
    "accept_by": {"type": click.Choice(["final-state", "empty-stack"]), "help": "For a JFLAP PDA."},
    "describe": {"metavar": "F.json", "help": "What a checkpoint cannot say about itself."},
    "activation": {"type": click.Choice(["tanh", "relu"]), "help": "Of a checkpoint's nn.RNN."},
    "accept_class": {"type": click.IntRange(0, 1), "help": "Which of its two logits accepts."},
}


def reading_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags for reading files. The command gets `reading`: keywords of `hardwire.load`."""

    @wraps(command)
    def gathered(**arguments: Any) -> Any:
        reading = {name: arguments.pop(name) for name in _READING}
        shorthands = {name: reading.pop(name) for name in ("activation", "accept_class")}
        if any(value is not None for value in shorthands.values()):
            from hardwire.networks.io.description import described_keys

            reading["describe"] = described_keys(reading["describe"], **shorthands)
        return command(reading=reading, **arguments)

    for name, settings in reversed(_READING.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(gathered)
    return gathered


def load_machine(path: str, **reading: Any) -> "Machine":
    loaded = hardwire.load(path, **reading)
    if not isinstance(loaded, hardwire.Machine):
        raise HardwireError("expected a machine here, and this is a network", Place(path))
    return loaded


def load_network(path: str, **reading: Any) -> "Network":
    loaded = load_inspectable(path, **reading)
    if not isinstance(loaded, hardwire.Network):
        raise HardwireError("expected a network here, and this is a machine", Place(path))
    return loaded


def load_inspectable(path: str, **reading: Any) -> "Machine | Network":
    loaded = hardwire.load(path, **reading)
    if not isinstance(loaded, hardwire.Machine | hardwire.Network):
        raise loaded.error("another program's ONNX file is taken by `run` and `verify` alone")
    return loaded


def require_output(flag: str, output: str | None, *inputs: str | None) -> None:
    """Before long work: any `output` can be written, and is none of the `inputs`."""
    if output is None:
        return
    for path in filter(None, inputs):
        if os.path.realpath(output) == os.path.realpath(path):
            raise click.UsageError(f"{flag} would overwrite {path}")
    require_writable(output)
