"""`compile_machine`: machine -> circuits -> the weights of the smallest."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from hardwire.automata.analysis.determinization import reverse
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError
from hardwire.compiler.bidirectional import both_ways
from hardwire.compiler.frontend.counter_on_stack import tally_circuit
from hardwire.compiler.frontend.counting import counting_circuit
from hardwire.compiler.frontend.finite import finite_circuits, lm_circuit
from hardwire.compiler.frontend.heads import choose_head, counter_conditions, stack_conditions
from hardwire.compiler.frontend.pushdown import pushdown_circuit
from hardwire.compiler.ir.circuit import Circuit
from hardwire.compiler.ir.expressions import Weights
from hardwire.compiler.pairings import (
    CASCADES,
    LOWERINGS,
    OVERLAPPING,
    TABLES,
    TWO_WAY,
    choose_target,
)
from hardwire.compiler.targets.cnn import compile_cnn
from hardwire.compiler.targets.probabilities import head_wiring, write_predictions
from hardwire.compiler.targets.transformer import compile_transformer
from hardwire.networks.dtypes import Arithmetic, arithmetic_named
from hardwire.networks.metadata import Member, Metadata
from hardwire.networks.network import Network

_TALLEST_STAIRCASE = 16


class Compiled(NamedTuple):
    network: Network
    margin: float  # before rounding, no logit is nearer to zero than this


def compile_machine(
    machine: Machine,
    to: str | None = None,
    dtype: object = "float32",
    bidirectional: bool = False,
    mask: str | None = None,
    head: str | None = None,
) -> Compiled:
    if mask is not None and to != "transformer":
        raise HardwireError("only a transformer has a mask", hint="add --to transformer")
    machine, head = machine.moore, choose_head(machine, head, to, bidirectional)
    if bidirectional:
        return _either_way(machine.support, choose_target(machine, to), dtype)
    target, arithmetic = choose_target(machine, to), arithmetic_named(dtype)
    if not machine.alphabet:
        raise HardwireError("the alphabet is empty, so a network has no input", machine.place())
    if target == "cnn":
        return Compiled(*compile_cnn(machine, head, arithmetic))
    if target == "transformer":
        return Compiled(compile_transformer(machine.support, head, arithmetic, mask), 1)
    if target in (direct := TABLES | CASCADES):
        return Compiled(direct[target](machine, head, arithmetic), 1)
    *smaller, last = sorted(
        _circuits(machine, head, target, arithmetic), key=lambda c: len(c.units)
    )
    for circuit in smaller:
        with suppress(HardwireError):  # its sums may be too long for the dtype
            return _lower(machine, circuit, head, target, arithmetic)
    return _lower(machine, last, head, target, arithmetic)


def _either_way(machine: Machine, target: str, dtype: object) -> Compiled:
    """The machine in the forward direction, or its reverse in the backward one if that is less."""
    if not machine.is_finite or target not in TWO_WAY:
        cause = f"--bidirectional takes a regular machine, and one of {', '.join(TWO_WAY)}"
        raise HardwireError(cause, machine.place())
    found, errors = [], []
    for backward in (False,) if machine.outputs else (False, True):
        try:
            network, margin = compile_machine(
                reverse(machine) if backward else machine, target, dtype
            )
            found.append(Compiled(both_ways(network, backward), margin))
        except HardwireError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return min(found, key=lambda compiled: len(compiled.network.units))


def _lower(
    machine: Machine, circuit: Circuit, head: str, target: str, arithmetic: Arithmetic
) -> Compiled:
    weights = Weights(arithmetic, machine.place())
    lowered = LOWERINGS[target](circuit, weights)
    if head == "lm":
        write_predictions(circuit, lowered, weights)
    members = tuple(
        Member(at, circuit.members[unit])
        for at, unit in enumerate(lowered.units)
        if unit in circuit.members
    )
    metadata = Metadata(
        architecture=target,
        alphabet=machine.alphabet,
        head=head,
        units=lowered.units,
        machine=machine.name,
        max_length=lowered.max_length,
        hints=replace(lowered.hints, members=members),
        wiring=head_wiring(machine, head),
    )
    return Compiled(Network(metadata, weights.tensors), lowered.margin)


def _circuits(
    machine: Machine, head: str, target: str, arithmetic: Arithmetic
) -> Iterable[Circuit]:
    # A staircase's sum passes 1, which a ReLU would keep, and needs bits that 16 cannot spare.
    height = 1 if target == "relu" or arithmetic.bits < 16 else _TALLEST_STAIRCASE
    if head == "lm":
        return [lm_circuit(machine, height)]
    marks = head == "next"
    if machine.is_finite:
        return finite_circuits(machine, height, target in OVERLAPPING, marks)
    if machine.counters:
        build = tally_circuit if target == "stack-rnn" else counting_circuit
        return [build(machine, height, counter_conditions(machine) if marks else ())]
    if refusal := machine.refusal:
        raise HardwireError(refusal.cause, *refusal.places, hint=refusal.hint)
    return [pushdown_circuit(machine, height, stack_conditions(machine) if marks else None)]
