"""Which of the flags for reading files each format can obey."""

import os
import re

from hardwire.base import limits
from hardwire.base.files import PathLike, read_text

_DRAWN = ("start", "labels", "epsilon")
_OPEN = dict.fromkeys((".jff", ".jflap", ".dot", ".gv", ".att"), _DRAWN) | {".arpa": ("rescale",)}


def flags_for(path: PathLike) -> tuple[str, ...]:
    """As fields of `Reading`. A machine file leaves nothing open but its alphabet."""
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]
    stack = suffix in (".jff", ".jflap") and re.search(
        r"""type(>\s*|=["'])pda""", read_text(path, limits.MACHINE_BYTES)
    )
    return ("alphabet", *_OPEN.get(suffix, ()), *["accept_by"] * bool(stack))
