"""A second arithmetic for the network's graph: z3 variables, constrained in exact fractions.

It shares no numerical code with the interval kernel. Each value carries bounds, but they only say
where to instantiate an axiom: every use is an implication, whose premise z3 has to derive.
"""

import decimal
import math
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from hardwire.networks.dtypes import Arithmetic
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.smt.smtlib import between, number

End = Fraction | float  # a float only for an infinity

_DIGITS = decimal.Context(prec=50)
_DIGITS_ERROR = Fraction(1, 10**45)


class Value(NamedTuple):
    term: str
    lo: End
    hi: End

    @property
    def bounded(self) -> str:
        return between(self.lo, self.term, self.hi)

    @property
    def size(self) -> End:
        return max(-self.lo, self.hi)


def within(values: Iterable[Value], box: Box) -> list[str]:
    ends = zip(box.lo.tolist(), values, box.hi.tolist(), strict=True)
    return [between(lo, value.term, hi) for lo, value, hi in ends]


@lru_cache(2**14)
def _logistic(x: End) -> Fraction:
    """1 / (1 + e^-x), to within `_DIGITS_ERROR`."""
    x = Fraction(max(-200, min(200, x)))
    return 1 / (1 + Fraction(_DIGITS.exp(_DIGITS.divide(-x.numerator, x.denominator))))


def _times(a: End, b: End) -> End:
    return a * b if a and b else Fraction(0)


class Symbolic:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic, self._exact = arithmetic, arithmetic.activations
        self.premises: list[str] = []
        self._u, self._tiny = Fraction(arithmetic.roundoff), Fraction(arithmetic.tiny)

    def given(self, lo: float, hi: float) -> Value:
        ends = [Fraction(end) if math.isfinite(end) else end for end in (lo, hi)]
        return Value(number(lo), *ends) if lo == hi else self._fresh(ends[0], ends[1])

    def number(self, value: float) -> Value:
        return self.given(value, value)

    def inside(self, box: Box) -> list[Value]:
        return list(map(self.given, box.lo.tolist(), box.hi.tolist()))

    def one_hot(self, token: int, size: int) -> list[Value]:
        return [self.number(int(n == token)) for n in range(size)]

    def tanh(self, x: Value) -> Value:
        if x.lo == x.hi == 0:
            return self._fresh(Fraction(0), Fraction(0), x)
        ends = (2 * _logistic(2 * end) - 1 for end in (x.lo, x.hi))
        return self._squash(x, *ends, floor=-1, low=self._exact.tanh_one, high=self._exact.tanh_one)

    def sigmoid(self, x: Value) -> Value:
        ends = _logistic(x.lo), _logistic(x.hi)
        return self._squash(
            x, *ends, floor=0, low=self._exact.sigmoid_zero, high=self._exact.sigmoid_one
        )

    def softmax(self, mine: Value, other: Value) -> Value:
        x = Value(f"(- {mine.term} {other.term})", mine.lo - other.hi, mine.hi - other.lo)
        gap = self._exact.softmax_gap
        return self._squash(x, _logistic(x.lo), _logistic(x.hi), floor=0, low=gap, high=gap)

    def relu(self, x: Value) -> Value:
        zero = Fraction(0)
        return Value(f"(ite (> {x.term} 0.0) {x.term} 0.0)", max(x.lo, zero), max(x.hi, zero))

    def multiply(self, a: Value, b: Value) -> Value:
        corners = [_times(p, q) for p in (a.lo, a.hi) for q in (b.lo, b.hi)]
        return self._rounded(min(corners), max(corners), a, b)

    def accumulate(self, forget: Value, cell: Value, step: Value) -> Value:
        kept = self.multiply(forget, cell)
        total = Value(f"(+ {kept.term} {step.term})", kept.lo + step.lo, kept.hi + step.hi)
        return self._rounded(total.lo, total.hi, total)

    def blend(self, gate: Value, old: Value, new: Value) -> Value:
        error = 5 * (self._u * (old.size + new.size) + self._tiny) if gate.hi else 0
        if gate.lo == 1 and all(x.lo == x.hi and x.lo in (-1, 0, 1) for x in (old, new)):
            error = 0
        ends = ({x.lo, x.hi} for x in (gate, old, new))
        corners = [z * kept + (1 - z) * taken for z, kept, taken in product(*ends)]
        return self._fresh(min(corners) - error, max(corners) + error, gate, old, new)

    def _fresh(self, lo: End, hi: End, *causes: Value) -> Value:
        """A value that lies from `lo` to `hi` provided that `causes` lie within their bounds."""
        value = Value(f"v{len(self.premises)}", lo, hi)
        premise = f"(and true {' '.join(cause.bounded for cause in causes)})"
        self.premises.append(
            f"(declare-const {value.term} Real) (assert (=> {premise} {value.bounded}))"
        )
        return value

    def sum(self, terms: list[tuple[Fraction, Value]]) -> Value:
        terms = [(w, x) for w, x in terms if x.lo or x.hi or x.term != "0.0"]
        ends = [sorted((w * x.lo, w * x.hi)) for w, x in terms]
        up, down = sum(max(hi, 0) for _, hi in ends), sum(max(-lo, 0) for lo, _ in ends)
        live = [(w, x) for w, x in terms if x.lo or x.hi]
        error: End = Fraction(0)
        if live and not self._is_exact(live, max(up, down)):
            growth = Fraction(math.exp(self._u * len(live))) * (1 + Fraction(1, 2**50))
            error = self._u * (up + down + (len(live) - 1) * max(up, down) * growth)
            error += self._tiny * sum(2 + abs(w) + x.size for w, x in live)
        # Nothing is said of a sum that may overflow, so nothing can be concluded from it.
        error = error if max(up, down) + error <= self.arithmetic.largest else math.inf
        slip = self._fresh(-error, error, *(x for _, x in terms))
        products = " ".join(f"(* {number(w)} {x.term})" for w, x in terms)
        lo, hi = sum(lo for lo, _ in ends), sum(hi for _, hi in ends)
        return Value(f"(+ 0.0 {slip.term} {products})", lo - error, hi + error)

    def _is_exact(self, terms: list[tuple[Fraction, Value]], partial: End) -> bool:
        if any(x.lo != x.hi or x.lo % 1 for _, x in terms):
            return False
        quantum = min(Fraction(w.numerator & -w.numerator, w.denominator) for w, _ in terms)
        return quantum >= self._tiny and partial <= quantum * 2**self.arithmetic.bits

    def _squash(self, x: Value, *ends: Fraction, floor: int, low: float, high: float) -> Value:
        error = Fraction(self._exact.error) + 2 * _DIGITS_ERROR
        past = Fraction(0) if self._exact.in_range or x.lo >= high or x.hi <= -low else error
        lo = Fraction(1) if x.lo >= high else max(ends[0] - error, floor - past)
        hi = Fraction(floor) if x.hi <= -low else min(ends[1] + error, 1 + past)
        return self._rounded(lo, hi, x)

    def _rounded(self, lo: End, hi: End, *causes: Value) -> Value:
        return self._fresh(self._down(lo), -self._down(-hi), *causes)

    def _down(self, end: End) -> End:
        """The nearest number of the dtype at or below `end`; in the reals, a short fraction."""
        if not isinstance(end, Fraction) or not end:
            return end
        exponent = end.numerator.bit_length() - end.denominator.bit_length()
        exponent += abs(end) >= Fraction(2) ** exponent
        bits = 128 if self.arithmetic.is_real else self.arithmetic.bits
        gap = max(Fraction(2) ** (exponent - bits), self._tiny)
        return end // gap * gap
