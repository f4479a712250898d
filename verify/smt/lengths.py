"""Drift bounds, with the register and the time as symbolic integers."""

from fractions import Fraction

import z3

from hardwire.networks.dtypes import Arithmetic
from hardwire.verify.checker.certificate import Invariant, Rejected
from hardwire.verify.checker.memory import drift
from hardwire.verify.smt.smtlib import Obligation, is_satisfiable, number

_LONGEST = 2**53 - 1


def _envelope(leak: drift.Leak, invariant: Invariant) -> tuple[Fraction, Fraction]:
    """The guess that step t adds at most a + b * t to the drift."""
    base, growth = drift.magnitude(invariant)
    return leak.constant + leak.factor * base, leak.factor * growth


def _bound(leak: drift.Leak, invariant: Invariant, t: str) -> str:
    a, b = _envelope(leak, invariant)
    return f"(+ (* {number(a)} {t}) (* {number(b / 2)} {t} (- {t} 1.0)))"


def induction(leak: drift.Leak, invariant: Invariant) -> list[Obligation]:
    """One step keeps the drift of each linked cell, or of any stack cell, in the envelope."""
    ideals = {
        f"(and (= ideal (+ (* {number(link.slope)} (to_real register)) {number(link.offset)})) "
        f"(<= (abs register) (* {invariant.stride} t)))": f"cell {link.cell}"
        for link in invariant.links
    } or {"(<= 0.0 ideal 1.0)": "a stack cell"}
    a, b = _envelope(leak, invariant)
    premises = [
        *(f"(declare-const {name} Int)" for name in ("t", "register")),
        *(f"(declare-const {name} Real)" for name in ("ideal", "drift", "bound", "kept", "leak")),
        f"(assert (and (<= 0 t) (<= (abs drift) bound {number(invariant.tolerance)})))",
        "(assert (or (= kept drift) (= kept 0.0)))",
        f"(assert (<= (abs leak) (+ {number(leak.constant)} "
        f"(* {number(leak.factor)} (abs (+ ideal drift))))))",
    ]
    conclusion = f"(<= (abs (+ kept leak)) (+ bound {number(a)} (* {number(b)} (to_real t))))"
    return [
        Obligation(
            f"a step keeps the drift of {name} bounded",
            [*premises, f"(assert {ideal})"],
            conclusion,
        )
        for ideal, name in ideals.items()
    ]


def within_tolerance(leak: drift.Leak, invariant: Invariant) -> Obligation:
    premises = ["(declare-const t Real)", f"(assert (= t {number(invariant.max_length or 0)}))"]
    conclusion = f"(<= {_bound(leak, invariant, 't')} {number(invariant.tolerance)})"
    return Obligation("the drift is within the tolerance at the last step", premises, conclusion)


def exact_counts(invariant: Invariant, arithmetic: Arithmetic) -> list[Obligation]:
    """Each linked cell's value is a whole number of quanta that fits the significand."""
    obligations = []
    for link in invariant.links:
        quanta = max(Fraction(link.slope).denominator, Fraction(link.offset).denominator)
        slope, offset = (number(Fraction(part) * quanta) for part in (link.slope, link.offset))
        furthest = (invariant.max_length or 0) * invariant.stride
        premises = [f"(declare-const register Int) (assert (<= (abs register) {furthest}))"]
        fits = (
            f"(<= (abs (+ (* {slope} (to_real register)) {offset})) {number(2**arithmetic.bits)})"
        )
        obligations.append(Obligation(f"the dtype holds cell {link.cell} exactly", premises, fits))
    return obligations


def longest_drift(found: set[drift.Leak], invariant: Invariant, arithmetic: Arithmetic) -> int:
    """The greatest length at which the drift is still within the invariant's tolerance."""
    leak = drift.with_rounding(drift.worst(found), arithmetic)
    for obligation in induction(leak, invariant):
        if not obligation.holds():
            raise Rejected(f"z3 denies that {obligation.title}")
    # Over the reals z3 solves the quadratic at once; the length is the floor of its root.
    solver = z3.SolverFor("QF_NRA")
    bound, tolerance = _bound(leak, invariant, "t"), number(invariant.tolerance)
    solver.from_string(f"(declare-const t Real) (assert (and (> t 0.0) (= {bound} {tolerance})))")
    if not is_satisfiable(solver):
        return _LONGEST
    root = solver.model()[z3.Real("t")]
    below = root.approx(20) - z3.Q(1, 10**20) if z3.is_algebraic_value(root) else root
    return min(_LONGEST, int(z3.simplify(below).as_fraction()))
