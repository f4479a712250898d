"""The one guard on outputs: before any work, that writing them will succeed and lose nothing."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, naming
from hardwire.base.writing import hold, real_path, replacing

_HEAD = 2**20  # the bytes of a file that its kind is told by


@dataclass(frozen=True)
class FileKind:
    name: str
    signature: bytes  # a pattern for how such a file begins
    is_progress: bool = False  # it is written as the work goes on, and outlives an error
    makes_folders: bool = False


PROOF = FileKind("a proof", rb'\{.*"hardwire_proof"\s*:')
SMT_LIB = FileKind("a file of obligations", rb"; Each query below must be unsat")
ANSWER_KEY = FileKind("an answer key", rb'\{.*"distractor"\s*:')
PROGRESS = FileKind("a whole file of progress", rb'\{.*"hardwire_progress"', is_progress=True)
CHECKPOINT = FileKind("a whole training checkpoint", rb'.*"hardwire-training"', is_progress=True)
DATA = FileKind("training data", rb"", makes_folders=True)  # only --force replaces it

_MACHINE = FileKind(
    "a machine file", rb"(\s|#[^\r\n]*)*+(dfa|nfa|regex|cfg|counter|pda|pdfa|moore|mealy)\b"
)
_TORCH = FileKind("a torch checkpoint", rb"PK\x03\x04.*data\.pkl|\x80[\x02-\x05]")
_DOT = FileKind("a DOT graph", rb"(\s|(//|#)[^\n]*|/\*.*?\*/)*+(strict\s+)?digraph\b")
_HTML = FileKind("a web page", rb"(?i:<!doctype html|<html)")
_BY_EXTENSION = {
    ".safetensors": FileKind("a safetensors file", rb".{4}\0{4}\s*\{"),
    ".pt": _TORCH,
    ".pth": _TORCH,
    ".onnx": FileKind("an ONNX model", rb"\x08"),
    ".machine": _MACHINE,
    ".dot": _DOT,
    ".gv": _DOT,
    ".jff": FileKind("a JFLAP file", rb"<.*structure>"),
    ".att": FileKind("AT&T text", rb"(\d++([\t ][^\n]*+)?(\s++|\Z))++\Z"),
    ".arpa": FileKind("an ARPA file", rb"(.*\n)?\\data\\"),
    ".svg": FileKind("an SVG picture", rb"(<.*)?<svg\b"),
    ".png": FileKind("a PNG picture", rb"\x89PNG"),
    ".html": _HTML,
    ".htm": _HTML,
}
_UNKNOWN = FileKind("of a kind that this command writes", rb"(?!)")

Output = tuple[PathLike | None, FileKind | None]  # with no kind, the extension names it


def guard(outputs: Iterable[Output], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuses an output that cannot be written, or would replace what it should not.

    That is an input, another output, or a file of another kind. Within `all_or_nothing`, the
    outputs are then held back until the end.
    """
    sources, earlier = list(filter(None, inputs)), list[PathLike]()
    for path, named in outputs:
        if path is None:
            continue
        kind = named or _BY_EXTENSION.get(Path(path).suffix.lower(), _UNKNOWN)
        for source in sources:
            if _same_file(path, source):
                raise _refusal(path, f"this would overwrite {source}, which is an input")
        for other in earlier:
            if _same_file(path, other) or _nested(path, other) or _nested(other, path):
                raise _refusal(path, f"this would overwrite {other}, which is an output too")
        _require_writable(path, kind)
        if not _may_replace(path, kind):
            raise _refusal(path, f"this would overwrite a file that is not {kind.name}")
        earlier.append(path)
        if not kind.is_progress:
            hold(path)


def _refusal(path: PathLike, cause: str) -> HardwireError:
    return HardwireError(cause, Place(str(path)), hint="give the output another name")


def _same_file(first: PathLike, second: PathLike) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samefile(first, second)
    return False


def _nested(inner: PathLike, outer: PathLike) -> bool:
    """Whether `inner` is `outer` or lies in it. Neither need exist yet."""
    return real_path(inner).is_relative_to(real_path(outer))


class _Abandoned(Exception):
    """Leaves `replacing` with nothing replaced."""


def _require_writable(path: PathLike, kind: FileKind) -> None:
    """Tries the first thing that writing would make, and changes nothing."""
    if kind.makes_folders:
        whole = Path(path)
        path = next((p for p in (whole, *whole.parents) if os.path.exists(p.parent)), path)
    with suppress(_Abandoned), replacing(path):
        raise _Abandoned


def _may_replace(path: PathLike, kind: FileKind) -> bool:
    """An empty file, such as `mktemp` makes, has nothing to lose."""
    if not os.path.exists(path):
        return True
    with naming(path, "write"), open(path, "rb") as file:
        head = file.read(_HEAD).removeprefix(BOM_UTF8)
    signature = re.compile(kind.signature, re.DOTALL)
    return not head.strip() or bool(signature.match(head) or signature.match(head.lstrip()))
