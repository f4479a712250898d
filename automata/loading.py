"""Finding a machine: in a file, or among the examples."""

import os
from importlib.resources import files
from importlib.resources.abc import Traversable

from hardwire.automata.graph import warn_of_typos
from hardwire.automata.machine import Machine
from hardwire.automata.parser import parse_machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.files import PathLike, read_text

EXAMPLE = "example:"


def example_files() -> dict[str, Traversable]:
    """Each example's file by its name, in order of name."""
    found = {}
    folders = [("", files("hardwire.examples"))]
    for prefix, folder in folders:
        for entry in folder.iterdir():
            if entry.is_dir():
                folders.append((f"{prefix}{entry.name}/", entry))
            elif entry.name.endswith(".machine"):
                found[prefix + entry.name.removesuffix(".machine")] = entry
    return dict(sorted(found.items()))


def example_text(name: str) -> str:
    examples = example_files()
    if name not in examples:
        hint = suggestion(name, examples, "examples")
        raise HardwireError("there is no such example", Place(EXAMPLE + name), hint=hint)
    return examples[name].read_text(encoding="utf-8")


def load_machine(path: PathLike) -> Machine:
    source = os.fspath(path)
    if source.startswith(EXAMPLE):
        text = example_text(source.removeprefix(EXAMPLE))
    else:
        text = read_text(source, limits.MACHINE_BYTES)
    machine = parse_machine(text, source)
    warn_of_typos(machine)
    return machine
