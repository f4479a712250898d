"""Finite control and counters on one `nn.LSTM` layer (after Weiss, Goldberg and Yahav, 2018).

Invariant: a control unit's cell is exactly 1 if it is on and exactly 0 if not, so its output is
tanh(1) or 0. A counter's cells hold exactly n - 1, n or n + 1.

A step keeps it: every gate is driven to where it is exactly 0 or 1, and every candidate to -1, 0
or 1. A control unit forgets, and lets a 1 in if its clause holds. A counter's cell keeps its value
and adds its step, or forgets and takes its offset. Those sums are exact for as long as
the dtype holds n + 1.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from hardwire.base.errors import HardwireError
from hardwire.compiler.ir.circuit import START, Circuit, Clause, Counter
from hardwire.compiler.ir.expressions import Linear, Weights, power_of_two
from hardwire.compiler.ir.signs import complement, thresholds
from hardwire.compiler.targets.lowered import Lowered
from hardwire.compiler.targets.sign_tests import (
    ON,
    Threshold,
    ceiling,
    cell_name,
    extra_gain,
    sign_test,
)
from hardwire.networks.metadata import Hints, Link

_YES, _NO, _NEVER = Linear(constant=1), Linear(constant=-1), Linear()
_MARGIN = 2  # of every threshold before the gain, which leaves half of it for rounding


class _Cell(NamedTuple):
    """Pre-activations in torch's order and before the gain: at least 1 in size, or exactly 0."""

    input: Linear
    forget: Linear
    candidate: Linear
    output: Linear = _YES


def lower_lstm(circuit: Circuit, weights: Weights) -> Lowered:
    cells = {START: _Cell(_NO, _NO, _YES)}
    for name, clause in circuit.units.items():
        cells[name] = _Cell(_holds(clause, circuit.alphabet, weights), _NO, _YES)
    extra = extra_gain(weights.arithmetic)
    outputs = [[row * extra for row in _readout(clauses, weights)] for clauses in circuit.logits]
    readout = [row for output in outputs for row in output]

    read = {s for row in (*readout, *(cell.input for cell in cells.values())) for s in row.terms}
    initial, links = {START: 1}, []
    for counter in circuit.counters:
        for offset in (-1, 0, 1):
            name = cell_name(counter.label, offset)
            # A proof follows a counter that lags by its cell, even if no test reads that.
            if ("unit", name) in read or (counter.scale and not offset):
                links.append(Link(len(cells), counter.name, 1, offset))
                cells[name], initial[name] = _counting(counter, offset), offset

    units = list(cells)
    gain = power_of_two(weights.arithmetic.activations.sigmoid_zero) * extra
    rows = [row * gain for gate in zip(*cells.values(), strict=True) for row in gate]
    weights.recurrent(rows, circuit.alphabet, units)
    weights.vector("c0", [[initial.get(unit, 0) for unit in units]])
    weights.vector("h0", [[math.tanh(initial.get(unit, 0)) for unit in units]])
    margin = weights.readout(outputs, units, _MARGIN)
    max_length = 2**weights.arithmetic.bits - 1 if links else None
    scales = tuple((c.name, c.scale) for c in circuit.counters if c.scale)
    hints = Hints(links=tuple(links), scales=scales)
    return Lowered(tuple(units), margin, hints, max_length, on=math.tanh(1))


def _counting(counter: Counter, offset: int) -> _Cell:
    """A symbol's 1 or a unit's tanh(1) may drive these."""
    return _Cell(_YES, _YES - counter.reset * 4, (counter.step + counter.reset * offset) * 2)


def _scaled(form: Linear, margin: float) -> Linear:
    return form * power_of_two(_MARGIN / margin)


def _gated(test: Threshold, tested: Linear, passed: Linear = _NEVER) -> Linear:
    """`test` where the clause form `tested` is 1, true where `passed` is, and false elsewhere."""
    weight = power_of_two(test.veto / ON)
    overriding = power_of_two(weight + (ceiling(test.form * -1) + test.margin) / ON)
    terms = {s: w if s[0] == "unit" else w * ON for s, w in tested.terms.items()}
    return test.form + Linear(terms, (tested.constant - 1) * ON) * weight + passed * overriding


def _holds(clause: Clause, alphabet: Sequence[str], weights: Weights) -> Linear:
    arithmetic, summed = weights.arithmetic, min(clause.peak, len(clause.form.terms))
    if clause.peak * (summed * arithmetic.roundoff + arithmetic.activations.error) > 2**-4:
        cause = f"one sum could reach {clause.peak:,}, which {arithmetic.name} rounds too far"
        raise HardwireError(cause, weights.place, hint="use --dtype float32")
    # Symbols only veto, so that no rounded weight counts where the clause holds.
    most = max((w for (kind, _), w in clause.form.terms.items() if kind == "symbol"), default=0)
    form = clause.form + Linear({("symbol", symbol): -most for symbol in alphabet}, most)
    test = sign_test(clause.signs, weights)
    return _scaled(_gated(test, form), test.margin)


def _readout(clauses: Sequence[Clause], weights: Weights) -> list[Linear]:
    """Rows of which one is positive if a clause holds: a single row where that serves."""
    tested = [clause for clause in clauses if clause.signs]
    if not tested:
        return [_holds(clause, (), weights) for clause in clauses]
    always = next((clause.form for clause in clauses if not clause.signs), _NEVER)
    outside = complement(clause.signs for clause in tested)
    if len(tested) > 1 and outside and len({frozenset(c.form.terms) for c in tested}) == 1:
        with suppress(HardwireError):  # its gate is heavy, and the dtype may round too far
            test = sign_test(outside, weights, negated=True)
            return [_scaled(_gated(test, tested[0].form, always), test.margin)]
    tests = [(sign_test(box, weights), c.form) for c in tested for box in thresholds(c.signs)]
    return [_scaled(_gated(test, form, always), test.margin) for test, form in tests]
