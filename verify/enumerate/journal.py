"""The file of `--resume`. It is a record of runs, not a proof, so it is believed."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, read_text
from hardwire.base.writing import replacing
from hardwire.verify.findings import Findings
from hardwire.verify.progress import Progress
from hardwire.verify.proofs import machine_digest, network_digest

_FORMAT = 1
_SECONDS = 5.0  # between saves


class _Journal(msgspec.Struct):
    hardwire_progress: int
    question: str
    progress: Progress
    digest: str  # of `progress`, so that a damaged figure is not believed


@contextmanager
def journal(findings: Findings) -> Iterator[Callable[[], None]]:
    """Takes up any saved progress. Gives a function to call often, and saves however it ends."""
    problem = findings.problem
    if (path := problem.resources.resume) is None:
        yield lambda: None
        return
    question, saved = _question(findings, problem.question.within), 0.0
    # Only a run's first enumeration finds a file that it did not write itself.
    if findings.checked < problem.min_length and (progress := _read(path, findings)):
        findings.progress = progress
        findings.reach(min(progress.checked, problem.max_length))
        if progress.checked >= problem.min_length or progress.done:
            progress.note("resumed from a file of progress, which is believed")

    def save(every: float = _SECONDS) -> None:
        nonlocal saved
        if time.monotonic() - saved >= every:
            progress = findings.progress
            progress.checked = int(max(progress.checked, findings.checked))
            progress.checked = int(
                min(progress.checked, findings.shortest - 1, findings.doubted - 1)
            )
            entry = _Journal(_FORMAT, question, progress, _digest(progress))
            with replacing(path) as scratch:
                scratch.write_bytes(msgspec.json.encode(entry) + b"\n")
            saved = time.monotonic()

    save(0)
    try:
        yield save
    finally:
        save(0)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def _question(findings: Findings, within: Machine | None) -> str:
    """Of everything that the answer on a string depends on. The greatest length may change."""
    problem = findings.problem
    asked, network = problem.question, problem.network
    machines = (asked.machine, within, problem.candidate.machine)
    parts: list[object] = [machine_digest(m) if m else None for m in machines]
    if network:
        parts += [network_digest(network), network.wiring, network.runtime]
    stock, tolerance = problem.resources.device == "stock", asked.tolerance
    return _digest([*parts, asked.errors, asked.outputs, tolerance, problem.min_length, stock])


def _read(path: PathLike, findings: Findings) -> Progress | None:
    if not os.path.lexists(path) or not (text := read_text(path, limits.MACHINE_BYTES)).strip():
        return None
    place, hint = Place(os.fspath(path)), "give --resume a new name, or delete the file"
    try:
        entry = msgspec.json.decode(text, type=_Journal)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HardwireError(f"not a whole file of progress ({error})", place, hint=hint) from None
    if entry.hardwire_progress != _FORMAT or entry.digest != _digest(entry.progress):
        raise HardwireError("this progress is damaged, or from another release", place, hint=hint)
    asked = findings.problem.question
    if entry.question != _question(findings, asked.within):
        if asked.named and entry.question == _question(findings, asked.named):
            return None  # release 0.1 skipped the prefixes that `named` rejects, so begin again
        cause = "this progress is for another machine, other weights or other options"
        raise HardwireError(cause, place, hint=hint)
    return entry.progress
