"""Finds what a call of someone's code changes in Python, such as a count of its calls.

A trace takes all such values for constants. If a call changes none that the code can reach, then
the next call finds them as they were, and the trace holds for that one too.
"""

import gc
import operator
import random
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from hardwire.base.progress import tick
from hardwire.networks.graph import NoRule

_Parts = list[tuple[str, Any]]  # what an object holds, each with its name if it has one
_PLAIN = {int, float, complex, bool, str, bytes, type(None)}
# The bookkeeping of their own code is no state of a cell.
_LIBRARIES = {"torch", "numpy", "hardwire", *sys.stdlib_module_names}
_MOST_OBJECTS = 200_000


class Reachable:
    """A record of every object that some functions can reach, and of what each holds now.

    They reach their closures and defaults, the global variables that they name, and all that those
    hold in turn, classes and methods included.
    """

    def __init__(self, *functions: object) -> None:
        self.namespaces: dict[int, dict[str, Any]] = {}  # the globals of the owner's functions
        self._records: dict[int, tuple[str, Any, _Parts]] = {}
        pending: _Parts = [("", function) for function in functions]
        while pending:
            name, thing = pending.pop()
            if type(thing) in _PLAIN or id(thing) in self._records:
                continue
            tick()
            if len(self._records) == _MOST_OBJECTS:
                cause = f"the cell reaches over {_MOST_OBJECTS:,} Python objects, such as `{name}`"
                raise NoRule(f"{cause}, which are too many to watch for changes")
            self._records[id(thing)] = name, thing, (parts := _parts(thing))
            if not _is(thing, ModuleType):  # of a module, only what is named is followed
                pending += ((inner or name, part) for inner, part in parts)
            if _is(thing, FunctionType) and not _is_library(thing.__globals__.get("__name__")):
                self.namespaces[id(thing.__globals__)] = thing.__globals__

    def changed(self) -> str | None:
        """The name of something that no longer holds what it did."""
        for name, thing, before in self._records.values():
            now = _parts(thing)
            for (inner, old), (_, new) in zip(before, now, strict=False):
                if old is not new and not (type(old) is type(new) in _PLAIN and old == new):
                    return inner or name or type(thing).__name__
            if len(now) != len(before):
                return name or type(thing).__name__
        return None


def _parts(thing: Any) -> _Parts:
    if _is(thing, FrameType, CodeType):
        return []
    if _is(thing, ModuleType, Tensor):  # the exporter sees what changes a tensor's values
        return list(vars(thing).items())
    if _is(thing, ContextVar):
        return [(thing.name, thing.get(None)), *(("", part) for part in gc.get_referents(thing))]
    if _is(thing, type):
        own = [*vars(thing).items(), *(("", base) for base in thing.__bases__)]
        return [] if _is_library(thing.__module__) else own
    if _is(thing, FunctionType):
        parts = [*zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True)]
        parts += [*vars(thing).items(), ("", thing.__defaults__), ("", thing.__kwdefaults__)]
        return parts if _is_library(thing.__globals__.get("__name__")) else parts + _named(thing)
    if type(thing) is dict:
        pairs = [(key if type(key) is str else "", key, value) for key, value in thing.items()]
        return [(name, part) for name, *pair in pairs for part in pair]
    if _is(thing, nn.Module):
        # Pruning makes each weight afresh before it is used, from `weight_orig` and a mask.
        made = {name.removesuffix("_orig") for name in thing._parameters}
        return [("", type(thing)), *(item for item in vars(thing).items() if item[0] not in made)]
    with suppress(Exception):
        object.__getattribute__(thing, "__dict__")  # Python makes it when it is first asked for
    return [("", part) for part in (*gc.get_referents(thing), _hidden(thing))]


def _hidden(thing: Any) -> str | int | None:
    """The state of an object that keeps it in C, where the garbage collector does not look."""
    if _is(thing, np.ndarray):
        return zlib.crc32(np.asarray(thing).tobytes())
    with suppress(TypeError, ValueError):  # it has no buffer, or that is closed
        return zlib.crc32(memoryview(thing).tobytes())
    if _is(thing, random.Random) and not _is(thing, random.SystemRandom):
        return hash(thing.getstate())
    if _is(thing, np.random.BitGenerator):
        return repr(thing.state)
    if _is(thing, Iterator) and _is_library(type(thing).__module__):
        return f"{thing!r} {operator.length_hint(thing)}"
    return None


def _named(function: FunctionType) -> _Parts:
    """The global variables that it names, and those of the modules that it names."""
    names, found = dict.fromkeys(_names(function.__code__)), _Parts()
    scopes = [function.__globals__, sys.modules]  # it may import a module as it runs
    for scope in scopes:
        for name in filter(scope.__contains__, names):
            found.append((name, value := scope[name]))
            if _is(value, ModuleType) and not any(vars(value) is seen for seen in scopes):
                scopes.append(vars(value))
    return found


def _names(code: CodeType) -> Iterable[str]:
    """Those in its strings too, which `getattr` may be given."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant


def _is(thing: object, *kinds: type) -> bool:
    """Unlike `isinstance`, this runs no code of a lazy proxy."""
    return issubclass(type(thing), kinds)


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES
