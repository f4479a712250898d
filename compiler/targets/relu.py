"""Finite control and counters on one layer of an `nn.RNN` with ReLU.

Invariant: a control unit is exactly 1 if it is on and exactly 0 if not; `h0` has the start on. A
counter n is held in *hinges*: relu(n) and relu(-n), whose difference is n, and as its tests need,
relu(n - k) and relu(-n - k) for k of 1 or 2.

A step keeps it: every clause peaks at 1, so its form is 1 where it holds and at most 0 elsewhere,
and each of its tests takes off 0 where it passes and at least 1 where it fails. A hinge adds the
step to n, or on a reset takes off more than n can be. No gain is needed, and every sum is of
integers, so it is exact for as long as the dtype holds its terms' total.
"""

from collections.abc import Iterable, Mapping

from hardwire.base.errors import HardwireError
from hardwire.compiler.ir.circuit import START, Circuit, Clause
from hardwire.compiler.ir.expressions import Linear, Weights
from hardwire.compiler.targets.lowered import Lowered
from hardwire.networks.metadata import Hints, Link

# By whether a test fails at 0, at 1 and from 2 on: what each hinge adds to that first answer.
_PENALTIES = {
    (0, 0, 0): (),
    (0, 0, 1): (0, 1),
    (0, 1, 0): (1, -2, 1),
    (0, 1, 1): (1,),
    (1, 0, 0): (-1, 1),
    (1, 0, 1): (-1, 2),
    (1, 1, 0): (0, -1, 1),
    (1, 1, 1): (),
}


def lower_relu(circuit: Circuit, weights: Weights) -> Lowered:
    rows = {START: Linear()} | {name: _holds(clause) for name, clause in circuit.units.items()}
    outputs = list(map(_readout, circuit.logits))
    readout = [row for output in outputs for row in output]
    read = {name for row in (*rows.values(), *readout) for _, name in row.terms}
    room = 2 ** min(weights.arithmetic.bits, 52)
    links = {}
    for counter in circuit.counters:
        count = _unit(counter.label, 1, 0) - _unit(counter.label, -1, 0) + counter.step
        for sign, knee in [(sign, knee) for sign in (1, -1) for knee in range(3)]:
            if (name := _hinge(counter.label, sign, knee)) in read or not knee:
                links[name] = Link(len(rows), counter.name, sign, -knee)
                rows[name] = count * sign - knee - counter.reset * (room // 2)

    units = list(rows)
    weights.recurrent(list(rows.values()), circuit.alphabet, units)
    weights.vector("h0", [[unit == START for unit in units]])
    margin = weights.readout(outputs, units, 1)
    if not links:
        return Lowered(tuple(units), margin, on=1)
    if (length := _exact_length([*rows.values(), *readout], links, room)) < 1:
        cause = f"one condition tests too many counters for {weights.arithmetic.name}"
        raise HardwireError(cause, weights.place, hint="use --dtype float32")
    scales = tuple((c.name, c.scale) for c in circuit.counters if c.scale)
    return Lowered(tuple(units), margin, Hints(tuple(links.values()), scales=scales), length, on=1)


def _hinge(counter: str, sign: int, knee: int) -> str:
    return f"relu({'-' * (sign < 0)}{counter}{f' - {knee}' * (knee > 0)})"


def _unit(counter: str, sign: int, knee: int) -> Linear:
    return Linear({("unit", _hinge(counter, sign, knee)): 1})


def _holds(clause: Clause) -> Linear:
    """1 where the clause holds, and at most 0 elsewhere."""
    form = clause.form
    for counter, passing in clause.signs:
        form -= 0 not in passing
        for sign in (1, -1):
            zero, one, more = (int(sign * n not in passing) for n in range(3))
            for knee, weight in enumerate(_PENALTIES[zero, one, more]):
                form -= _unit(counter, sign, knee) * weight if weight else 0
    return form


def _readout(clauses: Iterable[Clause]) -> list[Linear]:
    return [_holds(clause) * 2 - 1 for clause in clauses]


def _exact_length(rows: Iterable[Linear], links: Mapping[str, Link], room: int) -> int:
    """How far each row's terms of one sign stay within `room`, and a reset outweighs a count."""
    lengths = [room // 2 - 2]
    for row in rows:
        for direction in (1, -1):
            terms = {signal: direction * w for signal, w in row.terms.items() if direction * w > 0}
            sides: dict[str, list[float]] = {}  # a counter has hinges up on one side at a time
            peaks = {"unit": 0.0, "symbol": 0.0}  # and one control unit and one symbol are on
            for (kind, name), weight in terms.items():
                if kind == "unit" and name in links:
                    sides.setdefault(links[name].counter, [0, 0])[links[name].slope > 0] += weight
                else:
                    peaks[kind] = max(peaks[kind], weight)
            if growth := sum(map(max, sides.values())):
                lengths.append(int((room - sum(peaks.values()) - abs(row.constant)) // growth))
    return min(lengths)
