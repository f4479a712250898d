"""The JSON files beside a network: descriptions, and those in a Hugging Face folder."""

import json
import os
from typing import TypeVar

import msgspec

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, read_text, split_lines

_Parsed = TypeVar("_Parsed")


def read_json(path: PathLike, kind: type[_Parsed], cause: str = "") -> _Parsed:
    """`json` parses it, since that gives an error's line, and `transformers` writes Infinity."""
    lines, place = split_lines(read_text(path, limits.MACHINE_BYTES)), Place(os.fspath(path))
    cause = cause or f"bad {os.path.basename(path)}"
    try:
        value = json.loads("\n".join(lines))
        msgspec.json.encode(value)  # refuses half of a surrogate pair, which nothing could print
        return msgspec.convert(value, kind)
    except json.JSONDecodeError as error:
        place = Place(place.file, error.lineno, error.colno, lines[error.lineno - 1])
        raise HardwireError(f"{cause}: not JSON ({error.msg})", place) from None
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise HardwireError(f"{cause}: {error}", place) from None
