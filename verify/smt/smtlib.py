"""Obligations as SMT-LIB text, and z3's answer to them."""

import math
from dataclasses import dataclass
from fractions import Fraction

import z3

from hardwire.base.names import printable
from hardwire.base.progress import OutOfTime, seconds_left, tick


def number(value: float | Fraction) -> str:
    """Exactly: a decimal such as 0.1 would not be the stored float."""
    exact = Fraction(value)
    text = f"{abs(exact.numerator)}.0"
    text = text if exact.denominator == 1 else f"(/ {text} {exact.denominator}.0)"
    return f"(- {text})" if exact < 0 else text


def between(lo: float | Fraction, term: str, hi: float | Fraction) -> str:
    ends = [number(lo) if lo > -math.inf else "", term, number(hi) if hi < math.inf else ""]
    return f"(<= {' '.join(ends)})" if ends[0] or ends[2] else "true"


@dataclass(frozen=True)
class Obligation:
    title: str
    premises: list[str]  # declarations and assertions
    conclusion: str

    def _query(self) -> str:
        return "\n".join([*self.premises, f"(assert (not {self.conclusion}))"])

    def script(self) -> str:
        """Holds if a solver answers `unsat`. Users' names appear in the comment alone."""
        return f"; {printable(self.title)}\n(push 1)\n{self._query()}\n(check-sat)\n(pop 1)\n"

    def holds(self) -> bool:
        solver = z3.SimpleSolver()
        solver.from_string(self._query())
        return not is_satisfiable(solver)


def is_satisfiable(solver: z3.Solver) -> bool:
    """A solver that gives up has shown nothing, so that ends the work like the clock or Ctrl-C."""
    tick()
    solver.set(timeout=int(min(seconds_left() * 1000, 2**31)) + 1)
    answer = solver.check()
    if answer == z3.unknown:
        raise KeyboardInterrupt if "interrupt" in solver.reason_unknown() else OutOfTime
    return bool(answer == z3.sat)
