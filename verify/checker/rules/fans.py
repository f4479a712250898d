"""The machine's side of an invariant's edges: each leads where the interpreter does."""

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec import Struct

from hardwire.base.names import quote
from hardwire.verify.checker.certificate import Edge, Invariant, Rejected
from hardwire.verify.checker.memory.stack import may_be_on_top, tally_updates
from hardwire.verify.checker.views import NO_REGISTERS, Case, Updates, Views, updated

# With registers in the case, the symbol leads by the edge into each node of those numbers.
Branch = tuple[Case, str, Edge, tuple[int, ...]]
Pairs = tuple[tuple[str, Edge], ...]  # branches that touch no memory, by their symbols and edges


def plain(pairs: Iterable[tuple[str, Edge]]) -> tuple[Branch, ...]:
    return tuple([(NO_REGISTERS, symbol, edge, edge.targets) for symbol, edge in pairs])


class Fan(Struct, frozen=True):
    """All the branches from a node. They are what is left for the network to follow."""

    branches: tuple[Branch, ...]
    fatal: Pairs  # more of them, which leave the machine dead
    targets: dict[int, str]  # each node that they lead into, and a symbol that leads there


class Fans:
    def __init__(self, invariant: Invariant, views: Views, symbols: Sequence[str]) -> None:
        """`symbols` are those of the machine's table."""
        self._invariant, self._views, self._symbols = invariant, views, symbols
        self._tallies = any(kind.counts for kind in invariant.kinds)
        self._successors, self._lands = cache(self._successors_of), cache(self._point_of)

    def checked(self, view: int, symbols: Sequence[str], edges: Sequence[Edge]) -> Fan:
        views, nodes = self._views, self._invariant.nodes
        row = views.transitions.row(views.point(view)) if views.are_points else ()
        after, points = dict(zip(self._symbols, row, strict=False)), views.transitions.points
        branches: list[Branch] = []
        fatal, targets = [], {}
        for pair in dict.fromkeys(zip(symbols, edges, strict=True)):
            symbol, edge = pair
            if (point := after.get(symbol)) is not None and point == self._lands(edge.targets):
                targets[edge.targets[0]] = symbol
                if points[point][0]:
                    branches.append((NO_REGISTERS, symbol, edge, edge.targets))
                else:
                    fatal.append(pair)
                continue
            listed = tuple([nodes[target].view for target in edge.targets])
            for case, places in self._successors(view, symbol, edge.updates, edge.push, listed):
                branches.append((case, symbol, edge, tuple([edge.targets[n] for n in places])))
                targets.update(dict.fromkeys(branches[-1][3], symbol))
        return Fan(tuple(branches), tuple(fatal), targets)

    def _point_of(self, targets: tuple[int, ...]) -> int | None:
        nodes = self._invariant.nodes
        return self._views.point(nodes[targets[0]].view) if len(targets) == 1 else None

    def _successors_of(
        self, source: int, symbol: str, updates: Updates, push: int, targets: tuple[int, ...]
    ) -> list[tuple[Case, list[int]]]:
        """Each case of the registers, and the target for each cell that may then be on top."""
        views, kinds = self._invariant.views, self._invariant.kinds
        view = views[source]
        if push and view.top not in kinds[push].under:
            raise Rejected(f"a cell is pushed on one that it may not lie on, on {quote(symbol)}")
        listed = {(views[t].registers, views[t].top): n for n, t in enumerate(targets)}
        tallied = self._tallies and view.configs and any(views[t].configs for t in targets)
        if tallied and updates != tally_updates(
            kinds[view.top] if view.top else None, kinds[push].counts if push else None
        ):
            raise Rejected(f"the register does not follow the stack on {quote(symbol)}")
        successors = []
        for case in self._views.cases(view, updates):
            registers, tops = updated(case.near, updates), [push] if push else kinds[view.top].under
            clipped = self._views.clipped(registers)
            tops = [top for top in tops if not tallied or may_be_on_top(kinds[top], registers)]
            places = [listed.get((clipped, top), -1) for top in tops]
            # The targets of a pop mostly differ only in their top cell.
            if -1 in places or not all(
                self._views.follows(view, case, symbol, updates, push, *described)
                for described in {
                    (views[targets[n]].configs, views[targets[n]].scope) for n in places
                }
            ):
                where = f"{self._views.describe(view)} on {quote(symbol)}"
                raise Rejected(f"the machine's successor of {where} is not listed")
            successors.append((case, places))
        return successors
