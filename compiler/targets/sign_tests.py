"""Tests of a counter's sign, as thresholds on an LSTM's hidden state.

The state shows a counter n only as tanh(n + offset), for cells at offsets -1, 0 and 1. Each test
is a weighted sum of those that is higher for every n that passes than for any that fails. Adding
tests gives their conjunction only if each is nearly flat where it passes, since one test's excess
could hide another's failure. Zero is flat, as tanh(n + 1) - tanh(n - 1) peaks there; a sign is
made flat by taking off a quarter of the neighbouring cell. A counter that lags is also tested
at 1 and -1: tanh(n) - 0.625 tanh(n - 1) peaks at 1, and though `> 1` is not flat, its gap is 3.2
times its slack.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from hardwire.base.errors import HardwireError
from hardwire.compiler.ir.circuit import Signs
from hardwire.compiler.ir.expressions import Linear, Weights, power_of_two
from hardwire.compiler.ir.signs import relation
from hardwire.networks.dtypes import Arithmetic

# By the comparison that passes: the weight of the cell at each offset.
_FLAT: dict[tuple[str, int], dict[int, float]] = {
    ("==", 0): {1: 1, -1: -1},
    ("==", 1): {0: 2, -1: -1.25},
    ("==", -1): {0: -2, 1: 1.25},
    (">", 0): {0: 1, -1: -0.25},
    ("<", 0): {0: -1, 1: 0.25},
    (">=", 0): {1: 1, 0: -0.25},
    ("<=", 0): {-1: -1, 0: 0.25},
    (">", 1): {-1: 0.5},
    ("<", -1): {1: -0.5},
}
_ALONE: dict[tuple[str, int], dict[int, float]] = _FLAT | {
    **{("!=", n): {at: -w for at, w in _FLAT["==", n].items()} for n in (-1, 0, 1)},
    (">", 0): {0: 1},
    (">=", 0): {0: 1},
    ("<", 0): {0: -1},
    ("<=", 0): {0: -1},
    (">=", -1): {1: 1},
    ("<=", 1): {-1: -1},
}
ON = math.tanh(1)  # the output of a control unit that is on
_SATURATED = 24  # in float64, tanh is constant from here on
_LEAST_MARGIN = 2**-4
_WIDER = "use --dtype float32"

_Test = tuple[dict[int, float], frozenset[int]]  # the cells' weights, and the values that pass


@dataclass(frozen=True)
class Threshold:
    form: Linear  # at least `margin` where the tests pass, and at most `-margin` elsewhere
    margin: float
    veto: float  # taking off this much leaves at most `-margin`, whatever the counters are


def ceiling(form: Linear) -> float:
    """The most that a form of cells can be, whatever they hold, and at least 0."""
    return max(sum(map(abs, form.terms.values())) + form.constant, 0)


def cell_name(counter: str, offset: int) -> str:
    return f"counter {counter}" + {-1: " - 1", 0: "", 1: " + 1"}[offset]


def extra_gain(arithmetic: Arithmetic) -> int:
    """bfloat16 may round off most of a margin, and what is left must still decide."""
    return 4 if arithmetic.name == "bfloat16" else 1


def sign_test(box: Signs, weights: Weights, negated: bool = False) -> Threshold:
    """Passes where every counter of `box` does, or if `negated`, where some does not."""
    if not box:
        return Threshold(Linear(constant=0.5), 0.5, 1)
    tests = [((_FLAT if len(box) > 1 else _ALONE)[relation(signs)], signs) for _, signs in box]
    terms = {
        ("unit", cell_name(counter, at)): weight
        for (counter, _), (cells, _) in zip(box, tests, strict=True)
        for at, weight in cells.items()
    }
    lowest, failing, highest = _extremes(tests, _Rounding(0, 0))
    middle = round((lowest + failing) * 16) / 32
    form, margin = Linear(terms, -middle), min(lowest - middle, middle - failing)
    veto = ceiling(form * (-1 if negated else 1)) + margin
    if extra_gain(weights.arithmetic) > 1 and not negated:  # a heavy gate would add to the rounding
        veto = min(veto, highest - middle + 2 * margin)
    gate = power_of_two(veto / ON) * (-1 if negated else 1)
    left = _left(tests, form, gate, weights.arithmetic.roundoff)
    if margin < _LEAST_MARGIN or left < margin / (2 * extra_gain(weights.arithmetic)):
        cause = f"one condition tests {len(box)} counters: too many in {weights.arithmetic.name}"
        raise HardwireError(cause, weights.place, hint=_WIDER * (weights.arithmetic.bits < 16))
    return Threshold(form * (-1 if negated else 1), margin, veto)


class _Rounding(NamedTuple):
    """The worst that any order of summation does to a sum of `size` terms that are not 0."""

    roundoff: float
    size: int

    def pushed(self, weight: float, value: float, way: int) -> float:
        """One term's share of a sum that errs upwards (1) or downwards (-1), towards zero.

        The value and the product are rounded. So is each partial sum, which is at most all the
        terms of the sign that the sum has.
        """
        term, inexact = weight * value, 0 < abs(value) < 1
        error = abs(term) * (self.size if term * way < 0 else 1) + abs(weight) * inexact
        return term + way * self.roundoff * error


def _extremes(tests: Sequence[_Test], rounding: _Rounding) -> tuple[float, float, float]:
    """The least sum where all the tests pass, the greatest where one fails, and the greatest."""
    lowest, highest, gap = 0.0, 0.0, math.inf
    for cells, signs in tests:
        sums: dict[tuple[bool, int], list[float]] = defaultdict(list)
        for n, way in product(range(-_SATURATED, _SATURATED + 1), (-1, 1)):
            total = sum(rounding.pushed(w, math.tanh(n + at), way) for at, w in cells.items())
            sums[max(-2, min(2, n)) in signs, way].append(total)
        lowest, highest = lowest + min(sums[True, -1]), highest + max(sums[True, 1])
        gap = min(gap, max(sums[True, 1]) - max(sums[False, 1]))
    return lowest, highest - gap, highest


def _left(tests: Sequence[_Test], form: Linear, gate: float, roundoff: float) -> float:
    """The margin that rounding must leave of `form`, once a unit with weight `gate` is added."""
    bias, margins = form.constant - gate * ON, []
    zeros = sum(signs == {-at} for cells, signs in tests for at in cells)  # cells at 0 on passing
    for way in (-1, 1):
        rounding = _Rounding(roundoff, len(form.terms) + 2 - max(0, zeros - (way > 0)))
        gated = rounding.pushed(gate, ON, way) + rounding.pushed(bias, 1, way)
        margins.append(-way * (_extremes(tests, rounding)[way > 0] + gated))
    return min(margins) - max(abs(bias), 1) * roundoff  # the bias is stored rounded
