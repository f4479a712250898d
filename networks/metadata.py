"""The JSON that a network file holds beside its tensors."""

from typing import Annotated, Literal

import msgspec

from hardwire.base.errors import HardwireError, Place

FORMAT = 1
KEY = "hardwire"

Index = Annotated[int, msgspec.Meta(ge=0)]


class Wiring(msgspec.Struct, frozen=True, omit_defaults=True):
    """How strings go in and answers come out. The defaults are those of a compiled network."""

    inputs: tuple[str | None, ...] | None = None  # the symbol at each input; else the alphabet
    before: tuple[Index, ...] = ()  # inputs fed ahead of the string
    after: tuple[Index, ...] = ()  # and behind it
    outputs: tuple[str | None, ...] | None = None  # "" ends the string; else the alphabet, then ""
    accept_class: Literal[0, 1] = 1
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    stack_depth: Annotated[int, msgspec.Meta(ge=1)] | None = None
    read_at: Literal["ends", "last", "first"] = "ends"  # which position's output is the answer

    def __reduce__(self) -> tuple[object, ...]:
        """A default is omitted only if it is the very object, which pickling would not keep."""
        return msgspec.convert, (msgspec.to_builtins(self), type(self))


class Link(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An LSTM cell, numbered through all layers, that holds slope * counter + offset."""

    cell: Index
    counter: str
    slope: float
    offset: float


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A unit that is high, or low if `sign` is -1, when an NFA has just entered `state`."""

    unit: Index
    state: str
    sign: Literal[1, -1] = 1


class Hints(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the compiler meant. A proof may start from these, but checks them like any guess."""

    links: tuple[Link, ...] = ()
    members: tuple[Member, ...] = ()
    tally: Index | None = None  # the coordinate that is 1 in the stack cells that hold a count
    block: Annotated[int, msgspec.Meta(ge=1)] = 1  # machine stack symbols in one stack cell
    scales: tuple[tuple[str, Annotated[int, msgspec.Meta(ge=1)]], ...] = ()  # counts in a cell's 1


class Attention(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a Transformer's tensors do not say."""

    heads: Annotated[int, msgspec.Meta(ge=1)]
    causal: bool


class Folder(msgspec.Struct, frozen=True):
    """What the tensors of a model of `transformers` do not say. No network file holds this."""

    config: str  # as JSON
    spellings: tuple[tuple[Index, ...], ...]  # the model's tokens for each input
    columns: tuple[Index, ...]  # the model's logits that are read


class Metadata(msgspec.Struct, frozen=True):
    architecture: str
    alphabet: tuple[str, ...]
    head: str
    units: tuple[str, ...]
    format: int = FORMAT
    machine: str = ""  # the name of the machine that it was compiled from
    max_length: Annotated[int, msgspec.Meta(ge=1)] | None = None  # the length it was compiled for
    hints: Hints = Hints()
    wiring: Wiring = Wiring()
    foreign: bool = False  # it was read from a checkpoint, so its wiring is an assumption
    attention: Attention | None = None
    folder: Folder | msgspec.UnsetType = msgspec.UNSET


class _Version(msgspec.Struct):
    format: int


def encode_metadata(metadata: Metadata) -> str:
    return msgspec.json.encode(metadata, order="sorted").decode()


def decode_metadata(text: str, source: str) -> Metadata:
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            cause = f"this is network format {version}, and this release reads format {FORMAT}"
            raise HardwireError(cause, Place(source), hint="upgrade Hardwire")
        return msgspec.json.decode(text, type=Metadata)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HardwireError(f"bad `{KEY}` metadata: {error}", Place(source)) from None
