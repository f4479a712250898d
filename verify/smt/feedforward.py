"""The obligations of a feedforward network's proof, stated again for z3."""

from collections.abc import Iterator

from hardwire.base.strings import format_string
from hardwire.verify.checker.rules.feedforward import ContextChecker
from hardwire.verify.checker.rules.layers import spelled
from hardwire.verify.smt.answers import value_claims
from hardwire.verify.smt.smtlib import Obligation
from hardwire.verify.smt.symbolic import Symbolic
from hardwire.verify.smt.vectors import run


def context_obligations(checker: ContextChecker) -> Iterator[Obligation]:
    for context, trail in checker.contexts():
        symbolic = Symbolic(checker.setting.arithmetic)
        inputs = list(map(symbolic.number, checker.inputs(context).tolist()))
        logits = run(symbolic, [checker.graph.state[0].value], inputs, [checker.graph.logits])
        claims = value_claims(checker.setting.network, logits, checker.expected(context.position))
        title = f"the output is right on {format_string(spelled(trail))}"
        yield Obligation(title, symbolic.premises, f"(and true {' '.join(claims)})")
