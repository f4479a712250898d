"""What a checkpoint cannot say about itself: the keys of a `--describe` file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import msgspec

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, read_text
from hardwire.networks.metadata import Head, Wiring


class Description(Wiring, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    activation: Literal["tanh", "relu"] | None = None
    head: Head = "accept"
    tensors: dict[str, str] = msgspec.field(default_factory=dict)  # our names -> theirs
    ignore: tuple[Annotated[str, msgspec.Meta(min_length=1)], ...] = ()

    def wiring(self) -> Wiring:
        return Wiring(**{name: getattr(self, name) for name in Wiring.__struct_fields__})


def described_keys(given: PathLike | Mapping[str, Any] | None, **shorthands: Any) -> dict[str, Any]:
    """The keys of a JSON file or of a mapping. Shorthands that are not None win."""
    if not isinstance(given, Mapping | None):
        with _naming(given):
            given = msgspec.json.decode(read_text(given, limits.MACHINE_BYTES), type=dict)
    return {
        **(given or {}),
        **{key: value for key, value in shorthands.items() if value is not None},
    }


def describe(given: PathLike | Mapping[str, Any] | None, **shorthands: Any) -> Description:
    with _naming("description" if isinstance(given, Mapping | None) else given):
        return msgspec.convert(described_keys(given, **shorthands), Description)


@contextmanager
def _naming(source: PathLike) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, RecursionError) as error:
        hint = f"the keys are: {', '.join(sorted(Description.__struct_fields__))}"
        raise HardwireError(f"a bad description: {error}", Place(str(source)), hint=hint) from None
