"""A counter machine -> a circuit whose counters step by at most 1, as a unit or a symbol says.

A counter that each symbol raises by 1, lowers by 1, resets or leaves, whatever the state, is stored
as it is. Any other *lags*: which move was made is known only once its unit is on, a step too late.
So the counter is scale * (stored + carry) + remainder. The control holds the remainder, which is
smaller than the scale, and the carry (-1, 0, 1 or a reset), which the next step applies.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Guard, Move, allowed_signs
from hardwire.base import limits
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.compiler.frontend.cover import Label, cover
from hardwire.compiler.frontend.heads import answer_conditions
from hardwire.compiler.ir.circuit import Circuit, Clause, Counter, Signs, one_of
from hardwire.compiler.ir.expressions import Linear, total
from hardwire.compiler.ir.signs import ANY, thresholds, union_of


class _Lag(NamedTuple):
    carry: int | None = 0  # None resets
    remainder: int = 0

    def after(self, resets: bool, amount: int, scale: int) -> "_Lag":
        if resets:
            return _Lag(None, amount)
        carry = max(-1, (self.remainder + amount) // scale)
        return _Lag(carry, self.remainder + amount - carry * scale)

    def sign(self, stored: int) -> int:
        value = (0 if self.carry is None else stored + self.carry) or self.remainder
        return (value > 0) - (value < 0)


class _Lagged(NamedTuple):
    state: str
    lags: tuple[_Lag, ...]  # one for each counter that lags


def counting_circuit(
    machine: Machine, height: int, legal: Sequence[Sequence[Accept]] = ()
) -> Circuit:
    """`legal` has the conditions under which each symbol is, for the head `next`."""
    form = _Form(trim(machine))
    arrows: dict[Label, list[tuple[str, str]]] = defaultdict(list)
    for source, symbol, target, boxes in form.arrows():
        for box in union_of(boxes):
            for signs in thresholds(box):
                arrows[Label(target, signs)].append((source, symbol))
    control = cover(arrows, [form.names[form.start]], height, machine.place())
    conditions = *legal, *answer_conditions(form.machine)
    logits = tuple(_clauses(form, each, control.into) for each in conditions)
    counters = tuple(form.counter(name, control.into) for name in form.tested)
    return Circuit(machine.alphabet, control.units, logits, counters)


def _clauses(
    form: "_Form", conditions: Iterable[Accept], into: Mapping[str, list[str]]
) -> tuple[Clause, ...]:
    guards: dict[str, list[tuple[Guard, ...]]] = defaultdict(list)
    for accept in conditions:
        guards[accept.state].append(accept.guards)
    accepting: dict[Signs, list[str]] = defaultdict(list)
    for lagged, name in form.names.items():
        found = (form.box(conjunction, lagged) for conjunction in guards[lagged.state])
        for box in union_of(box for box in found if box is not None):
            accepting[box] += into[name]
    return tuple(one_of(units, box) for box, units in accepting.items())


class _Form:
    """The machine, with the lags in its states."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.moves = [m for m in machine.moves if all(allowed_signs(m.guards).values())]
        parts: list[Move | Accept] = [*self.moves, *machine.accepting]
        tested = {name for part in parts for name in allowed_signs(part.guards)}
        self.tested = [name for name in machine.counters if name in tested]
        self.scales = {name: scale for name in self.tested if (scale := self._scale(name))}
        self.start = _Lagged(machine.starts[0], (_Lag(),) * len(self.scales))
        self.names = {self.start: self._name(self.start)}

    def _scale(self, name: str) -> int:
        """The least that keeps every carry within 1, or 0 for a counter that need not lag."""
        effects = {(move.symbol, *move.effect(name)) for move in self.moves}
        scale = max([1, *(abs(amount) + resets for _, resets, amount in effects)])
        by_symbol = len(effects) == len({symbol for symbol, _, _ in effects})
        return 0 if by_symbol and scale == 1 else scale

    def _label(self, name: str) -> str:
        return f"stored({quote(name)})" if name in self.scales else quote(name)

    def _name(self, lagged: _Lagged) -> str:
        parts = []
        for (name, scale), (carry, remainder) in zip(self.scales.items(), lagged.lags, strict=True):
            value = f"{scale} * (stored {carry or 0:+}) {remainder:+}"
            parts.append(f"{quote(name)} = {remainder if carry is None else value}")
        return quote(lagged.state) + (f"[{', '.join(parts)}]" if parts else "")

    def box(self, guards: tuple[Guard, ...], lagged: _Lagged) -> Signs | None:
        """The stored values that pass `guards`, or None if there are none."""
        lags, box = dict(zip(self.scales, lagged.lags, strict=True)), {}
        for name, signs in allowed_signs(guards).items():
            lag = lags.get(name, _Lag())
            box[self._label(name)] = frozenset(n for n in ANY if lag.sign(n) in signs)
        tests = sorted((label, values) for label, values in box.items() if values != ANY)
        return tuple(tests) if all(box.values()) else None

    def arrows(self) -> Iterator[tuple[str, str, str, list[Signs]]]:
        """Each source, symbol and target, and the boxes in which that holds. Fills `names`."""
        leaving: dict[str, list[Move]] = defaultdict(list)
        for move in dict.fromkeys(self.moves):
            leaving[move.source].append(move)
        found = [self.start]
        for source in found:
            tick(f"following the counters: {len(found):,} states")
            limits.UNITS.check(len(found), self.machine.place())
            boxes: dict[tuple[str, _Lagged], list[Signs]] = defaultdict(list)
            for move in leaving[source.state]:
                if (box := self.box(move.guards, source)) is not None:
                    lags = zip(source.lags, self.scales.items(), strict=True)
                    after = tuple(lag.after(*move.effect(n), scale) for lag, (n, scale) in lags)
                    boxes[str(move.symbol), _Lagged(move.target, after)].append(box)
            for (symbol, target), union in boxes.items():
                if target not in self.names:
                    self.names[target] = self._name(target)
                    found.append(target)
                yield self.names[source], symbol, self.names[target], union

    def counter(self, name: str, into: Mapping[str, list[str]]) -> Counter:
        carries: dict[str, int | None] = {}
        kind = "unit" if name in self.scales else "symbol"
        if name in self.scales:
            index = list(self.scales).index(name)
            for lagged, state in self.names.items():
                carries |= dict.fromkeys(into[state], lagged.lags[index].carry)
        else:
            for move in self.moves:
                resets, amount = move.effect(name)
                carries[str(move.symbol)] = None if resets else amount
        step = Linear({(kind, cause): carry for cause, carry in carries.items() if carry})
        reset = total(kind, (cause for cause, carry in carries.items() if carry is None))
        return Counter(name, self._label(name), step, reset, self.scales.get(name))
