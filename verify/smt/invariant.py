"""A checked invariant's numerical obligations, stated again for z3."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from hardwire.verify.checker.certificate import Node
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.memory.relu_counters import ReluCounters
from hardwire.verify.checker.rules.invariant import NodeChecker, Step
from hardwire.verify.smt import lengths
from hardwire.verify.smt.answers import value_claims
from hardwire.verify.smt.relu_counters import hinge_obligations
from hardwire.verify.smt.smtlib import Obligation, number
from hardwire.verify.smt.symbolic import Symbolic, Value, within
from hardwire.verify.smt.vectors import run


def node_obligations(checker: NodeChecker) -> Iterator[Obligation]:
    """z3 confirms that no step leaks more than the checker saw."""
    if isinstance(checker.stepper, ReluCounters):  # they are exact, and argued apart
        yield from hinge_obligations(checker)
        return
    leak, invariant = drift.worst(checker.leaks), checker.proof
    yield from (_output(checker, node) for node in checker.outputs())
    yield from (_step(checker, step, leak) for step in checker.steps())
    if drift.is_exact(checker.leaks) and not invariant.tolerance:
        yield from lengths.exact_counts(invariant, checker.arithmetic)
    else:
        leak = drift.with_rounding(leak, checker.arithmetic)
        yield from lengths.induction(leak, invariant)
        yield lengths.within_tolerance(leak, invariant)


def _output(checker: NodeChecker, node: Node) -> Obligation:
    symbolic, equations = Symbolic(checker.arithmetic), checker.stepper.equations
    state = symbolic.inside(checker.stepper.boxes([node]).hull().base)
    network, graph = equations.network, equations.graph
    for token in graph.after:
        inputs = state + symbolic.one_hot(token, graph.token.size)
        state = run(symbolic, equations.inputs, inputs, equations.nexts)
    logits = run(symbolic, equations.values, state, [graph.logits])
    conclusion = (
        f"(and true {' '.join(value_claims(network, logits, checker.expected(node.view)))})"
    )
    return Obligation(
        f"the output is right in {checker.where(node)}", symbolic.premises, conclusion
    )


def _step(checker: NodeChecker, step: Step, leak: drift.Leak) -> Obligation:
    symbolic, stepper = Symbolic(checker.arithmetic), checker.stepper
    equations, invariant = stepper.equations, checker.proof
    inputs = symbolic.inside(stepper.inputs(*checker.inputs([step])).hull().base)
    gates = [node.args[n] for n in (0, 2) for node in equations.gated]
    watched = equations.stack.args if equations.stack else gates
    values = run(symbolic, equations.inputs, inputs, [*equations.nexts, *watched])
    state, memory = values[: len(equations.initial)], values[len(equations.initial) :]

    def off(value: Value, ideal: Fraction | int) -> str:
        return f"(abs (- {value.term} {number(ideal)}))"

    claims = within(state, stepper.boxes([step.target]).hull().base)
    forgets, additions = memory, memory[len(memory) // 2 :]
    for link, register in zip(invariant.links, stepper.registers, strict=True):
        keep, add = step.edge.updates[register]
        ideal = Fraction(link.slope) * add + (1 - keep) * Fraction(link.offset)
        claims.append(f"(<= {off(forgets[link.cell], keep)} {number(leak.factor)})")
        claims.append(f"(<= {off(additions[link.cell], ideal)} {number(leak.constant)})")
    if equations.stack:
        pushes, kind = int(step.edge.push > 0), invariant.kinds[step.edge.push]
        push, pop, *value = memory
        claims.append(f"(<= (+ {off(push, pushes)} {off(pop, 1 - pushes)}) {number(leak.factor)})")
        claims += within(value, Box(np.array(kind.lo), np.array(kind.hi))) if pushes else []
    title = f"the network stays in the invariant from {checker.where(step.node, step.symbol)}"
    return Obligation(title, symbolic.premises, f"(and true {' '.join(claims)})")
