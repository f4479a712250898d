"""What a file of claims may say. docs/claims.md describes each key."""

from typing import Annotated, ClassVar, Literal, NamedTuple

from msgspec import Meta, Struct

from hardwire.base.strings import String

Outcome = Literal["holds", "fails", "unknown"]
Dtype = Literal["float64", "float32", "bfloat16", "float16"]
Count = Annotated[int, Meta(ge=0, le=10_000)]
Units = Annotated[int, Meta(ge=1, le=256)]
Length = Annotated[int, Meta(ge=0, lt=2**53)]
Gain = Annotated[float, Meta(gt=0, le=2**30)]


class Finding(NamedTuple):
    """What became of one instance of a claim. None is unknown."""

    subject: str
    holds: bool | None
    detail: str
    counterexample: String | None = None


class Claim(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="check"):
    method: ClassVar[str]
    basis: ClassVar[str]  # what it amounts to when every instance holds
    name: Annotated[str, Meta(min_length=1)]
    statement: str = ""
    source: str = ""
    assumes: str = ""
    expect: Outcome = "holds"
    machines: tuple[str, ...] = ()


class Recognises(Claim, frozen=True, kw_only=True, tag="recognises"):
    method = "compile or load each network, then verify it"
    basis = "proof for the instances"
    targets: tuple[str, ...] = ()
    networks: tuple[str, ...] = ()
    random_dfas: Count = 0
    random_skcms: Count = 0
    dtype: Dtype | None = None
    max_units: Annotated[int, Meta(ge=1)] | None = None
    length: Length | Literal["all"] = "all"


class Misses(Claim, frozen=True, kw_only=True, tag="misses"):
    method = "find a witness, then run the two strings that each network confuses"
    basis = "refutation of each network"
    targets: tuple[Literal["srnn", "gru", "lstm", "cnn", "transformer --mask none"], ...]
    units: Units = 8
    width: Annotated[int, Meta(ge=1, le=64)] = 5
    seeds: Count = 3
    length: Length | Literal["all"] = "all"


class FiniteState(Claim, frozen=True, kw_only=True, tag="finite-state"):
    method = "extract the DFA, then verify the network against it"
    basis = "proof for the instances"
    targets: tuple[Literal["srnn", "gru"], ...]
    units: Units = 8
    seeds: Count = 3
    gain: Gain | None = None


class CounterMachine(Claim, frozen=True, kw_only=True, tag="counter-machine"):
    method = "extract the machine, then run both in float64"
    basis = "evidence"
    units: Units = 3
    seeds: Count = 0
    comparer: bool = False
    gain: Gain | None = None
    length: Annotated[int, Meta(ge=1, le=100_000)] = 400


class Growth(Claim, frozen=True, kw_only=True, tag="growth"):
    method = "count the configurations of compiled networks"
    basis = "evidence"
    targets: tuple[Literal["srnn", "relu", "gru", "lstm", "stack-rnn"], ...]
    growth: Literal["constant", "polynomial", "exponential"]


class Textbook(Claim, frozen=True, kw_only=True, tag="textbook-counter"):
    method = "prove as far as it goes, then find and run an error"
    basis = "refutation of each network"
    gains: tuple[Gain, ...]
    dtypes: tuple[Dtype, ...] = ("float32",)
    length: Length


class TrainedMamba(Claim, frozen=True, kw_only=True, tag="trained-mamba"):
    method = "train each network, then find and run an error"
    basis = "refutation of each network"
    seeds: Count = 3
    trained_to: Annotated[int, Meta(ge=1, le=12)] = 6
    steps: Count = 1000
    length: Annotated[int, Meta(ge=1, le=100_000)] = 1000


class TextbookKeys(Claim, frozen=True, kw_only=True, tag="textbook-keys"):
    method = "run both kinds of key on the stock model"
    basis = "evidence"
    length: Annotated[int, Meta(ge=100, le=100_000)] = 10_000


AnyClaim = (
    Recognises
    | Misses
    | FiniteState
    | CounterMachine
    | Growth
    | Textbook
    | TrainedMamba
    | TextbookKeys
)
