"""The walk of the rules that list their own nodes: all strings, a length at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from typing import Any, TypeVar

from hardwire.base.limits import Limit
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.verify.checker.certificate import Doubted, Proof

_N = TypeVar("_N", bound=Hashable)
Trail = Any  # None for the empty string, or else a trail and one more symbol


def layers(
    proof: Proof,
    start: _N,
    moves: Callable[[_N], Iterable[tuple[str, _N]]],
    limit: Limit,
    merged: Callable[[list[_N]], list[_N]] = list,
) -> Iterator[dict[_N, Trail]]:
    """For each length of the proof, the nodes that are new at it, each with a string to it.

    If no new one appears, longer strings lead only to nodes that were given. `merged` may put
    a node that stands for it in the place of each.
    """
    layer: dict[_N, Trail] = {start: None}
    seen: set[_N] = set()
    visited = 0
    for length in count():
        if (visited := visited + len(layer)) > limit.most:
            cause = f"there are over {limit.most:,} {limit.what}"
            raise Doubted(cause, spelled(next(iter(layer.values()))))
        nodes = zip(merged(list(layer)), layer.values(), strict=True)
        parents, layer = {node: trail for node, trail in nodes if node not in seen}, {}
        if length >= proof.min_length:  # until then nothing is asked, so a node must come up again
            seen.update(parents)
            yield parents
        if not parents or length == proof.max_length:
            return
        for node, trail in parents.items():
            tick(f"checking the proof: {visited:,} nodes")
            for symbol, after in moves(node):
                if after not in seen and len(layer) <= limit.most:
                    layer.setdefault(after, (trail, symbol))


def spelled(trail: Trail) -> String:
    symbols = []
    while trail:
        trail, symbol = trail
        symbols.append(symbol)
    return tuple(reversed(symbols))
