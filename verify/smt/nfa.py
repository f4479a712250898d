"""The numerical obligations of a proof by flags, stated again for z3."""

from collections.abc import Iterator

from hardwire.verify.checker.rules.nfa import FlagChecker
from hardwire.verify.smt.answers import value_claims
from hardwire.verify.smt.smtlib import Obligation
from hardwire.verify.smt.symbolic import Symbolic, within
from hardwire.verify.smt.vectors import run


def flag_obligations(checker: FlagChecker) -> Iterator[Obligation]:
    equations = checker.equations
    for where, source, expected in checker.outputs():
        symbolic = Symbolic(checker.arithmetic)
        logits = run(symbolic, equations.values, symbolic.inside(source), [equations.graph.logits])
        answers = value_claims(equations.network, logits, expected)
        conclusion = f"(and true {' '.join(answers)})"
        yield Obligation(f"the output is right {where}", symbolic.premises, conclusion)
    for where, source, token, target in checker.steps():
        symbolic = Symbolic(checker.arithmetic)
        inputs = symbolic.inside(source) + symbolic.one_hot(token, equations.graph.token.size)
        claims = " ".join(within(run(symbolic, equations.inputs, inputs, equations.nexts), target))
        title = f"the network stays in the invariant {where}"
        yield Obligation(title, symbolic.premises, f"(and true {claims})")
