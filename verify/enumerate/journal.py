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
from hardwire.base.files import PathLike, read_text, replacing
from hardwire.networks.network import Network
from hardwire.verify.enumerate.record import Progress
from hardwire.verify.findings import Inquiry
from hardwire.verify.proofs import machine_digest, network_digest

_FORMAT = 1
_SECONDS = 5.0  # between saves


class _Journal(msgspec.Struct):
    hardwire_progress: int
    question: str
    progress: Progress
    digest: str  # of `progress`, so that a damaged figure is not believed


@contextmanager
def journal(inquiry: Inquiry) -> Iterator[Callable[[], None]]:
    """Takes up any saved progress. Gives a function to call often, and saves however it ends."""
    if (path := inquiry.resources.resume) is None:
        yield lambda: None
        return
    question, saved = _question(inquiry), 0.0
    # Only the inquiry's first enumeration finds a file that it did not write itself.
    if inquiry.checked < inquiry.min_length and (progress := _read(path, question)):
        inquiry.progress = progress
        inquiry.reach(min(progress.checked, inquiry.max_length))
        if progress.checked >= inquiry.min_length or progress.done:
            progress.note("resumed from a file of progress, which is believed")

    def save(every: float = _SECONDS) -> None:
        nonlocal saved
        if time.monotonic() - saved >= every:
            progress = inquiry.progress
            progress.checked = int(max(progress.checked, inquiry.checked))
            progress.checked = int(min(progress.checked, inquiry.shortest - 1, inquiry.doubted - 1))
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


def _question(inquiry: Inquiry) -> str:
    """Of everything that the answer on a string depends on. The greatest length may change."""
    asked, other = inquiry.question, inquiry.other
    machines = (asked.machine, asked.within, other)
    parts: list[object] = [machine_digest(m) if isinstance(m, Machine) else None for m in machines]
    if isinstance(other, Network):
        parts += [network_digest(other), other.wiring, other.runtime]
    stock, tolerance = inquiry.resources.device == "stock", asked.tolerance
    return _digest([*parts, asked.errors, asked.outputs, tolerance, inquiry.min_length, stock])


def _read(path: PathLike, question: str) -> Progress | None:
    if not os.path.lexists(path) or not (text := read_text(path, limits.MACHINE_BYTES)).strip():
        return None
    place, hint = Place(os.fspath(path)), "give --resume a new name, or delete the file"
    try:
        entry = msgspec.json.decode(text, type=_Journal)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HardwireError(f"not a whole file of progress ({error})", place, hint=hint) from None
    if entry.hardwire_progress != _FORMAT or entry.digest != _digest(entry.progress):
        raise HardwireError("this progress is damaged, or from another release", place, hint=hint)
    if entry.question != question:
        cause = "this progress is for another machine, other weights or other options"
        raise HardwireError(cause, place, hint=hint)
    return entry.progress
