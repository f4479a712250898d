"""Machines to and from files, by their extension, and the examples."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Collection
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from hardwire.automata.analysis.typos import warn_of_typos
from hardwire.automata.formats.arpa import read_arpa
from hardwire.automata.formats.att import read_att, write_att
from hardwire.automata.formats.dot import read_dot
from hardwire.automata.formats.dot_writer import write_dot
from hardwire.automata.formats.drawing import Reading, with_alphabet
from hardwire.automata.formats.jflap import read_jflap
from hardwire.automata.formats.jflap_writer import write_jflap
from hardwire.automata.groups import conventions, word_problem
from hardwire.automata.machine import Machine
from hardwire.automata.spec.parser import parse_machine
from hardwire.automata.spec.printer import format_machine
from hardwire.base import limits
from hardwire.base.collector import uncollected
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.files import PathLike, read_text
from hardwire.base.writing import write_text

EXAMPLE, GROUP = "example:", "group/"
_READERS = {
    ".jff": read_jflap,
    ".jflap": read_jflap,
    ".dot": read_dot,
    ".gv": read_dot,
    ".att": read_att,
    ".arpa": read_arpa,
    ".lm": read_arpa,
}
_PACKED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WRITERS = {
    ".machine": format_machine,
    ".jff": write_jflap,
    ".dot": write_dot,
    ".gv": write_dot,
    ".att": write_att,
}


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
    if name.startswith(GROUP):
        machine = word_problem(group := name.removeprefix(GROUP), EXAMPLE + name)
        return "".join(f"# {line}\n" for line in conventions(group)) + format_machine(machine)
    examples = example_files()
    if name not in examples:
        hint = suggestion(name, [*examples, f"{GROUP}S5"], "examples")
        raise HardwireError("there is no such example", Place(EXAMPLE + name), hint=hint)
    return examples[name].read_text(encoding="utf-8")


def _suffix(path: PathLike) -> str:
    return os.path.splitext(path)[1].lower()


def _format(source: str) -> str:
    """The extension that names it, which may stand before that of a packed file."""
    return _suffix(os.path.splitext(source)[0] if _suffix(source) in _PACKED else source)


def _text(source: str) -> str:
    if source.startswith(EXAMPLE):
        return example_text(source.removeprefix(EXAMPLE))
    try:
        return read_text(source, limits.MACHINE_BYTES, _PACKED.get(_suffix(source), open))
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise HardwireError(f"cannot unpack: {error}", Place(source)) from None


def flags_for(path: PathLike) -> tuple[str, ...]:
    """The fields of `Reading` that this file can obey."""
    reader = _READERS.get(_format(source := os.fspath(path)))
    if reader is None:
        return ("alphabet",)
    if reader is read_arpa:
        return "alphabet", "rescale"
    is_pda = reader is read_jflap and re.search(r"""type(>\s*|=["'])pda""", _text(source))
    return "alphabet", "start", "labels", "epsilon", *(["accept_by"] if is_pda else [])


@uncollected()
def load_machine(path: PathLike, reading: Reading | None = None) -> Machine:
    """A file with any other extension than `_READERS` lists is a machine file."""
    source, reading = os.fspath(path), reading or Reading()
    if source.startswith(EXAMPLE + GROUP):  # its text would take far longer to parse
        machine = word_problem(source.removeprefix(EXAMPLE + GROUP), source)
    else:
        text, reader = _text(source), _READERS.get(_format(source))
        machine = reader(text, source, reading) if reader else parse_machine(text, source)
    if reading.alphabet is not None:
        machine = with_alphabet(machine, reading.alphabet)
    warn_of_typos(machine)
    return machine


def _require_format(path: PathLike, suffixes: Collection[str]) -> None:
    if _suffix(path) not in suffixes:
        hint = f"the extension picks the format: {', '.join(suffixes)}"
        raise HardwireError("unknown format for a machine", Place(os.fspath(path)), hint=hint)


def require_savable(
    path: PathLike, alphabet: tuple[str, ...] = (), others: Collection[str] = ()
) -> None:
    """For a dfa that is yet to be found. `others` are extensions that the caller writes itself."""
    _require_format(path, [*others, *_WRITERS])
    if write := _WRITERS.get(_suffix(path)):  # not every format holds every symbol
        write(Machine("dfa", "empty", alphabet, ("q",), (), (), source=os.fspath(path)))


def save_machine(machine: Machine, path: PathLike) -> None:
    _require_format(path, _WRITERS)
    if machine.scores and _WRITERS[_suffix(path)] in (format_machine, write_dot):
        _ = machine.distributions  # which is all that these formats hold
    text = _WRITERS[_suffix(path)](machine)
    # A file past the limit could not be read back.
    limits.MACHINE_BYTES.check(len(text.encode()), Place(os.fspath(path)))
    write_text(path, text)
