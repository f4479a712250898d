"""What a proof says. docs/soundness.md explains why it is enough.

The claim: after any string of at most `max_length` symbols, the machine and the network together
are described by some node. A node is a box of network states and a *view* of memory.

Memory is finite only as it is viewed. Beside each machine counter there is an integer *register*,
which starts at 0 and which each edge updates. Linked cells follow their register, and the view
gives the counter from it. Each cell of a Stack-RNN is of some *kind*, which stands for a word of
the machine's stack symbols; the view gives the top cell's kind and what the machine has above it.
"""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from hardwire.base.strings import String, format_string
from hardwire.networks.metadata import Link
from hardwire.verify.specification import Errors

FORMAT = 1
MOST_STRIDE = 2**8
UNBOUNDED = 1e308  # JSON has no infinity: an end of a box at or past this one means no bound

Index = Annotated[int, Meta(ge=0, le=2**53)]
Small = Annotated[int, Meta(ge=-(2**31), le=2**31)]


class ConfigView(Struct, frozen=True, array_like=True, order=True, gc=False):
    """A configuration. Its stack is the cells' words, bottom first, then `hand`."""

    state: str
    hand: tuple[str, ...]
    counters: tuple[tuple[Small, Small], ...]  # each is scale * register + shift


class View(Struct, frozen=True, array_like=True, gc=False):
    configs: tuple[ConfigView, ...]  # every configuration of the machine that is not doomed
    registers: tuple[Small, ...]  # clipped: `clip` is any value from there up, `-clip` any down
    top: Index  # the kind of the top cell
    scope: tuple[
        ConfigView, ...
    ] = ()  # the configurations of the machine `within`, if there is one


class CellKind(Struct, array_like=True):
    """CellKind 0 is the zero vector, which lies under the last cell and under itself."""

    word: tuple[str, ...]
    lo: tuple[float, ...]  # the value as it was pushed; it may since have drifted by `tolerance`
    hi: tuple[float, ...]
    under: list[Index]  # the kinds that may lie directly under it
    counts: bool = False  # see memory/stack.py


class Edge(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    updates: tuple[tuple[Literal[0, 1], Small], ...]  # each register becomes keep * itself + add
    push: Index  # the kind that is pushed, or 0 for a pop
    targets: tuple[Index, ...]  # the next node, for each way that the registers and the top may go


class Node(Struct, array_like=True, gc=False):
    view: Index
    first: Index  # no shorter string leads here
    early: bool  # and no longer one
    at: list[Index]  # the box is the invariant's `rest`, except at these coordinates
    lo: list[float]
    hi: list[float]
    edges: list[Edge]  # one for each of the machine's symbols, unless nothing further is claimed


class Invariant(Struct, tag="nodes", tag_field="rule", forbid_unknown_fields=True):
    min_length: Index
    max_length: Index | None
    doomed: list[str]  # states that lead to no acceptance
    clip: Annotated[int, Meta(ge=1, le=2**16)]
    stride: Annotated[int, Meta(ge=1, le=MOST_STRIDE)]  # the most an edge adds to a linked register
    tolerance: Annotated[float, Meta(ge=0, le=1)]  # how far a linked or stacked value may drift
    links: list[Link]  # each such cell is slope * register + offset
    kinds: list[CellKind]
    rest: tuple[list[float], list[float]]
    views: list[View]
    nodes: list[Node]  # node 0 is for the empty string


class Flag(Struct, array_like=True):
    at: Index  # its coordinate, which is from `lo` to `hi` while it is raised
    lo: float
    hi: float
    state: str
    raises: list[list[Index]]  # on each of the machine's symbols


class Flags(Struct, tag="flags", tag_field="rule", forbid_unknown_fields=True):
    """The other kind of invariant, for all lengths: rules/nfa.py gives its claim."""

    doomed: list[str]
    off: tuple[list[float], list[float]]
    start: list[list[Index]]  # the flags that each symbol raises as the first of a string
    flags: list[Flag]

    min_length: ClassVar[int] = 0
    max_length: ClassVar[None] = None


class Windows(Struct, tag="windows", tag_field="rule", forbid_unknown_fields=True):
    """For a CNN: rules/cnn.py gives its claim."""

    min_length: Index
    max_length: Index | None
    patterns: list[list[list[Index]]]  # for each filter and position, the channels that fit


class Register(Struct, array_like=True):
    steps: list[int]  # what each of the machine's symbols adds
    shifts: dict[str, int]  # in each state, the counter is the register plus this, or plus 0


class Averages(Struct, tag="averages", tag_field="rule", forbid_unknown_fields=True):
    """For a Transformer: sign_abstraction.py gives its claim, and uniform_attention.py its rule."""

    max_length: Index
    doomed: list[str]
    registers: list[Register]  # one for each counter, then any others

    min_length: ClassVar[int] = 0


class Contexts(Struct, tag="contexts", tag_field="rule", forbid_unknown_fields=True):
    """For a feedforward network: rules/feedforward.py gives its claim."""

    min_length: Index
    max_length: Index | None


class Anchor(Struct, array_like=True):
    position: Index  # of the machine: 0 is its start, and the others are listed in `positions`
    first: Index  # no shorter string is handed to it
    centre: list[float]
    factor: list[float]  # the lower triangle of L, by rows: the states are centre + L u, |u| <= 1
    boxes: list[tuple[Index, float, float]]  # but these coordinates are anywhere between two ends


FORK, STOP, CUT = -1, -2, -3
MOST_PIECES = 16
Share = Annotated[int, Meta(ge=1, le=2**16)]


class Anchors(Struct, tag="anchors", tag_field="rule", forbid_unknown_fields=True):
    """For a trained network: rules/anchors.py gives its claim."""

    min_length: Index
    max_length: Index | None
    positions: list[tuple[Index, Index]]  # each is an earlier one, after the symbol of that number
    anchors: list[Anchor]
    # The start, then each anchor, then the branches of each fork or cut in this list, in turn.
    branches: list[Small]  # each is FORK, CUT, STOP, or the number of the anchor that it lands in
    shares: list[tuple[Share, Share, Share]]  # for each that lands, in turn: see `within`
    cuts: list[tuple[Index, Index]]  # for each that is cut: a coordinate, and how many pieces


Proof = Invariant | Flags | Windows | Averages | Contexts | Anchors


class Certificate(Struct, forbid_unknown_fields=True):
    """The envelope. Its digests give a clear error for the wrong file; soundness needs neither."""

    hardwire_proof: int
    machine: str
    network: str
    dtype: str
    invariant: Proof
    within: str | None = None  # the text of the machine whose strings the claim keeps to
    errors: Errors = "both"
    tolerance: float | None = None  # of each probability, for a pdfa and an `lm`


class Rejected(Exception):
    """An obligation does not hold; the argument says which."""


class Doubted(Rejected):
    """The proof fails on this string, and on none that is shorter."""

    def __init__(self, cause: str, string: String) -> None:
        super().__init__(f"{cause} on {format_string(string)}")
        self.string = string


def require(condition: object, cause: str) -> None:
    if not condition:
        raise Rejected(cause)
