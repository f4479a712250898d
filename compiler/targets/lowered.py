"""What a lowering says about the weights that it has written."""

from dataclasses import dataclass, field

from hardwire.networks.metadata import Hints


@dataclass(frozen=True)
class Lowered:
    units: tuple[str, ...]
    margin: float  # before rounding, no logit is nearer to zero than this
    hints: Hints = field(default_factory=Hints)
    max_length: int | None = None  # how far the dtype can count, where that matters
    on: float | None = None  # what a control unit holds when it is on, if it holds 0 when off
