"""Conditions on symbol counts -> a Transformer.

Every query is 0, so attention is a plain mean over the N positions in sight. In the first layer a
symbol's value is its step and the start token's is 1/2 - b, so the mean is (term - b + 1/2) / N:
at least 1/2N from 0, and positive exactly if term >= b. A ReLU with a gain of about N turns that
into a unit that is 0, or else at least 1. Every later unit is so too.

A fatal clause is a unit at each position. The last layer takes the mean of those units, which is
exactly 0 if none has fired and otherwise at least 1/N. An accepting clause is 1, less twice what
speaks against it, under a ReLU.

Rounding moves the first mean by about N roundoffs, which sets the length. The second mean has no
negative terms, so its error is relative and does no harm.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import chain

from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote
from hardwire.compiler.frontend.conditions import Clause, Conditions, Test, find_conditions
from hardwire.compiler.ir.expressions import Linear, Weights, power_of_two, total
from hardwire.compiler.targets.probabilities import head_wiring
from hardwire.networks.attention import averaging_error
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.metadata import Attention, Metadata
from hardwire.networks.network import Network

_DEAD = "mean of the fatal units"


@dataclass
class _Layer:
    """What attention averages and what the ReLUs sum, by the coordinate that each is written to."""

    means: dict[str, Linear] = field(default_factory=dict)
    relus: dict[str, Linear] = field(default_factory=dict)


def compile_transformer(
    machine: Machine, head: str, arithmetic: Arithmetic, mask: str | None
) -> Network:
    conditions = find_conditions(machine, mask)
    length = _length(conditions, arithmetic)
    if length < 1:
        cause = f"{arithmetic.name} is too coarse to average this machine's steps"
        raise HardwireError(cause, machine.place(), hint="compile with a wider --dtype")
    plan = _Plan(machine, conditions, length + 1)
    logits = plan.build(arithmetic)
    units = [*plan.tokens, *(unit for each in plan.layers for unit in (*each.means, *each.relus))]
    limits.UNITS.check(len(units), machine.place())

    weights = Weights(arithmetic, machine.place())
    embedding = [total("unit", [token]) for token in plan.tokens]
    weights.matrix("embedding.weight", embedding, "unit", units)
    inner = max(1, *(len(layer.relus) for layer in plan.layers))
    for k, layer in enumerate(plan.layers):
        _write_layer(weights, f"layers.{k}", layer, units, inner)
    weights.linear("readout", logits, "unit", units)
    metadata = Metadata(
        architecture="transformer",
        alphabet=machine.alphabet,
        head=head,
        units=tuple(units),
        machine=machine.name,
        max_length=length,
        wiring=head_wiring(machine, head),
        attention=Attention(heads=1, causal=conditions.causal),
    )
    return Network(metadata, weights.tensors)


def _length(conditions: Conditions, arithmetic: Arithmetic) -> int:
    """The greatest length at which rounding leaves a quarter of the half count that decides."""
    tests = [
        test for clause in chain(*conditions.logits, conditions.fatal) for test in clause.tests
    ]
    step = max([1, *(abs(s) for test in tests for s in conditions.terms[test.term].steps)])
    offset = max([0, *(abs(test.bound) for test in tests)]) + 0.5

    def too_long(length: int) -> bool:
        error = averaging_error(arithmetic, length + 1) + 2 * arithmetic.roundoff
        return error * (step * (length + 1) + offset) > 3 / 8

    return bisect_left(range(2**31), True, key=too_long) - 1


class _Plan:
    def __init__(self, machine: Machine, conditions: Conditions, positions: int) -> None:
        self.conditions, self.positions = conditions, positions
        self.tokens = [*(f"on {quote(symbol)}" for symbol in machine.alphabet), "at the start"]
        self.says = [f"output {quote(value)}" for value in machine.outputs] or ["accept"]
        self.layers = [_Layer()]
        self.gain = power_of_two(12 * positions)

    def build(self, arithmetic: Arithmetic) -> list[Linear]:
        """Adds the layers, and gives the logits."""
        _, _, logits, fatal = self.conditions
        if not fatal and all(len(clauses) <= 1 for clauses in logits):
            return [self._met(only[0]) if only else Linear(constant=-1) for only in logits]
        if any(clause.tests[1:] for clause in fatal):
            self.layers.append(_Layer())
        fired = [self._fatal(clause) for clause in fatal]
        last, dead = _Layer(), Linear()
        gain = power_of_two(4 * self.positions)
        if fired:
            last.means[_DEAD], dead = total("unit", fired), total("unit", [_DEAD], gain)
        scale = 1 / gain if arithmetic.largest < 2**16 else 1  # float16 has no room for the gain
        sums = []
        for says, clauses in zip(self.says, logits, strict=True):
            relus = {f"{says} {self._name(c)}": (self._met(c) - dead) * scale for c in clauses}
            last.relus |= relus
            sums.append(total("unit", relus, 2 / scale, -1))
        self.layers.append(last)
        return sums

    def _fatal(self, clause: Clause) -> str:
        name = f"fatal {self._name(clause)}"
        if len(clause.tests) != 1:
            self.layers[-1].relus[name] = self._met(clause)
            return name
        amplified = self._amplified(clause.tests[0])
        mean = self.layers[0].means[self._mean(clause.tests[0])]
        gate = power_of_two(2 * self.gain * max(map(abs, mean.terms.values())))
        self.layers[0].relus[name] = amplified - self._barred(clause) * gate
        return name

    def _met(self, clause: Clause) -> Linear:
        """1 if the clause is met, and otherwise at most -1."""
        failing = {self._test(t.negated()): self._amplified(t.negated()) for t in clause.tests}
        self.layers[0].relus |= failing
        return total("unit", failing, -2, 1) - self._barred(clause) * 2

    def _barred(self, clause: Clause) -> Linear:
        """1 on any token but the clause's."""
        allowed = set(range(len(self.tokens)) if clause.tokens is None else clause.tokens)
        return total("unit", [token for n, token in enumerate(self.tokens) if n not in allowed])

    def _amplified(self, test: Test) -> Linear:
        """At least 1 if the test holds, and otherwise negative."""
        return total("unit", [self._mean(test)], test.sign * self.gain)

    def _mean(self, test: Test) -> str:
        term, offset = self.conditions.terms[test.term], test.sign / 2 - test.bound
        name = f"({term.name} {'+' if offset > 0 else '-'} {abs(offset)}) / positions"
        values = zip(self.tokens, (*term.steps, offset), strict=True)
        self.layers[0].means[name] = Linear({("unit", token): v for token, v in values if v})
        return name

    def _test(self, test: Test) -> str:
        relation = ">=" if test.sign > 0 else "<="
        return f"{self.conditions.terms[test.term].name} {relation} {test.bound}"

    def _name(self, clause: Clause) -> str:
        where = " or ".join(self.tokens[n] for n in clause.tokens or ())
        tests = "if " + " and ".join(map(self._test, clause.tests)) if clause.tests else ""
        return " ".join(filter(None, [where, tests])) or "always"


def _write_layer(weights: Weights, name: str, layer: _Layer, units: list[str], inner: int) -> None:
    nothing, stock = Linear(), f"{name}.attention"
    values = [layer.means.get(unit, nothing) for unit in units]
    rows = [nothing] * 2 * len(units) + values  # the queries and the keys come first
    weights.matrix(f"{stock}.in_proj_weight", rows, "unit", units)
    weights.vector(f"{stock}.in_proj_bias", [row.constant for row in rows])
    copies = [total("unit", [unit] * (unit in layer.means)) for unit in units]
    weights.linear(f"{stock}.out_proj", copies, "unit", units)

    spare = [str(n) for n in range(len(layer.relus), inner)]
    sums = [*layer.relus.values(), *[nothing] * len(spare)]
    weights.linear(f"{name}.mlp.0", sums, "unit", units)
    copies = [total("unit", [unit] * (unit in layer.relus)) for unit in units]
    weights.linear(f"{name}.mlp.2", copies, "unit", [*layer.relus, *spare])
