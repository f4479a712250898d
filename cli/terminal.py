"""Results go to standard output; progress and diagnostics go to standard error."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from hardwire.base.errors import HardwireError
from hardwire.base.names import printable
from hardwire.base.progress import reporting

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 1.0


def say(text: object) -> None:
    try:
        print(_safe(text), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HardwireError(f"cannot write to standard output: {error.strerror}") from None


def complain(kind: str, text: object) -> None:
    with suppress(OSError):  # there is nowhere left to say so, and the exit status still tells
        print(f"{kind}: {_safe(text)}", file=sys.stderr)
    settle(sys.stderr)


def settle(stream: TextIO | None) -> None:
    """Flushes, or drops what cannot be written: Python would try again at its exit, and fail."""
    if stream:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _safe(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


@contextmanager
def progress() -> Iterator[None]:
    """On a terminal, shows what the work inside is doing once it has taken a second."""
    began = time.monotonic()
    status: Status | None = None

    def show(doing: str) -> None:
        nonlocal status
        if (elapsed := time.monotonic() - began) < _QUIET_SECONDS:
            return
        from rich.console import Console
        from rich.text import Text

        text = Text(f"{printable(doing)} ({elapsed:.0f} s)")
        status = status or stack.enter_context(Console(stderr=True).status(text))
        status.update(text)

    with ExitStack() as stack:
        if sys.stderr.isatty():
            stack.enter_context(reporting(show))
        yield
