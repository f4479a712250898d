"""Finite control and counters on one `nn.LSTM` layer (after Weiss, Goldberg and Yahav, 2018).

Invariant: a control unit's cell is exactly 1 if it is on and exactly 0 if not, so its output is
tanh(1) or 0. A counter's cells hold exactly n - 1, n or n + 1.

A step keeps it: every gate is driven to where it is exactly 0 or 1, and every candidate to -1, 0
or 1. A control unit forgets, and lets a 1 in if its clause holds. A counter's cell keeps its value
and adds the symbol's step, or forgets and takes its offset. Those sums are exact for as long as
the dtype holds n + 1.
"""

import math
from typing import NamedTuple

from hardwire.base.errors import Place
from hardwire.compiler.circuit import START, Circuit, Clause, Counter
from hardwire.compiler.linear import Linear, Weights, power_of_two, total
from hardwire.compiler.signs import complement, thresholds
from hardwire.compiler.targets.lowered import Lowered
from hardwire.compiler.targets.sign_tests import Threshold, cell_name, sign_test
from hardwire.networks.metadata import Hints, Link

_ON = math.tanh(1)
_YES, _NO = Linear(constant=1), Linear(constant=-1)


class _Cell(NamedTuple):
    """Pre-activations in torch's order and before the gain: at least 1 in size, or exactly 0."""

    input: Linear
    forget: Linear
    candidate: Linear
    output: Linear = _YES


def lower_lstm(circuit: Circuit, weights: Weights) -> Lowered:
    cells = {START: _Cell(_NO, _NO, _YES)}
    for name, clause in circuit.units.items():
        cells[name] = _Cell(_holds(clause, circuit.alphabet, weights.place), _NO, _YES)
    readout = _readout(circuit, weights.place)

    read = {s for row in (*readout, *(cell.input for cell in cells.values())) for s in row.terms}
    initial, links = {START: 1}, []
    for counter in circuit.counters:
        for offset in (-1, 0, 1):
            if ("unit", name := cell_name(counter.name, offset)) in read:
                links.append(Link(len(cells), counter.name, 1, offset))
                cells[name], initial[name] = _counting(counter, offset), offset

    units = list(cells)
    gain = power_of_two(weights.arithmetic.activations.sigmoid_zero)
    rows = [row * gain for gate in zip(*cells.values(), strict=True) for row in gate]
    weights.recurrent(rows, circuit.alphabet, units)
    weights.vector("c0", [[initial.get(unit, 0) for unit in units]])
    weights.vector("h0", [[math.tanh(initial.get(unit, 0)) for unit in units]])
    if len(readout) == 1:
        weights.linear("readout", readout, "unit", units)
    else:
        clauses = [str(index) for index in range(len(readout))]
        weights.linear("readout.0", readout, "unit", units)
        weights.linear("readout.2", [total("clause", clauses) - 0.5], "clause", clauses)
    max_length = 2**weights.arithmetic.bits - 1 if links else None
    return Lowered(tuple(units), Hints(links=tuple(links)), max_length)


def _counting(counter: Counter, offset: int) -> _Cell:
    steps = Linear({("symbol", symbol): step for symbol, step in counter.steps.items()})
    resets = total("symbol", sorted(counter.resets))
    return _Cell(_YES, _YES - resets * 2, steps + resets * offset)


def _scaled(form: Linear, margin: float) -> Linear:
    """To a margin of at least 2, which leaves half of it for rounding."""
    return form * power_of_two(2 / margin)


def _gated(test: Threshold, tested: tuple[str, ...], passed: tuple[str, ...] = ()) -> Linear:
    """`test` if one of `tested` is on, true if one of `passed` is, and false if none is."""
    weight = power_of_two(test.veto / _ON)
    overriding = power_of_two(weight + test.negated().veto / _ON)
    units = total("unit", tested, weight) + total("unit", passed, overriding)
    return test.form + units - weight * _ON


def _holds(clause: Clause, alphabet: tuple[str, ...], place: Place) -> Linear:
    test = sign_test(clause.signs, place)
    others = set(alphabet).difference(clause.symbols or alphabet)
    veto = total("symbol", others, -power_of_two(test.veto))
    return _scaled(_gated(test, clause.units) + veto, test.margin)


def _readout(circuit: Circuit, place: Place) -> list[Linear]:
    """Rows of which one is positive on acceptance: a single row wherever one condition serves."""
    always = tuple(unit for clause in circuit.accept if not clause.signs for unit in clause.units)
    tested = [clause for clause in circuit.accept if clause.signs] or [Clause(())]
    outside = complement(clause.signs for clause in tested)
    if len(tested) > 1 and outside and len({frozenset(clause.units) for clause in tested}) == 1:
        tests = [(sign_test(outside, place).negated(), tested[0].units)]
    else:
        tests = [(sign_test(box, place), c.units) for c in tested for box in thresholds(c.signs)]
    return [_scaled(_gated(test, units, always), test.margin) for test, units in tests]
