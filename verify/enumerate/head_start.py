"""Importing torch takes one core a second or two. Meanwhile the others can run the kernels."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from hardwire.networks.network import Network
from hardwire.verify.enumerate.engines import Engine, kernels_for
from hardwire.verify.enumerate.sweep import subtree_depth
from hardwire.verify.enumerate.workers import cores
from hardwire.verify.findings import Inquiry

_FEWEST, _MOST = 2**22, 2**40  # strings, for this to be worth it
_LOGITS = 2**24  # that may be kept


@contextmanager
def head_start(inquiry: Inquiry, max_length: int) -> Iterator[Engine | None]:
    """Until the block ends, runs the roots with which the last stage begins if none are merged.

    Gives the engine, which keeps those logits by their roots. So a wrong guess is only wasted.
    """
    network, resources, symbols = inquiry.other, inquiry.resources, len(inquiry.alphabet)
    spare = (resources.workers or cores()) - 1
    if (
        "torch" in sys.modules
        or not isinstance(network, Network)
        or not (spare and _FEWEST <= symbols ** min(max_length, 64) <= _MOST)
        or (resources.device, resources.scheduler, resources.resume) != ("cpu", None, None)
        or isinstance(kernels := kernels_for(network, inquiry.alphabet), str)
    ):
        yield None
        return
    from hardwire.verify.enumerate.kernels.native import LANES

    depth, ended = subtree_depth(inquiry), threading.Event()
    length, firsts = max_length - depth, count(0, LANES)
    most = min(symbols**length, _LOGITS // (2 * symbols**depth * network.logit_count))

    def work() -> None:
        while not ended.is_set() and (first := next(firsts)) + LANES <= most:
            numbers = np.arange(first, first + LANES)[:, None]
            kernels.prepare(numbers // symbols ** np.arange(length)[::-1] % symbols, depth)

    for _ in range(spare):
        threading.Thread(target=work).start()
    try:
        yield kernels
    finally:
        ended.set()
