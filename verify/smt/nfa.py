"""The numerical obligations of a proof by flags, stated again for z3."""

from collections.abc import Iterator
from itertools import chain

from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.rules.nfa import FlagChecker
from hardwire.verify.smt.answers import value_claims
from hardwire.verify.smt.smtlib import Obligation, between
from hardwire.verify.smt.symbolic import Symbolic


def _ends(box: Box) -> list[tuple[float, float]]:
    return list(zip(box.lo.tolist(), box.hi.tolist(), strict=True))


def flag_obligations(checker: FlagChecker) -> Iterator[Obligation]:
    equations = checker.equations
    for where, source, expected in checker.outputs():
        symbolic = Symbolic(checker.arithmetic)
        values = symbolic.run(equations.readout, [symbolic.given(*ends) for ends in _ends(source)])
        answers = value_claims(equations.network, values[equations.logits.start :], expected)
        conclusion = f"(and true {' '.join(answers)})"
        yield Obligation(f"the output is right {where}", symbolic.premises, conclusion)
    for where, source, token, target in checker.steps():
        symbolic = Symbolic(checker.arithmetic)
        one_hot = [(float(n == token),) * 2 for n in range(equations.network.token_count)]
        inputs = [symbolic.given(*ends) for ends in (*_ends(source), *one_hot)]
        values = symbolic.run(equations.step, inputs)
        pairs = zip(chain(*equations.next), _ends(target), strict=True)
        claims = " ".join(between(lo, values[n].term, hi) for n, (lo, hi) in pairs)
        title = f"the network stays in the invariant {where}"
        yield Obligation(title, symbolic.premises, f"(and true {claims})")
