"""The breadth-first walk of a graph that is known only by each node's successors."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from hardwire.base.errors import Place
from hardwire.base.limits import Limit
from hardwire.base.progress import tick

_Node = TypeVar("_Node", bound=Hashable)
_Label = TypeVar("_Label")


def walk(
    starts: Iterable[_Node],
    successors: Callable[[_Node], Iterable[_Node]],
    limit: Limit | None = None,
    *places: Place,
    progress: str = "",
) -> Iterator[_Node]:
    """Each node that `starts` lead to, once, as soon as it is found, so the nearest come first.

    A node is yielded before its successors are asked for, so a loop's body may work them out.
    `limit` bounds their number, and blames `places`. `progress` is a format for that number, such
    as "exploring: {:,} states". With it the walk ticks, and so ends when time is up.
    """
    found = list(dict.fromkeys(starts))
    seen = set(found)
    yield from found
    for node in found:
        if progress:
            tick(progress.format(len(found)))
        for after in successors(node):
            if after not in seen:
                seen.add(after)
                found.append(after)
                if limit and len(found) > limit.most:
                    limit.check(len(found), *places)
                yield after


def shortest_path(
    start: _Node,
    moves: Callable[[_Node], Iterable[tuple[_Label, _Node]]],
    goal: Callable[[_Node], object],
    *bounds: Any,
    progress: str = "",
) -> tuple[_Label, ...] | None:
    """The labels of the first shortest path to a `goal`. `bounds` are `walk`'s limit and places."""
    parents: dict[_Node, tuple[_Node, _Label]] = {}

    def successors(node: _Node) -> Iterator[_Node]:
        for label, after in moves(node):
            if after not in parents:
                parents[after] = node, label
                yield after

    for node in filter(goal, walk([start], successors, *bounds, progress=progress)):
        labels = []
        while node != start:
            node, label = parents[node]
            labels.append(label)
        return tuple(reversed(labels))
    return None
