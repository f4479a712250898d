"""Results go to standard output; progress and diagnostics go to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from hardwire.base.names import printable
from hardwire.base.progress import reporting

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 1.0


def say(text: object) -> None:
    print(_safe(text), flush=True)


def complain(kind: str, text: object) -> None:
    print(f"{kind}: {_safe(text)}", file=sys.stderr, flush=True)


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
