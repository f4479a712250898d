"""Finite control on an `nn.GRU`.

Invariant: as in `srnn`. The reset gate is held at exactly 1 and the update gate at exactly 0, so
torch's (h - n) * z + n is the candidate n = tanh(W x + r * (U h + b)), which is the srnn's step.
"""

from hardwire.compiler.ir.circuit import Circuit
from hardwire.compiler.ir.expressions import Linear, Weights, power_of_two
from hardwire.compiler.targets.lowered import Lowered
from hardwire.compiler.targets.srnn import control_rows, write_readout


def lower_gru(circuit: Circuit, weights: Weights) -> Lowered:
    rows = control_rows(circuit, weights)
    gain, units = power_of_two(weights.arithmetic.activations.sigmoid_zero), list(rows)
    gates = [Linear(constant=sign * gain) for sign in (1, -1) for _ in units]
    weights.recurrent([*gates, *rows.values()], circuit.alphabet, units)
    return Lowered(tuple(units), write_readout(circuit, units, weights))
