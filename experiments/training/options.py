"""Sorts the options of `train` into its data, its design and its schedule, and checks them."""

import math
import os
import time
from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

from hardwire.automata.formats.drawing import split_symbols
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.base.files import PathLike
from hardwire.base.outputs import CHECKPOINT, guard
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.experiments.sampling import Strings
from hardwire.experiments.training import driver
from hardwire.experiments.training.driver import MachineData, Outcome
from hardwire.experiments.training.folders import read_dataset
from hardwire.experiments.training.initialise import Design
from hardwire.experiments.training.run import Schedule
from hardwire.networks.network import Network
from hardwire.verify.dataset import Dataset

_REPAIR_SECONDS = 300
_DESIGN = [field.name for field in fields(Design) if field.name != "architecture"]
_SCHEDULE = [field.name for field in fields(Schedule)]
_DRAWING = ["count", "min_length", "max_length"]
_OTHERS = ["repair", "repair_to", "threshold", "resume"]
OPTIONS = (*_DESIGN, *_SCHEDULE, *_DRAWING, *_OTHERS, "alphabet")
_SIZES = "hidden layers stack_width window attention_heads count epochs batch truncate"
_LEAST = dict.fromkeys(_SIZES.split(), 1)
_LEAST |= dict.fromkeys(["min_length", "max_length", "seed", "repair_to"], 0)


class NeverBegan(HardwireError):
    """The time ran out while the data was being prepared."""


def train_with_options(
    source: object,
    arch: str | None,
    init: Network | None,
    output: PathLike | None,
    options: Mapping[str, Any],
) -> Outcome:
    """An option that is None takes its default."""
    began, given = time.monotonic(), {k: v for k, v in options.items() if v is not None}
    _check(given)
    if init is not None:
        _refuse(given | {"arch": arch}, ["arch", *_DESIGN], "--init keeps its network's form")
    elif arch is None:
        raise HardwireError("give --arch, or --init")
    if output is not None:
        inputs = [given.source for given in (source, init) if isinstance(given, Machine | Network)]
        guard([(output, None), (f"{output}.checkpoint", CHECKPOINT)], inputs)
    given["repair"] = given.get("repair", False) or "repair_to" in given
    given.setdefault("time", _REPAIR_SECONDS if given["repair"] else math.inf)
    schedule = Schedule(**_among(given, _SCHEDULE))
    try:
        with time_limit(max(schedule.time, driver.PREPARING_SECONDS)):
            data = _data(source, given, init.head if init else given.get("head"))
        given.setdefault("head", "class" if data.outputs else "accept")
        start = init or Design(str(arch), **_among(given, _DESIGN))
        schedule = replace(schedule, time=schedule.time - (time.monotonic() - began))
        return driver.train(data, start, schedule, output=output, **_among(given, _OTHERS))
    except OutOfTime:
        raise NeverBegan("the time ran out before training began, so nothing was written") from None


def _data(source: object, given: Mapping[str, Any], head: str | None) -> MachineData | Dataset:
    if isinstance(source, Machine):
        _refuse(given, ["alphabet"], "a machine has its own")
        return MachineData(source, **_among(given, _DRAWING))
    if isinstance(source, Strings):
        _refuse(given, [*_DRAWING, "alphabet"], "a sample's strings are already drawn")
        if source.machine is None:
            return source.dataset()
        return MachineData(source.machine, min_length=source.min_length, strings=source.strings)
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):
        hint = "hardwire.load reads a machine from a file"
        raise HardwireError(f"expected a machine, a sample or a folder, not {source!r}", hint=hint)
    _refuse(given, _DRAWING, "a folder's strings are already drawn")
    if isinstance(alphabet := given.get("alphabet"), str):
        alphabet = split_symbols(alphabet, Place(str(source)))
    return read_dataset(source, alphabet, head == "next", head == "class")


def _check(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in OPTIONS:
            raise HardwireError(f"unknown option {name}", hint=suggestion(name, OPTIONS, "options"))
        if name in _LEAST and not (isinstance(value, Integral) and int(value) >= _LEAST[name]):
            raise HardwireError(f"{_flag(name)} must be a whole number from {_LEAST[name]} up")
        if name in ("rate", "clip", "loss", "time") and value < 0:
            raise HardwireError(f"{_flag(name)} cannot be negative")
        if name == "threshold" and not 0 < value < 1:
            raise HardwireError("--threshold must lie between 0 and 1")


def _among(given: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


def _refuse(given: Mapping[str, Any], names: list[str], why: str) -> None:
    for name in names:
        if given.get(name) is not None:
            raise HardwireError(f"{_flag(name)} does not apply: {why}")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
