"""What Hardwire assumes of attention whose scores are all 0."""

import math

from hardwire.networks.dtypes import Arithmetic


def averaging_error(arithmetic: Arithmetic, positions: int) -> float:
    """The relative error of each value's share in a mean over at most that many positions.

    A share meets up to `positions` roundings in the sum, and four more in a division, a reciprocal
    and casts, whether these come before the sum or after it. A kernel that sums blocks apart may
    rescale them by exponentials, which get four times the allowance of an activation.
    """
    roundings = (positions + 4) * arithmetic.roundoff
    if roundings > 0.5:  # the softmax's own sum of ones may no longer be exact
        return math.inf
    return math.expm1(roundings + 4 * arithmetic.activations.error) * (1 + 2.0**-40)
