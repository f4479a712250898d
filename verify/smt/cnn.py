"""The numerical obligations of a CNN's proof, stated again for z3."""

from collections.abc import Iterator

from hardwire.verify.checker.rules.cnn import WindowChecker
from hardwire.verify.smt.answers import value_claims
from hardwire.verify.smt.smtlib import Obligation, between, number
from hardwire.verify.smt.symbolic import Symbolic
from hardwire.verify.smt.vectors import run


def window_obligations(checker: WindowChecker) -> Iterator[Obligation]:
    for f, unit in enumerate(checker.network.units):
        symbolic = Symbolic(checker.arithmetic)
        inputs, outputs = (
            [(float(box.lo[n, f]), float(box.hi[n, f])) for n in (0, 1)]
            for box in (checker.inputs, checker.outputs)
        )
        least, most, lowest, *unfit = (
            run(symbolic, checker.total[:1], [*map(symbolic.number, terms)], checker.total[1:])[
                0
            ].term
            for terms in checker.extremes(f).tolist()
        )
        claims = [f"(<= {number(inputs[0][0])} {least})", f"(<= {most} {number(inputs[0][1])})"]
        claims += [f"(<= {number(inputs[1][0])} {lowest})"]
        claims += [f"(<= {term} {number(inputs[1][1])})" for term in unfit]
        for ends, (lo, hi) in zip(inputs, outputs, strict=True):
            claims.append(between(lo, symbolic.tanh(symbolic.given(*ends)).term, hi))
        title = f"the filter {unit} keeps its bounds"
        yield Obligation(title, symbolic.premises, f"(and {' '.join(claims)})")
    for (occurred, more), sign in checker.signs.items():
        if sign:
            symbolic, claims = Symbolic(checker.arithmetic), []
            for lo, hi in zip(
                *(end.tolist() for end in checker.pooled(occurred, more)), strict=True
            ):
                maxima = list(map(symbolic.given, lo, hi))
                logits = run(symbolic, checker.readout[:1], maxima, checker.readout[1:])
                demand = tuple(int(n + 1 == sign) for n in range(checker.classes)) or (sign,)
                claims += value_claims(checker.network, logits, demand)
            title = f"the patterns {occurred:#b}{' or more' * more} decide the output"
            yield Obligation(title, symbolic.premises, f"(and true {' '.join(claims)})")
