"""Whether all the logits in a box give the answers that a question asks for."""

import numpy as np
from scipy.special import expit

from hardwire.networks.dtypes import Array
from hardwire.networks.heads import best_of_others
from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.domains.boxes import Box

_OWN_ERROR = 2.0**-48  # several roundings of a float64 of size 1


def are_right(network: Network, logits: Box, expected: Array) -> Array:
    """For each row of `logits`, whether it gives all that its row of `expected` asks.

    That is (rows, scores) of 1 for yes, -1 for no and 0 for either, or for an `lm` it may be
    (rows, scores, 2): the least and the greatest probability. Nothing meets a NaN.
    """
    (lo, hi), decision = logits, network.decision
    columns = list(decision.columns)
    match decision.rival:
        case "zero":
            yes, no = lo > 0, hi <= 0
        case "best":  # where one of several loses is not convex, which ReLU counters would need
            yes, no = lo > best_of_others(hi), (hi < best_of_others(lo)) & (lo.shape[1] == 2)
        case "softmax":
            lo, hi = softmax(logits)
            if expected.ndim == 3:
                near = (expected[..., 0] <= lo[:, columns]) & (hi[:, columns] <= expected[..., 1])
                return np.asarray(near.all(1))
            yes, no = lo > (decision.threshold or np.nan), hi < (decision.threshold or np.nan)
        case _:
            raise Rejected(f"there is no rule for the head {network.head}")
    yes, no = yes[:, columns], no[:, columns]
    return np.asarray(((expected == 0) | (expected == 1) & yes | (expected == -1) & no).all(1))


def softmax(logits: Box) -> Box:
    """The true softmax of each row. An entry rises with its own logit and falls with the others."""
    size = logits.size.max(1, keepdims=True) + 16  # nor is any partial sum's logarithm larger
    slack = (logits.lo.shape[1] + 2) * size * _OWN_ERROR
    lo = expit(logits.lo - _log_others(logits.hi) - slack) * (1 - _OWN_ERROR) - 2.0**-1000
    hi = expit(logits.hi - _log_others(logits.lo) + slack) * (1 + _OWN_ERROR) + 2.0**-1000
    return Box(lo, hi)


def _log_others(x: Array) -> Array:
    """The log of the sum of exp over the rest of each row, with no subtraction to cancel."""
    nothing = np.full((len(x), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([nothing, x[:, :-1]]), 1)
    after = np.logaddexp.accumulate(np.hstack([nothing, x[:, :0:-1]]), 1)[:, ::-1]
    return np.asarray(np.logaddexp(before, after))
