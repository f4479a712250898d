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
from dataclasses import dataclass

from hardwire.base.errors import HardwireError
from hardwire.compiler.ir.circuit import Signs
from hardwire.compiler.ir.expressions import Linear, Weights
from hardwire.compiler.ir.signs import relation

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
_SATURATED = 24  # in float64, tanh is constant from here on
_LEAST_MARGIN = 2**-4


@dataclass(frozen=True)
class Threshold:
    form: Linear  # at least `margin` where the tests pass, and at most `-margin` elsewhere
    margin: float

    @property
    def veto(self) -> float:
        """Taking off this much leaves at most `-margin`, whatever the cells hold."""
        highest = sum(map(abs, self.form.terms.values())) + self.form.constant
        return max(highest, 0) + self.margin

    def negated(self) -> "Threshold":
        return Threshold(self.form * -1, self.margin)


def cell_name(counter: str, offset: int) -> str:
    return f"counter {counter}" + {-1: " - 1", 0: "", 1: " + 1"}[offset]


def sign_test(box: Signs, weights: Weights) -> Threshold:
    if not box:
        return Threshold(Linear(constant=0.5), 0.5)
    form, lowest, highest, gap = Linear(), 0.0, 0.0, math.inf
    for counter, signs in box:
        cells = (_FLAT if len(box) > 1 else _ALONE)[relation(signs)]
        form += Linear({("unit", cell_name(counter, at)): weight for at, weight in cells.items()})
        values: dict[bool, list[float]] = {True: [], False: []}
        for n in range(-_SATURATED, _SATURATED + 1):
            value = sum(weight * math.tanh(n + at) for at, weight in cells.items())
            values[max(-2, min(2, n)) in signs].append(value)
        lowest, highest = lowest + min(values[True]), highest + max(values[True])
        gap = min(gap, max(values[True]) - max(values[False]))
    failing = highest - gap
    middle = round((lowest + failing) * 16) / 32
    margin = min(lowest - middle, middle - failing)
    test = Threshold(form - middle, margin)
    if margin < max(_LEAST_MARGIN, 4 * test.veto * weights.arithmetic.roundoff):
        cause = f"one condition tests {len(box)} counters: too many in {weights.arithmetic.name}"
        raise HardwireError(cause, weights.place)
    return test
