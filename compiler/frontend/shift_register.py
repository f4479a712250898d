"""A deterministic PDA with a `depth` -> a circuit that keeps its stack in a shift register.

After Hewitt, Hahn, Ganguli, Liang and Manning (2020). Cell 0 is the top. A cell has one bit that
says it is used and the binary code of its symbol, and an unused cell is all zeros.

No threshold can choose between two bits, so each way of shifting has a *bank* of units, which copy
their bits if that shift is made and are off otherwise. A bit is the sum of its units in all banks,
and of the control units whose move writes a 1 there.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Guard, StackTest
from hardwire.base import limits
from hardwire.base.names import quote
from hardwire.compiler.frontend.cover import Label, cover, in_staircase, spell, staircases
from hardwire.compiler.frontend.heads import answer_conditions
from hardwire.compiler.ir.circuit import Circuit, Clause, one_of
from hardwire.compiler.ir.expressions import Linear, total

_USED = 0  # the bit that says so; the code follows it
_Bit = tuple[int, int]  # a cell, and a bit of it


class _Test(NamedTuple):
    text: str = ""
    literals: tuple[tuple[_Bit, bool], ...] = ()


class _Effect(NamedTuple):
    pops: int
    word: tuple[str, ...]  # pushed after that, top first


def register_circuit(machine: Machine) -> Circuit | None:
    """None for a machine that may choose or move on nothing, which has no one stack to keep."""
    register = _Register(trim(machine))
    return register.circuit() if register.is_deterministic() else None


class _Register:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.depth = machine, machine.depth or 0
        self.effects = {move: _Effect(*move.stack_effect()) for move in machine.moves}
        symbols = dict.fromkeys(s for effect in self.effects.values() for s in effect.word)
        self.codes = {symbol: 2 * number + 1 for number, symbol in enumerate(symbols)}
        self.bits = range(max(self.codes.values(), default=0).bit_length())
        self.holders: dict[_Bit, list[str]] = defaultdict(list)  # the units that add up to each bit

    def is_deterministic(self) -> bool:
        for (_, symbol), moves in self.machine.delta.items():
            tops = [t for move in moves for t in self._tops(move.guards, self.effects[move].pops)]
            if symbol is None or len(set(tops)) < len(tops):
                return False
        return len(self.machine.starts) == 1

    def circuit(self) -> Circuit:
        arrows: dict[Label, list[tuple[str, str]]] = defaultdict(list)
        meanings: dict[Label, tuple[_Test, _Effect]] = {}
        for move, effect in self.effects.items():
            actions = ["pop"] * effect.pops + [f"push {quote(s)}" for s in reversed(effect.word)]
            for test in self._tests(move.guards, effect.pops):
                note = test.text + (f" do {', '.join(actions)}" if actions else "")
                label = Label(quote(move.target), note=note)
                arrows[label].append((quote(move.source), str(move.symbol)))
                meanings[label] = test, effect
        arrows = {label: list(dict.fromkeys(pairs)) for label, pairs in arrows.items()}
        control = cover(arrows, [quote(self.machine.starts[0])], 1, self.machine.place())

        wanted: dict[str, tuple[Clause, Sequence[tuple[_Bit, bool]]]] = {}
        for unit, label in control.labels.items():
            test, (pops, word) = meanings[label]
            enough = [((pops - 1, _USED), True)] * (pops > 1)
            room = [((self.depth - len(word) + pops, _USED), False)] * (len(word) > pops)
            wanted[unit] = control.units[unit], [*test.literals, *enough, *room]
            for cell, symbol in enumerate(word[: self.depth]):
                for bit in self.bits:
                    self.holders[cell, bit] += [unit] * (self.codes[symbol] >> bit & 1)
        banks = list(self._banks(control.into))
        limits.UNITS.check(len(banks) * self.depth * len(self.bits), self.machine.place())
        for name, clause, test, pops, pushes in banks:
            for cell in range(pushes, min(self.depth, self.depth + pushes - pops)):
                for bit in self.bits:
                    unit = f"cell {cell} {f'bit {bit - 1}' if bit else 'used'}, {name}"
                    wanted[unit] = clause, [*test.literals, ((cell - pushes + pops, bit), True)]
                    self.holders[cell, bit].append(unit)

        units = {unit: self._all(*parts, len(banks)) for unit, parts in wanted.items()}
        logits = (self._logit(c, control.into, len(banks)) for c in answer_conditions(self.machine))
        return Circuit(self.machine.alphabet, units, tuple(logits))

    def _tops(self, guards: tuple[Guard, ...], pops: int) -> list[str | None]:
        tops = [*self.codes] if pops else [None, *self.codes]
        return [t for t in tops if all(g.holds(t) for g in guards if isinstance(g, StackTest))]

    def _tests(self, guards: tuple[Guard, ...], pops: int = 0) -> list[_Test]:
        """Disjoint conjunctions of bits, one of which holds wherever the guards do."""
        tops = self._tops(guards, pops)
        if len(tops) > len(self.codes):
            return [_Test()]
        if tops and tops == list(self.codes):
            return [_Test(" if not empty", (((0, _USED), True),))]
        return [
            _Test(" if empty", (((0, _USED), False),))
            if top is None
            else _Test(
                f" if top == {quote(top)}",
                tuple(((0, bit), bool(self.codes[top] >> bit & 1)) for bit in self.bits),
            )
            for top in tops
        ]

    def _banks(
        self, into: Mapping[str, list[str]]
    ) -> Iterator[tuple[str, Clause, _Test, int, int]]:
        """Where no move applies any shift will do, so a bank tests the top only if it must."""
        shifts: dict[tuple[_Test, int, int], list[tuple[str, str]]] = defaultdict(list)
        for (source, symbol), moves in self.machine.delta.items():
            cases = [
                (test, self.effects[move].pops, len(self.effects[move].word))
                for move in moves
                for test in self._tests(move.guards, self.effects[move].pops)
            ]
            if len({case[1:] for case in cases}) == 1:
                cases = [(_Test(), *cases[0][1:])]
            for case in cases:
                shifts[case].append((quote(source), str(symbol)))
        for (test, pops, pushes), pairs in shifts.items():
            for steps in staircases(pairs, 1):
                name = f"after {spell(steps, '')}{test.text}"
                yield name, in_staircase(steps, into), test, pops, pushes

    def _all(self, clause: Clause, literals: Sequence[tuple[_Bit, bool]], banks: int) -> Clause:
        """The control outweighs the banks, so a proof need not know what a dead machine left."""
        weight = 1 + max(0, banks - 1) * sum(value for _, value in literals)
        form = (clause.form - 1) * weight + 1
        for (cell, bit), value in literals:
            # There is never room above the top.
            truth = total("unit", self.holders[cell, bit]) if cell >= 0 else Linear(constant=1)
            form += truth - 1 if value else truth * -1
        return replace(clause, form=form)

    def _logit(
        self, conditions: list[Accept], into: Mapping[str, list[str]], banks: int
    ) -> tuple[Clause, ...]:
        units: dict[_Test, list[str]] = defaultdict(list)
        for accept in conditions:
            for test in self._tests(accept.guards):
                units[test] += into[quote(accept.state)]
        always = one_of(units.pop(_Test(), []))
        clauses = [self._all(one_of(found), test.literals, banks) for test, found in units.items()]
        if not clauses:
            return (always,)
        form = clauses[0].form
        lift = int(1 - form.constant - sum(min(weight, 0) for weight in form.terms.values()))
        if always.form.terms:
            clauses[0] = Clause(form + always.form * lift, lift + 1)
        return tuple(clauses)
