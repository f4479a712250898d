"""Finite control on an `nn.RNN` with ReLU.

Invariant: a unit is exactly 1 if it is on and exactly 0 if not; `h0` has the start on.

A step keeps it: every clause peaks at 1, so its form is 1 where it holds and at most 0 elsewhere.
No gain is needed, and nothing is approximated, even in the reals.
"""

from hardwire.compiler.circuit import START, Circuit
from hardwire.compiler.linear import Linear, Weights
from hardwire.compiler.targets.lowered import Lowered


def lower_relu(circuit: Circuit, weights: Weights) -> Lowered:
    rows = {START: Linear()} | {name: clause.form for name, clause in circuit.units.items()}
    units = list(rows)
    weights.recurrent(list(rows.values()), circuit.alphabet, units)
    weights.vector("h0", [[unit == START for unit in units]])
    readout = [clause.form * 2 - 1 for clause in circuit.accept]
    return Lowered(tuple(units), weights.readout(readout, units, 1))
