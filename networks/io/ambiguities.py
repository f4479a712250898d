"""Where weights fit two common models, the file or its user must say which one was meant.

`tensors` has our names, and `names` maps those to the file's.
"""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.networks.io.description import Description
from hardwire.networks.io.settings import Settings
from hardwire.networks.metadata import Wiring

_SUZGUN_DEPTH = 104
_READ_AT = re.compile("read_at")
_DEPTH = re.compile(r"(max_)?(stack|memory)_(size|depth)")


def require_embedding(table: Array, name: str, description: Description, source: str) -> None:
    """A state dict does not tell a square Embedding from a Linear, which is its transpose."""
    if table.shape[0] == table.shape[1] and not np.array_equal(table, table.T):
        cause = (
            f"{name} is square, so it may be an nn.Embedding or an nn.Linear on one-hot inputs; "
            "the draft says the first, and for the second, save the whole module"
        )
        tensors = description.tensors | {"embedding.weight": name}
        raise description.refusal(cause, source, tensors=tensors)


def settled_wiring(
    tensors: Mapping[str, Array],
    names: Mapping[str, str],
    settings: Settings,
    description: Description,
) -> dict[str, Any]:
    """Where a bidirectional network is read, and how deep a stack is, as keys of a description."""
    keys = {}
    if "rnn.weight_hh_l0_reverse" in tensors:
        keys["read_at"] = _stated(settings, "read_at", _READ_AT)
        readout = tensors.get("readout.0.weight", tensors.get("readout.weight", np.zeros((0, 0))))
        # The two readings differ only in the backward half.
        if keys["read_at"] is None and readout[:, readout.shape[1] // 2 :].any():
            cause = (
                "the file does not say what the readout of this bidirectional network sees: "
                '`read_at` is "ends" for the final states h_n, or "last" for output[-1]'
            )
            raise description.refusal(cause, settings.source, read_at="ends")
    if "stack.read.weight" in tensors:
        keys["stack_depth"] = _stated(settings, "stack_depth", _DEPTH)
        # Our own StackRNN has no limit, but every model that their code makes has one.
        if keys["stack_depth"] is None and names["stack.read.weight"].endswith("W_sh.weight"):
            cause = (
                "this is a Stack-RNN of Suzgun et al., and the file does not say how many cells it "
                f"keeps: that is its memory_size, which is {_SUZGUN_DEPTH} by default"
            )
            raise description.refusal(cause, settings.source, stack_depth=_SUZGUN_DEPTH)
    return {key: value for key, value in keys.items() if value is not None}


def _stated(settings: Settings, key: str, names: re.Pattern[str]) -> Any:
    """What the description says of a key of the wiring, or else what the file does."""
    if key in settings.description.given:
        return settings.description.given[key]
    stored = settings.named(names)
    for name, value in stored.items():
        try:
            stored[name] = getattr(msgspec.convert({key: value}, Wiring, strict=False), key)
        except msgspec.ValidationError:
            raise settings.refusal(name, f"cannot be a `{key}`") from None
    return settings.agreed(key, stored)
