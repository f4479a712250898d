"""Picks the kind of memory that a proof follows, by the shape of the network's graph."""

from collections.abc import Sequence

from hardwire.networks.dtypes import Arithmetic
from hardwire.verify.checker.certificate import Invariant
from hardwire.verify.checker.equations import Equations
from hardwire.verify.checker.memory.counters import Counters
from hardwire.verify.checker.memory.relu_counters import ReluCounters
from hardwire.verify.checker.memory.stack import Stack
from hardwire.verify.checker.memory.stepping import Stepper


def stepper_for(
    equations: Equations, arithmetic: Arithmetic, invariant: Invariant, counters: Sequence[str]
) -> Stepper:
    kind = Stack if equations.stack else Stepper
    if invariant.links:
        kind = Counters if equations.gated else ReluCounters
    return kind(equations, arithmetic, invariant, counters)
