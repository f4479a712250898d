"""Reading files within a limit, and naming the file in the system's errors."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hardwire.base.errors import HardwireError, Place
from hardwire.base.limits import Limit

PathLike = str | os.PathLike[str]


@contextmanager
def naming(path: PathLike, verb: str) -> Iterator[None]:
    """Turns the operating system's errors into ours."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # When a write fails, torch raises an error of its own while it closes the archive.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise HardwireError(f"cannot {verb}: {cause.strerror or cause}", Place(str(path))) from None


def read_bytes(path: PathLike, limit: Limit, opener: Callable[..., Any] = open) -> bytes:
    """`opener` may unpack the file, as `gzip.open` does. The limit holds for what comes out."""
    with naming(path, "read"), opener(path, "rb") as file:
        limit.check(os.fstat(file.fileno()).st_size, Place(str(path)))
        data: bytes = file.read(limit.most + 1)  # a pipe has no size
    limit.check(len(data), Place(str(path)))
    return data


def read_text(path: PathLike, limit: Limit, opener: Callable[..., Any] = open) -> str:
    """A UTF-8 file's text without any byte-order mark, its line ends as they were saved."""
    data = read_bytes(path, limit, opener)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = Place(str(path), data.count(b"\n", 0, error.start) + 1)
        raise HardwireError("not UTF-8 text", place, hint="save the file as UTF-8") from None


def split_lines(text: str) -> list[str]:
    """Lines ended by LF, CRLF or CR. `str.splitlines` would also cut at a form feed."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
