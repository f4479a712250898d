"""Whether a large enumeration can go to the kernels from the empty string on.

Levels run on the stock module, and importing torch takes longer than millions of strings do. They
are only worth it if they may stay small, by merging or because the question leaves most out.
"""

import math

import numpy as np

from hardwire.verify.enumerate.blocks import Block
from hardwire.verify.enumerate.engines import kernels_for
from hardwire.verify.findings import Findings, margins

_FEWEST_BITS, _PROBE_BITS = 19, 12  # logarithms: of the strings in all, and of those tried here
_DISTINCT = 0.9  # of those must differ in their scores, and so in their states


def root_for_kernels(findings: Findings, max_length: int) -> Block | None:
    """The empty string with no state, if it is clearly right and levels would gain nothing."""
    problem, symbols = findings.problem, len(findings.problem.alphabet)
    if (
        not (network := problem.network)
        or problem.question.tolerance
        or problem.resources.device != "cpu"
        or findings.progress.band is None
        or max_length * math.log2(symbols) < _FEWEST_BITS
        or not (depth := int(_PROBE_BITS / math.log2(symbols)))
        or isinstance(kernels := kernels_for(network, problem.alphabet), str)
    ):
        return None
    root = Block.empty_string(findings, None)
    *_, level = root.descendants(depth, symbols**depth)
    if len(problem.key.mattering(level.positions)) < symbols**depth:
        return None
    scores, slack = kernels.along(level.strings(np.arange(len(level))), measured=True)
    if np.isinf(slack).any() or len(np.unique(scores[:, -1], axis=0)) < _DISTINCT * len(level):
        return None
    expected = problem.key.scores(root.positions)
    clear = margins(expected, scores[:1, 0]) > slack[0] and not np.isnan(expected).any()
    if problem.min_length == 0 and not clear:
        return None
    findings.reach(0)
    return root
