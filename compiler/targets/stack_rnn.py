"""A push-or-pop machine on the Stack-RNN of Suzgun et al. (2019).

Invariant: the control is as in `srnn`; each stack cell is exactly one-hot, with zeros below the
last; and each port unit is exactly 0.

A step keeps it: a port has no incoming weights, so h + W_sh s[0] shows the top cell at the ports,
where clauses read it. The unit that comes on decides the action, by a gap at which the softmax is
exactly one-hot, and the pushed cell, by sigmoids that are exactly 0 or 1. So cells are copied and
never blended, at any depth.
"""

from hardwire.compiler.ir.circuit import Circuit, one_of
from hardwire.compiler.ir.expressions import Linear, Weights, power_of_two, total
from hardwire.compiler.targets.lowered import Lowered
from hardwire.compiler.targets.srnn import control_rows, holds, port, write_readout
from hardwire.networks.metadata import Hints


def lower_stack_rnn(circuit: Circuit, weights: Weights) -> Lowered:
    cells = circuit.cells or ("unused",)  # torch has no layers of width 0
    ports = {port(cell): cell for cell in cells}
    rows = control_rows(circuit, weights) | {name: Linear() for name in ports}
    units = list(rows)
    weights.recurrent(list(rows.values()), circuit.alphabet, units)
    margin = write_readout(circuit, units, weights)

    reads = [total("top", [ports[unit]] if unit in ports else []) for unit in units]
    weights.linear("stack.read", reads, "top", cells)

    exact = weights.arithmetic.activations
    push = holds(one_of(circuit.pushes), power_of_two(exact.softmax_gap / 2), weights)
    weights.linear("stack.action", [push, push * -1], "unit", units)

    pushers: dict[str, list[str]] = {cell: [] for cell in cells}
    for unit, cell in circuit.pushes.items():
        pushers[cell].append(unit)
    gain = power_of_two(exact.sigmoid_zero)
    values = [holds(one_of(pushers[cell]), gain, weights) for cell in cells]
    weights.linear("stack.value", values, "unit", units)
    hints = Hints(scales=(circuit.tally,), tally=0) if circuit.tally else Hints(block=circuit.block)
    return Lowered(tuple(units), margin, hints)
