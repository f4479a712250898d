"""What a checkpoint cannot say about itself: the keys of a `--describe` file."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import msgspec

from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike
from hardwire.networks.heads import head_named
from hardwire.networks.io.json_files import read_json
from hardwire.networks.metadata import Wiring

OutputKind = Literal["logit", "probability", "log-probability"]
Feed = Literal["lengths", "positions", "ones", "zeros"]
ONNX_KEYS = ("output_kind", "output_name", "batch_axis", "feeds")  # for another program's graph
_Path = Annotated[str, msgspec.Meta(min_length=1)]


class Description(Wiring, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    activation: Literal["tanh", "relu"] | None = None
    head: str = "accept"
    max_length: Annotated[int, msgspec.Meta(ge=1)] | None = None  # the longest that it can take
    tensors: dict[str, str] = msgspec.field(default_factory=dict)  # our names -> theirs
    ignore: tuple[_Path, ...] = ()
    weights: _Path | None = None  # the part of the file that is the model
    output_kind: OutputKind | None = None
    output_name: str | None = None
    batch_axis: Literal[0, 1] | None = None
    feeds: dict[str, Feed] = msgspec.field(default_factory=dict)  # inputs beside the tokens

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were said, even those that were set to their default."""
        return {key: getattr(self, key) for key in vars(self).get("said", ())}

    @property
    def alphabet(self) -> tuple[str, ...] | None:
        """What `--alphabet` said: the symbols in order, without the inputs that are none."""
        symbols: tuple[str, ...] | None = vars(self).get("symbols")
        return symbols

    def wiring(self) -> Wiring:
        return Wiring(**{name: getattr(self, name) for name in Wiring.__struct_fields__})

    def adding(self, **keys: Any) -> "Description":
        return describe(self.given | keys, self.alphabet)

    def ignores(self, name: str) -> bool:
        return any(is_under(name, pattern) or fnmatchcase(name, pattern) for pattern in self.ignore)

    def refusal(self, cause: str, source: str, hint: str = "", **draft: Any) -> HardwireError:
        if draft:
            keys = msgspec.json.encode(self.given | draft).decode()
            hint = f"edit this draft and give it to --describe: {keys}"
        return HardwireError(cause, Place(source), hint=hint)


def is_under(name: str, prefix: str) -> bool:
    return f"{name}.".startswith(f"{prefix}.")


def described_keys(given: PathLike | Mapping[str, Any] | None, **shorthands: Any) -> dict[str, Any]:
    """The keys of a JSON file or of a mapping. Shorthands that are not None win."""
    if not isinstance(given, Mapping | None):
        given = read_json(given, dict, "a bad description")
    return {
        **(given or {}),
        **{key: value for key, value in shorthands.items() if value is not None},
    }


def describe(
    given: PathLike | Mapping[str, Any] | None = None,
    alphabet: Sequence[str] | None = None,
    **shorthands: Any,
) -> Description:
    source = "description" if isinstance(given, Mapping | None) else str(given)
    keys = described_keys(given, **shorthands)
    try:
        description = msgspec.convert(keys, Description)
        symbols = msgspec.convert(alphabet and list(alphabet), tuple[str, ...] | None)
    except (msgspec.ValidationError, RecursionError) as error:
        hint = f"the keys are: {', '.join(sorted(Description.__struct_fields__))}"
        raise HardwireError(f"a bad description: {error}", Place(source), hint=hint) from None
    head_named(description.head, Place(source))
    vars(description).update(said=[key for key in keys if keys[key] is not None], symbols=symbols)
    return description
