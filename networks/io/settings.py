"""What a file says of itself in the settings beside its weights. Each is obeyed, or refused.

Here they are found by name; `functions.py`, `completing.py` and `ambiguities.py` interpret them.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from hardwire.base.errors import HardwireError
from hardwire.networks.io.description import Description
from hardwire.networks.io.unpickling import Pickled

NOTHING = ("none", "identity", "linear", "")  # the words for a setting that is off


class Settings:
    def __init__(self, stored: Mapping[str, Any], description: Description, source: str) -> None:
        self.description, self.source = description, source
        self._stored = {n: v for n, v in _unfolded(stored).items() if not description.ignores(n)}
        self.obeyed: dict[str, str] = {}  # a description's key: the setting that gave it

    def named(self, *patterns: re.Pattern[str]) -> dict[str, Any]:
        return {
            name: value
            for name, value in self._stored.items()
            if value is not None and any(p.fullmatch(key_of(name)) for p in patterns)
        }

    def refusal(self, name: str, cause: str) -> HardwireError:
        hint = f"if the model does not use that setting, add {name} to `ignore` in --describe"
        return self.description.refusal(f"the file's {name} {cause}", self.source, hint)

    def agreed(self, key: str, stated: Mapping[str, Any]) -> Any:
        """The one value that these settings give a key, or None if there are none."""
        first = next(iter(stated), None)
        for name, value in stated.items():
            if value != stated[self.obeyed.setdefault(key, name)]:
                raise self.refusal(name, f"and {first} differ on `{key}`")
        return None if first is None else stated[first]


def _unfolded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Metadata can hold only text, so people put their whole configuration in it as JSON."""
    settings, names = dict(stored), list(stored)
    inner: set[str] = set()
    for name in names:
        value = settings[name]
        if isinstance(value, str) and value.startswith("{"):
            with suppress(msgspec.DecodeError, RecursionError):
                value = msgspec.json.decode(value)
                inner.add(name)
        if name in inner and isinstance(value, dict) and name.count(".") < 8:
            found = {f"{name}.{key}": part for key, part in value.items()}
            settings |= found
            inner.update(found)
            names += found
    return settings


def key_of(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("-", "_")


def word_for(value: Any) -> str:
    """One spelling for "ReLU", "nn.ReLU()", the class, the function, and an enum's member."""
    if isinstance(value, Pickled):
        value = next((arg for arg in value.args if isinstance(arg, str)), value.kind)
    elif isinstance(value, type):
        value = getattr(value, "kind", "")
    text = value if isinstance(value, str) else type(value).__name__
    return text.strip('"').removesuffix("()").rpartition(".")[2].lower()
