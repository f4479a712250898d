"""Finite control on a tanh `nn.RNN`.

Invariant: after each symbol a unit is exactly 1 if it is on and exactly -1 if not, and the unit
`running` is 1. Before the first symbol all are 0. In both cases (unit + running) / 2 is the unit's
truth value and 1 - running is the start's, so the zero vector serves as the start state.

A step keeps it: each part of a clause is a sum of truth values that is 0 or 1, so with k parts
2 * (their sum - k) + 1 is 1 where the clause holds and at most -1 elsewhere. That is a sum of
small integers, exact in any order, and the gain carries it to where tanh is exactly 1 or -1.
"""

from collections.abc import Sequence

from hardwire.base.errors import HardwireError
from hardwire.compiler.circuit import START, Circuit, Clause
from hardwire.compiler.linear import Linear, Weights, power_of_two, total
from hardwire.compiler.targets.lowered import Lowered

RUNNING = "running"


def lower_srnn(circuit: Circuit, weights: Weights) -> Lowered:
    rows = control_rows(circuit, weights)
    weights.recurrent(list(rows.values()), circuit.alphabet, list(rows))
    weights.linear("readout", [acceptance(circuit, weights)], "unit", list(rows))
    return Lowered(tuple(rows))


def port(cell: str) -> str:
    """The unit through which a Stack-RNN's control sees whether `cell` is on top."""
    return f"top == {cell}"


def control_rows(circuit: Circuit, weights: Weights) -> dict[str, Linear]:
    gain = power_of_two(weights.arithmetic.activations.tanh_one)
    rows = {RUNNING: Linear(constant=gain)}
    for name, clause in circuit.units.items():
        rows[name] = _holds(clause, circuit.cells, gain, weights)
    return rows


def acceptance(circuit: Circuit, weights: Weights) -> Linear:
    return any_on([unit for clause in circuit.accept for unit in clause.units], 1, weights)


def any_on(units: Sequence[str], gain: float, weights: Weights, beside: int = 0) -> Linear:
    """`gain` if one of `units` is on, else `-gain`; `beside` more gains may be added exactly."""
    arithmetic = weights.arithmetic
    most = int(min(2**arithmetic.bits, arithmetic.largest // gain)) - beside - 2
    if len(units) > most:
        cause = (
            f"one sum would add {len(units):,} units, and {arithmetic.name} is exact to {most:,}"
        )
        raise HardwireError(cause, weights.place, hint="use --dtype float32, or --to lstm")
    terms = {("unit", unit): gain for unit in units if unit != START}
    starts = len(units) - len(terms)
    terms["unit", RUNNING] = (len(terms) - 2 * starts) * gain
    return Linear(terms, (2 * starts - 1) * gain)


def _holds(clause: Clause, cells: Sequence[str], gain: float, weights: Weights) -> Linear:
    row = any_on(clause.units, gain, weights, beside=4)
    if clause.symbols is not None:
        row += total("symbol", clause.symbols, 2 * gain, -2 * gain)
    if clause.tops is not None and None in clause.tops:
        row += total("unit", (port(cell) for cell in cells if cell not in clause.tops), -2 * gain)
    elif clause.tops is not None:
        row += total("unit", (port(cell) for cell in clause.tops if cell), 2 * gain, -2 * gain)
    return row
