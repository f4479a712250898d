"""A checked invariant's numerical obligations, stated again for z3."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain

from hardwire.verify.checker.certificate import Node
from hardwire.verify.checker.domains.boxes import Batch
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.rules.cnn import WindowChecker
from hardwire.verify.checker.rules.feedforward import ContextChecker
from hardwire.verify.checker.rules.invariant import Checker, Step
from hardwire.verify.checker.rules.nfa import FlagChecker
from hardwire.verify.checker.rules.registry import Checked
from hardwire.verify.checker.rules.uniform_attention import AverageChecker
from hardwire.verify.smt import lengths
from hardwire.verify.smt.answers import value_claims
from hardwire.verify.smt.cnn import window_obligations
from hardwire.verify.smt.feedforward import context_obligations
from hardwire.verify.smt.nfa import flag_obligations
from hardwire.verify.smt.relu_counters import hinge_obligations
from hardwire.verify.smt.smtlib import Obligation, between, number
from hardwire.verify.smt.symbolic import Symbolic, Value
from hardwire.verify.smt.uniform_attention import average_obligations


def obligations(checked: Checked) -> Iterator[Obligation]:
    if isinstance(checked, AverageChecker):
        return average_obligations(checked)
    if isinstance(checked, WindowChecker):
        return window_obligations(checked)
    if isinstance(checked, ContextChecker):
        return context_obligations(checked)
    if isinstance(checked, FlagChecker):
        return flag_obligations(checked)
    return hinge_obligations(checked[0]) if checked[0].stepper.hinged else _of_nodes(*checked)


def _of_nodes(checker: Checker, found: set[drift.Leak]) -> Iterator[Obligation]:
    """`found` are the leaks that the checker saw: z3 confirms that no step leaks more."""
    leak, invariant = drift.worst(found), checker.invariant
    yield from (_output(checker, node) for node in checker.outputs())
    yield from (_step(checker, step, leak) for step in checker.steps())
    if drift.is_exact(found) and not invariant.tolerance:
        yield from lengths.exact_counts(invariant, checker.arithmetic)
    else:
        leak = drift.with_rounding(leak, checker.arithmetic)
        yield from lengths.induction(leak, invariant)
        yield lengths.within_tolerance(leak, invariant)


def _ends(boxes: Batch) -> Iterator[tuple[float, float]]:
    lo, hi = boxes.hull().base
    return zip(lo.tolist(), hi.tolist(), strict=True)


def _output(checker: Checker, node: Node) -> Obligation:
    symbolic, equations = Symbolic(checker.arithmetic), checker.stepper.equations
    state = [symbolic.given(*ends) for ends in _ends(checker.stepper.boxes([node]))]
    network = equations.network
    for token in network.wiring.after:
        one_hot = [symbolic.given(*[int(n == token)] * 2) for n in range(network.token_count)]
        values = symbolic.run(equations.step, state + one_hot)
        state = [values[n] for n in chain(*equations.next)]
    logits = symbolic.run(equations.readout, state)[equations.logits.start :]
    conclusion = (
        f"(and true {' '.join(value_claims(network, logits, checker.expected(node.view)))})"
    )
    return Obligation(
        f"the output is right in {checker.where(node)}", symbolic.premises, conclusion
    )


def _step(checker: Checker, step: Step, leak: drift.Leak) -> Obligation:
    symbolic, stepper = Symbolic(checker.arithmetic), checker.stepper
    equations, invariant = stepper.equations, checker.invariant
    inputs = [symbolic.given(*ends) for ends in _ends(checker.inputs([step]))]
    values = symbolic.run(equations.step, inputs)

    def inside(spans: Sequence[range], ends: Iterator[tuple[float, float]]) -> list[str]:
        return [
            between(lo, values[n].term, hi) for n, (lo, hi) in zip(chain(*spans), ends, strict=True)
        ]

    def off(value: Value, ideal: Fraction | int) -> str:
        return f"(abs (- {value.term} {number(ideal)}))"

    claims = inside(equations.next, _ends(stepper.boxes([step.target])))
    forgets, additions = [*chain(*equations.forgets)], [*chain(*equations.additions)]
    for link, register in zip(invariant.links, stepper.registers, strict=True):
        keep, add = step.edge.updates[register]
        ideal = Fraction(link.slope) * add + (1 - keep) * Fraction(link.offset)
        claims.append(f"(<= {off(values[forgets[link.cell]], keep)} {number(leak.factor)})")
        claims.append(f"(<= {off(values[additions[link.cell]], ideal)} {number(leak.constant)})")
    if equations.network.stack_width:
        pushes, kind = int(step.edge.push > 0), invariant.kinds[step.edge.push]
        push, pop = values[equations.push[0]], values[equations.pop[0]]
        claims.append(f"(<= (+ {off(push, pushes)} {off(pop, 1 - pushes)}) {number(leak.factor)})")
        claims += inside([equations.value], zip(kind.lo, kind.hi, strict=True)) if pushes else []
    title = f"the network stays in the invariant from {checker.where(step.node, step.symbol)}"
    return Obligation(title, symbolic.premises, f"(and true {' '.join(claims)})")
