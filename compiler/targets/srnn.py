"""Finite control on a tanh `nn.RNN`.

Invariant: after each symbol a unit is exactly 1 if it is on and exactly -1 if not, and the unit
`running` is 1. Before the first symbol all are 0. In both cases (unit + running) / 2 is the unit's
truth value and 1 - running is the start's, so the zero vector serves as the start state.

A step keeps it: twice a clause's form, less 1, is at least 1 where the clause holds and at most -1
elsewhere. That is a sum of small integers, exact in any order, and the gain carries it to where
tanh is exactly 1 or -1.
"""

from hardwire.base.errors import HardwireError
from hardwire.compiler.ir.circuit import START, Circuit, Clause
from hardwire.compiler.ir.expressions import Linear, Signal, Weights, power_of_two
from hardwire.compiler.targets.lowered import Lowered

RUNNING = "running"


def lower_srnn(circuit: Circuit, weights: Weights) -> Lowered:
    rows = control_rows(circuit, weights)
    weights.recurrent(list(rows.values()), circuit.alphabet, list(rows))
    return Lowered(tuple(rows), write_readout(circuit, list(rows), weights))


def port(cell: str) -> str:
    """The unit through which a Stack-RNN's control sees whether `cell` is on top."""
    return f"top == {cell}"


def control_rows(circuit: Circuit, weights: Weights) -> dict[str, Linear]:
    gain = power_of_two(weights.arithmetic.activations.tanh_one)
    rows = {name: holds(clause, gain, weights) for name, clause in circuit.units.items()}
    return {RUNNING: Linear(constant=gain)} | rows


def write_readout(circuit: Circuit, units: list[str], weights: Weights) -> float:
    rows = [[holds(clause, 1, weights) for clause in clauses] for clauses in circuit.logits]
    return weights.readout(rows, units, 1)


def holds(clause: Clause, gain: float, weights: Weights) -> Linear:
    """At least `gain` where the clause holds, and at most `-gain` elsewhere."""
    terms: dict[Signal, float] = {}
    running = start = size = 0.0
    for (kind, name), weight in clause.form.terms.items():
        if kind != "unit":
            terms[("unit", port(name)) if kind == "top" else (kind, name)] = 2 * weight * gain
        elif name == START:
            start = weight
        else:
            terms[kind, name] = weight * gain
            running, size = running + weight, size + abs(weight)
    terms["unit", RUNNING] = (running - 2 * start) * gain
    constant = 2 * (clause.form.constant + start) - 1
    arithmetic = weights.arithmetic
    most = int(min(2**arithmetic.bits, arithmetic.largest // gain))
    if (size := size + abs(constant) + 2 * abs(start) + 3 * clause.peak) > most:
        cause = f"one sum could reach {int(size):,}, and {arithmetic.name} is exact to {most:,}"
        raise HardwireError(cause, weights.place, hint="use --dtype float32, or --to lstm")
    return Linear(terms, constant * gain)
