"""What the logits of an `lm` must satisfy, for z3.

z3 has no exp. It derives the logits' bounds, and compares what follows from them, to 50 digits.
"""

import decimal
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from hardwire.networks.heads import Decision
from hardwire.verify.smt.smtlib import between, number
from hardwire.verify.smt.symbolic import End, Value
from hardwire.verify.specification import Demand

_DIGITS = decimal.Context(prec=50)
_RELATIVE, _FLOOR = Fraction(1, 10**45), -800  # exp's error, and where its lower bound becomes 0


def softmax_claims(decision: Decision, logits: Sequence[Value], demand: Demand) -> list[str]:
    claims = [logit.bounded for logit in logits]
    for (lo, hi), wanted in zip(_softmax(logits, decision.columns), demand, strict=True):
        if isinstance(wanted, tuple):
            claims += [between(wanted[0], number(end), wanted[1]) for end in (lo, hi)]
        elif wanted:
            relation, end = (">", lo) if wanted == 1 else ("<", hi)
            claims.append(f"({relation} {number(end)} {number(decision.threshold or 0)})")
    return claims


def _softmax(
    logits: Sequence[Value], outputs: Sequence[int]
) -> Iterator[tuple[Fraction, Fraction]]:
    if not all(math.isfinite(logit.size) for logit in logits):
        yield from [(Fraction(0), Fraction(1))] * len(outputs)
        return
    top = max(logit.hi for logit in logits)
    lows = [_exp(logit.lo - top) * (1 - _RELATIVE) * (logit.lo - top > _FLOOR) for logit in logits]
    highs = [_exp(logit.hi - top) * (1 + _RELATIVE) for logit in logits]
    least, most = sum(lows), sum(highs)
    for n in outputs:
        lo = lows[n] / (lows[n] + most - highs[n]) if lows[n] else Fraction(0)
        yield lo, highs[n] / (highs[n] + least - lows[n])


def _exp(x: End) -> Fraction:
    x = Fraction(max(x, _FLOOR))
    return Fraction(_DIGITS.exp(_DIGITS.divide(x.numerator, x.denominator)))
