"""Arguments that several commands share."""

from typing import TYPE_CHECKING

import hardwire
from hardwire.base.errors import HardwireError, Place

if TYPE_CHECKING:
    from hardwire.automata.machine import Machine

DTYPES = ("float64", "float32", "bfloat16", "float16")


def load_machine(path: str) -> "Machine":
    loaded = hardwire.load(path)
    if not isinstance(loaded, hardwire.Machine):
        raise HardwireError("expected a machine here, and this is a network", Place(path))
    return loaded
