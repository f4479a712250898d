"""The numerical obligations of a Transformer's proof, stated again for z3 in exact fractions."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from hardwire.networks.attention import averaging_error
from hardwire.networks.dtypes import Arithmetic
from hardwire.verify.checker.domains.boxes import Box, side_by_side
from hardwire.verify.checker.rules.sign_abstraction import Role
from hardwire.verify.checker.rules.uniform_attention import AverageChecker, Mean, Sum
from hardwire.verify.smt.smtlib import Obligation, between, number


def average_obligations(checker: AverageChecker) -> Iterator[Obligation]:
    for step in checker.steps():
        yield from _sums(checker, step) if isinstance(step, Sum) else _means(checker, step)


def _sums(checker: AverageChecker, step: Sum) -> Iterator[Obligation]:
    """One for each distinct case of each sum, since most situations share most of their boxes."""
    matrix = step.matrix
    for unit, (begin, end) in enumerate(pairwise(matrix.indptr.tolist())):
        weights = matrix.data[begin:end].tolist()
        inputs = step.inputs.at(slice(None), matrix.indices[begin:end])
        output = step.outputs.at(slice(None), slice(unit, unit + 1))
        cases, copies = side_by_side(inputs, output).distinct()
        for case, (lo, hi) in enumerate(zip(cases.lo.tolist(), cases.hi.tolist(), strict=True)):
            terms = [term for term in zip(weights, lo, hi, strict=False) if term[1] or term[2]]
            if terms or lo[-1] or hi[-1]:
                where = checker.where(int((copies == case).argmax()))
                title = f"sum {unit} of {step.name} is bounded {where}"
                premises = _sum(terms, checker.arithmetic)
                yield Obligation(title, premises, between(lo[-1], "y", hi[-1]))


def _sum(terms: Sequence[tuple[float, float, float]], arithmetic: Arithmetic) -> list[str]:
    """`y` is any result of adding weight * x over the terms, each with the ends of its x."""
    growth = (1 + Fraction(arithmetic.roundoff)) ** len(terms)
    premises, products, sizes, flushed = ["(declare-const y Real)"], "", "", Fraction(0)
    for n, (weight, lo, hi) in enumerate(terms):
        premises.append(f"(declare-const x{n} Real) (assert {between(lo, f'x{n}', hi)})")
        products += f" (* {number(weight)} x{n})"
        sizes += f" (abs (* {number(weight)} x{n}))"
        flushed += Fraction(arithmetic.tiny) * (2 + abs(Fraction(weight)) + Fraction(max(-lo, hi)))
    allowed = f"(+ {number(flushed * growth)} (* {number(growth - 1)} (+ 0.0 0.0{sizes})))"
    return [*premises, f"(assert (<= (abs (- y (+ 0.0 0.0{products}))) {allowed}))"]


def _means(checker: AverageChecker, step: Mean) -> Iterator[Obligation]:
    """Positions fall into groups, with a count `c` of each. A mean times the total is linear."""
    values, roles = step.values, checker.roles
    if step.layer == 0:
        groups = [values.at(row) for row in checker.token_rows]
    else:
        members = [values.at(roles == role) for role in Role]
        groups = [Box(box.lo.min(0), box.hi.max(0)) for box in members if len(box.lo)]
    positions = checker.proof.max_length + 1
    error = Fraction(averaging_error(checker.arithmetic, positions))
    slip = 3 * positions * Fraction(checker.arithmetic.tiny)
    total = f"(+ 0.0 {' '.join(f'c{n}' for n in range(len(groups)))})"
    counts = [f"(declare-const c{n} Real) (assert (>= c{n} 0.0))" for n in range(len(groups))]
    counts.append(f"(assert {between(1, total, positions)})")

    def extreme(ends: Iterator[float], sign: int) -> str:
        worst = (Fraction(end) + sign * (error * abs(Fraction(end)) + slip) for end in ends)
        return f"(+ 0.0 {' '.join(f'(* {number(v)} c{n})' for n, v in enumerate(worst))})"

    least = [extreme((g.lo[j] for g in groups), -1) for j in range(values.lo.shape[1])]
    most = [extreme((g.hi[j] for g in groups), 1) for j in range(values.lo.shape[1])]
    stated = set()
    for row, (lo, hi) in enumerate(zip(*(end.tolist() for end in step.outputs), strict=True)):
        known = _known(checker, step.layer, row)
        claims = " ".join(
            f"(<= (* {number(a)} {total}) {low}) (<= {high} (* {number(b)} {total}))"
            for a, low, high, b in zip(lo, least, most, hi, strict=True)
        )
        if (case := (known, *lo, *hi)) not in stated:
            stated.add(case)
            title = f"the means of layer {step.layer} are bounded {checker.where(row)}"
            yield Obligation(title, [*counts, f"(assert (and true {known}))"], f"(and {claims})")


def _known(checker: AverageChecker, layer: int, row: int) -> str:
    """What a situation says of the counts: of each token in the first layer, later of each role."""
    _, ranges, role, *_ = checker.situations[row]
    if layer:
        if not checker.causal or Role.FATAL not in checker.roles:
            return "true"
        return "(= c1 c2 0.0)" if role == Role.FOLLOWED else "(= c1 1.0)"
    facts = [f"(= c{len(checker.machine.alphabet)} 1.0)"]
    for register, (lo, hi) in zip(checker.proof.registers, ranges, strict=True):
        steps = " ".join(f"(* {number(step)} c{n})" for n, step in enumerate(register.steps))
        facts.append(between(lo, f"(+ 0.0 {steps})", hi))
    return " ".join(facts)
