"""Writing files atomically, alone or several at once, with no scratch file left behind."""

import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from hardwire.base.files import PathLike, naming

_ENDING = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@dataclass
class _Transaction:
    cleanup: ExitStack
    held: set[Path] = field(default_factory=set)  # the files whose changes wait for its end
    scratches: dict[Path, Path | None] = field(default_factory=dict)  # None: it is to be deleted


_transaction: ContextVar[_Transaction | None] = ContextVar("transaction", default=None)
_temporaries: list[Path] = []


def real_path(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """The files that are given to `hold` in here change only at the end, and not on an error.

    Ctrl-C is no error, and nor is a reader such as `head` that stops reading.
    """
    if _transaction.get():
        yield
        return
    with ExitStack() as cleanup:
        cleanup.callback(_transaction.reset, _transaction.set(transaction := _Transaction(cleanup)))
        try:
            yield
        except (KeyboardInterrupt, BrokenPipeError):
            _commit(transaction)
            raise
        _commit(transaction)


def hold(path: PathLike) -> None:
    if transaction := _transaction.get():
        transaction.held.add(real_path(path))


def as_written(path: PathLike) -> PathLike:
    """Where to read back what was written to `path`, which may still be held."""
    transaction = _transaction.get()
    return (transaction.scratches.get(real_path(path)) if transaction else None) or path


def _holding(target: Path) -> _Transaction | None:
    transaction = _transaction.get()
    return transaction if transaction and target in transaction.held else None


def _commit(transaction: _Transaction) -> None:
    for target, scratch in transaction.scratches.items():
        with naming(target, "write"):
            if scratch:
                scratch.replace(target)
            else:
                target.unlink(missing_ok=True)


@contextmanager
def replacing(path: PathLike, parents: bool = False) -> Iterator[Path]:
    """Yields a scratch path to write, which takes the place of `path` only if all goes well."""
    target = real_path(path)
    scratch = target.with_name(f".hardwire-{secrets.token_hex(6)}.tmp{Path(path).suffix[:16]}")
    with naming(path, "write"), ExitStack() as cleanup:
        if target.exists() and not target.is_file():
            raise OSError("not a regular file")
        transaction = _holding(target)
        for folder in reversed(target.parents) if parents else ():
            if not folder.exists():
                # It stays only if a file stays in it, so it goes after all the scratch files.
                (transaction.cleanup if transaction else cleanup).enter_context(_temporary(folder))
                folder.mkdir(exist_ok=True)
        cleanup.enter_context(_temporary(scratch))
        scratch.touch(exist_ok=False)
        mode = (target if target.exists() else scratch).stat().st_mode
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.chmod(mode)
        if transaction:
            transaction.scratches[target] = scratch
            transaction.cleanup.enter_context(cleanup.pop_all())
        else:
            scratch.replace(target)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def delete(path: PathLike) -> None:
    """Deletes a link, and not what it points to."""
    if transaction := _holding(real_path(path)):
        transaction.scratches[Path(path)] = None
    else:
        with naming(path, "write"):
            Path(path).unlink(missing_ok=True)


@contextmanager
def _temporary(path: Path) -> Iterator[None]:
    """Removes a file or an empty folder at the end, even if that comes by SIGTERM or SIGHUP."""
    with ExitStack() as stack:
        # Only for this long, since a handler must wait for a running call of torch or z3 to end.
        for number in _ENDING if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _terminate))
        _temporaries.append(path)
        stack.callback(_temporaries.remove, path)
        stack.callback(_remove, path)
        yield


def _terminate(number: int, _: object) -> None:
    for path in reversed(_temporaries):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _remove(path: Path) -> None:
    with suppress(OSError):
        (path.rmdir if path.is_dir() else path.unlink)()
