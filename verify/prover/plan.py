"""The guesses that one attempt at a proof is made with."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hardwire.base.strings import String
from hardwire.networks.metadata import Link
from hardwire.verify.checker.certificate import Invariant
from hardwire.verify.checker.memory.drift import Leak
from hardwire.verify.checker.setting import Setting

MOST_UNROLLED = 64  # a proof that starts at a greater length starts here instead


@dataclass(frozen=True)
class Goal(Setting):
    min_length: int


@dataclass(frozen=True)
class Plan:
    links: tuple[Link, ...] = ()
    scales: Mapping[str, int] = field(default_factory=dict)  # counts in a register's unit, if not 1
    clip: int = 1
    block: int = 1  # machine stack symbols in a stack cell
    tolerance: float = 0
    length: int | None = None  # the most steps that linked cells are followed for
    grid: float = 0.5  # boxes whose centres lie in one cell of this size become one node
    nodes_a_view: int = 0  # beyond those that a one-hot control needs
    marker: int | None = None  # the coordinate that is 1 in the stack cells that count
    pools_dead: bool = False  # one box, never widened, for all that a dead machine leaves behind
    hulls: bool = False  # and many nodes that die alike are stepped into it as one box
    steps: int | None = None  # the most nodes to step, counting each time that one has grown


@dataclass
class Attempt:
    """`invariant` holds to its `max_length`, drift aside. `failure` says why it goes no further."""

    invariant: Invariant
    leaks: set[Leak]
    failure: str = ""
    lead: String | None = None  # a string that leads to where the proof failed
    hopeless: bool = False  # `lead` looks like a real error, which no finer view could pass
    crowded: bool = False  # it ran out of nodes or of steps
    wears_out: bool = False  # only drift or the dtype's range ends it

    @property
    def reach(self) -> float:
        length = self.invariant.max_length
        return float("inf") if length is None else length


class Stuck(Exception):
    """The search cannot go on from a node; the argument says why."""


class Crowded(Stuck):
    """It has run out of nodes or of steps."""

    def __init__(self) -> None:
        super().__init__("the network has too many distinct states")
