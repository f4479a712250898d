"""Optional dependencies: a missing one gives the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from hardwire.base.errors import HardwireError


class MissingExtra(HardwireError):
    """An optional package is not installed, or is too old."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Put this around the imports that come with one of pyproject.toml's extras."""
    try:
        yield
    except ImportError as error:
        cause = f"this needs {error.name}, which is not installed"
        if not isinstance(error, ModuleNotFoundError):
            cause = f"a package of the extra `{extra}` is too old or broken: {error}"
        hint = f'in Hardwire\'s folder, run: pip install ".[{extra}]"'
        raise MissingExtra(cause, hint=hint) from None
