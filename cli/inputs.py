"""How commands read the files that they are given, and check those that they will write."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import hardwire
from hardwire.base.errors import HardwireError, Place
from hardwire.base.outputs import Output, guard

if TYPE_CHECKING:
    from hardwire.automata.machine import Machine
    from hardwire.networks.network import Network
    from hardwire.networks.onnx.acceptor import OnnxAcceptor

_READING: dict[str, dict[str, Any]] = {
    "alphabet": {"metavar": "'A B...'", "help": "The symbols, or a network's inputs, in order."},
    "start": {"metavar": "STATE", "multiple": True, "help": "If a file leaves its start open."},
    "labels": {"type": click.Choice(["literal", "list"]), "help": "How to read a label like 0,1."},
    "epsilon": {"metavar": "LABEL", "help": "The label of an empty move."},
    "accept_by": {"type": click.Choice(["final-state", "empty-stack"]), "help": "For a JFLAP PDA."},
    "rescale": {"is_flag": True, "help": "Make an ARPA file's probabilities sum to 1."},
    "describe": {"metavar": "F.json", "help": "What a checkpoint cannot say about itself."},
    "activation": {"type": click.Choice(["tanh", "relu"]), "help": "Of a checkpoint's nn.RNN."},
    "weights": {"metavar": "PATH", "help": "Which of a checkpoint's models, such as ema."},
    "accept_class": {"type": click.IntRange(0, 1), "help": "Which of its two logits accepts."},
}
_SHORTHANDS = ("activation", "accept_class", "weights")  # for keys of a description
_FILES = ("machine", "net", "subject", "source", "within", "init")  # parameters that are read


def reading_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags for reading files. The command gets `reading`: keywords of `hardwire.load`."""

    @wraps(command)
    def gathered(**arguments: Any) -> Any:
        reading = {name: arguments.pop(name) for name in _READING}
        _require_used(reading, arguments)
        shorthands = {name: reading.pop(name) for name in _SHORTHANDS}
        if any(value is not None for value in shorthands.values()):
            from hardwire.networks.io.description import described_keys

            reading["describe"] = described_keys(reading["describe"], **shorthands)
        return command(reading=reading, **arguments)

    for name, settings in reversed(_READING.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(gathered)
    return gathered


def _require_used(reading: dict[str, Any], arguments: dict[str, Any]) -> None:
    """A flag goes to each file that can obey it, and there must be one."""
    paths = [*filter(None, map(arguments.get, _FILES)), *arguments.get("subjects", ())]
    for name in hardwire._said(reading):
        keyword = "describe" if name in _SHORTHANDS else name
        if not any(keyword in hardwire._keywords_for(path) for path in paths):
            flag = f"--{name.replace('_', '-')}"
            raise HardwireError(
                f"{flag} does not apply to {' or '.join(paths)}", hint="leave it out"
            )


def load_any(path: str, **reading: Any) -> "Machine | Network | OnnxAcceptor":
    keywords = hardwire._keywords_for(path)
    return hardwire.load(path, **{k: value for k, value in reading.items() if k in keywords})


def load_machine(path: str, **reading: Any) -> "Machine":
    loaded = load_any(path, **reading)
    if not isinstance(loaded, hardwire.Machine):
        raise HardwireError("expected a machine here, and this is a network", Place(path))
    return loaded


def load_network(path: str, **reading: Any) -> "Network":
    loaded = load_inspectable(path, **reading)
    if not isinstance(loaded, hardwire.Network):
        raise HardwireError("expected a network here, and this is a machine", Place(path))
    return loaded


def load_inspectable(path: str, **reading: Any) -> "Machine | Network":
    loaded = load_any(path, **reading)
    if not isinstance(loaded, hardwire.Machine | hardwire.Network):
        raise loaded.error("another program's ONNX file is taken by `run` and `verify` alone")
    return loaded


def guard_outputs(*outputs: Output, flags: Collection[str] = ("output",)) -> None:
    """Every command that writes calls this first. `flags` are the parameters that name outputs.

    Any other free text on the command line may name an input, so no command can forget one.
    """
    context, inputs = click.get_current_context(), list[Any]()
    for parameter in context.command.params:
        if parameter.type is click.STRING and parameter.name not in flags:
            value = context.params.get(str(parameter.name))
            inputs += value if isinstance(value, tuple) else [value]
    guard(outputs, inputs)
