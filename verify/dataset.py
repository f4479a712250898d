"""Labelled strings in the layout of the FLaRe benchmark: a folder with a line a string.

`main.tok` has the strings and `labels.txt` has 0 or 1, or a JSON object that says which symbols may
follow. `next-symbols.jsonl` has a line for each string labelled 1: what may follow each prefix.
For a machine with outputs, a label is a JSON string, and `outputs.jsonl` lists each prefix's.
"""

import json
import math
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.engines import engine
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import PathLike, naming
from hardwire.base.outputs import DATA, Output
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.tokens import format_tokens
from hardwire.base.writing import delete, replacing
from hardwire.verify.specification import Question

STRINGS, LABELS, CONTINUATIONS = "main.tok", "labels.txt", "next-symbols.jsonl"
OUTPUTS = "outputs.jsonl"
Label = bool | str | dict[str, bool]


class Example(NamedTuple):
    string: String
    label: Label
    # For each prefix, what may follow it, where "" is the end; or else its output, if it has one.
    following: Sequence[frozenset[str]] | None = None


@dataclass(frozen=True)
class Dataset:
    source: str
    alphabet: tuple[str, ...]
    examples: Sequence[Example]
    outputs: tuple[str, ...] = ()


class Answers:
    """A machine's answers on each prefix of a string, as `Question.expected` gives them."""

    def __init__(self, machine: Machine, head: str, outputs: tuple[str, ...] | None) -> None:
        question = Question(machine, outputs=outputs, head=head, runner=engine)
        self._start = question.start
        self._step = lru_cache(2**16)(question.step)
        self._expected = lru_cache(2**16)(question.expected)
        self._output = lru_cache(2**16)(question.output)

    def along(self, string: String) -> list[tuple[float, ...]]:
        return list(map(self._expected, accumulate(string, self._step, initial=self._start)))

    def outputs(self, string: String) -> list[str | None]:
        tick()
        positions = accumulate(string, self._step, initial=self._start)
        return [self._output(state) for state, _ in positions]


def require_new_folder(folder: PathLike, hint: str = "name a new one") -> None:
    with naming(folder, "write"):
        if Path(folder).exists() and any(Path(folder).iterdir()):
            raise HardwireError("this folder is not empty", Place(str(folder)), hint=hint)


def dataset_files(folder: PathLike | None) -> list[Output]:
    """What `write_dataset` may write, for the guard."""
    names = (STRINGS, LABELS, CONTINUATIONS, OUTPUTS)
    return [(Path(folder, name), DATA) for name in names] if folder else []


def write_dataset(
    folder: PathLike, labelled: Sequence[tuple[String, Label]], machine: Machine | None = None
) -> None:
    """With `machine`, the continuations too. No file is replaced until all are written."""
    files = {
        STRINGS: [format_tokens(string) for string, _ in labelled],
        LABELS: [json.dumps(int(y) if isinstance(y, bool) else y) for _, y in labelled],
    }
    if machine and machine.outputs:
        answers = Answers(machine, "class", machine.outputs)
        files[OUTPUTS] = [json.dumps(answers.outputs(string)) for string, _ in labelled]
    elif machine:
        try:
            files[CONTINUATIONS] = _continuations(machine, [s for s, y in labelled if y is True])
        except HardwireError as error:
            cause = f"{machine.source}: {CONTINUATIONS} is left out: {error.cause}"
            warnings.warn(cause, HardwireWarning, stacklevel=2)
    with ExitStack() as stack:
        for name, lines in files.items():
            scratch = stack.enter_context(replacing(Path(folder, name), parents=True))
            with scratch.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(line + "\n" for line in lines)
        for name in {CONTINUATIONS, OUTPUTS} - files.keys():  # it would belong to other strings
            delete(Path(folder, name))


def _continuations(machine: Machine, strings: Sequence[String]) -> list[str]:
    @lru_cache(2**16)
    def entry(expected: tuple[float, ...]) -> str:
        if any(map(math.isnan, expected)):
            raise HardwireError("which symbols are legal could not be decided")
        legal = [s for s, answer in zip(machine.alphabet, expected, strict=False) if answer > 0]
        return msgspec.json.encode(Following(format_tokens(legal), expected[-1] > 0)).decode()

    answers, lines = Answers(machine, "next", (*machine.alphabet, "")), []
    for number, string in enumerate(strings, 1):
        tick(f"working out the legal symbols: string {number:,} of {len(strings):,}")
        lines.append(f"[{','.join(map(entry, answers.along(string)))}]")
    return lines


class Following(msgspec.Struct, frozen=True):
    s: str
    e: bool
