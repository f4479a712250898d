"""The checker: an invariant holds at the start, each symbol keeps it, and it gives the output."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from hardwire.automata.semantics.interpreter import EMPTY, OutOfSight
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.verify.checker.certificate import Edge, Invariant, Node, Rejected, require
from hardwire.verify.checker.domains.boxes import Batch
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.memory.kinds import stepper_for
from hardwire.verify.checker.memory.stack import may_be_on_top, tally_updates
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.wellformed import check_form
from hardwire.verify.checker.setting import Setting
from hardwire.verify.checker.views import NO_REGISTERS, Case, Updates, Views, updated


class Step(NamedTuple):
    """One obligation: from `node`, with registers in `case`, `symbol` leads into `target`."""

    node: Node
    case: Case
    symbol: str
    edge: Edge
    target: Node


class _Fan(NamedTuple):
    """The steps from a node, with each of their parts in a tuple."""

    cases: tuple[Case, ...]
    symbols: tuple[str, ...]
    edges: tuple[Edge, ...]
    targets: tuple[int, ...]


class NodeChecker(Checker[Invariant]):
    def __init__(self, invariant: Invariant, setting: Setting) -> None:
        super().__init__(invariant, setting)
        check_form(invariant, setting)
        self.leaks: set[drift.Leak] = set()  # that `check` has allowed for
        self.views = Views(setting, invariant)
        self.stepper = stepper_for(
            setting.equations, self.arithmetic, invariant, self.machine.counters
        )
        self.stepper.check_form()
        self.length = np.inf if invariant.max_length is None else invariant.max_length
        self.expected = cache(lambda view: self.views.expected(invariant.views[view]))
        self._matters = cache(lambda view: self.views.matters(invariant.views[view]))
        self._tallies = any(kind.counts for kind in invariant.kinds)
        self._successors = cache(self._machine_successors)
        self._point = cache(lambda view: self.views.point(invariant.views[view]))
        self._alike, self._symbols = setting.alike, setting.symbols

    def check(self) -> None:
        try:
            self._check_start()
            outputs, steps = iter(self.outputs()), self.steps(once=True)
            while nodes := list(islice(outputs, min(512, self.stepper.rows))):
                self._check_outputs(nodes)
            while block := list(islice(steps, self.stepper.rows)):
                self.leaks |= self._check_steps(block)
        except MayOverflow:
            raise Rejected(f"a sum may overflow {self.arithmetic.name}") from None
        except OutOfSight:
            raise Rejected("the machine looks deeper into its stack than a view shows") from None
        holds = drift.holds(self.leaks, self.proof, self.arithmetic)
        require(holds, "the memory may drift past its tolerance, or outgrow the dtype")

    def _check_start(self) -> None:
        node, stepper = self.proof.nodes[0], self.stepper
        view = self.proof.views[node.view]
        configs, start = self.views.configs(view, view.registers, EMPTY), stepper.initial()
        require(
            node.first == 0
            and view.top == 0
            and not any(view.registers)
            and configs == self.views.alive(self.views.interpreter.start)
            and (not self.views.within or self.views.scope(view) == self.views.within.start)
            and start.within(stepper.boxes([node])).all()
            and all((end == stepper.at_zero()).all() for end in start.dense(stepper.linked)),
            "node 0 does not hold the start",
        )
        definite = all(map(self.views.is_definite, self.proof.views))
        require(definite, "a view does not settle the sign of a counter")

    def outputs(self) -> list[Node]:
        """The nodes that a string of the claimed lengths may lead to."""
        return [
            node
            for node in self.proof.nodes
            if node.first <= self.length and not (node.early and node.first < self.proof.min_length)
        ]

    def _check_outputs(self, nodes: Sequence[Node]) -> None:
        tick("checking the proof")
        expected = np.array([self.expected(node.view) for node in nodes])
        cases = [self.views.whole(self.proof.views[node.view]) for node in nodes]
        right = self.stepper.is_right(self.stepper.boxes(nodes), cases, expected)
        for row in np.flatnonzero(~right).tolist():
            raise Rejected(f"the output may be wrong in {self.where(nodes[row])}")

    def steps(self, once: bool = False) -> Iterator[Step]:
        """Every step that the network must make, once the machine's side of it has been checked.

        With `once`, just one of those that act alike and lead into the same node.
        """
        nodes, symbols = self.proof.nodes, self._alike if once else self.machine.alphabet
        fan_of = cache(lambda view, edges: self._fan(view, zip(symbols, edges, strict=True)))
        given = set()
        for node in nodes:
            if node.first >= self.length or not self._matters(node.view):
                continue
            tick("checking the proof")
            if len(node.edges) != len(self.machine.alphabet):
                raise Rejected(f"an edge is missing in {self.where(node)}")
            fan = fan_of(node.view, tuple(node.edges))
            targets, later = [nodes[target] for target in fan.targets], node.first + 1
            for symbol, target in zip(fan.symbols, targets, strict=True):
                if target.first > later or (
                    target.early and not (node.early and target.first == later)
                ):
                    raise Rejected(f"the lengths do not add up in {self.where(node, symbol)}")
            obligations = self.stepper.signature(node), self.proof.views[node.view].top, fan
            if not (once and obligations in given):
                given.add(obligations)
                yield from map(Step, repeat(node), fan.cases, fan.symbols, fan.edges, targets)

    def _fan(self, view: int, moves: Iterable[tuple[str, Edge]]) -> _Fan:
        nodes, steps = self.proof.nodes, []
        row = self.views.transitions.row(self._point(view)) if self.views.are_points else ()
        after = dict(zip(self._symbols, row, strict=False))
        for symbol, edge in dict.fromkeys(moves):
            only = edge.targets[0] if symbol in after and len(edge.targets) == 1 else None
            if only is not None and after[symbol] == self._point(nodes[only].view):
                steps.append((NO_REGISTERS, symbol, edge, only))  # the table settles it
                continue
            views = tuple(nodes[target].view for target in edge.targets)
            for case, n in self._successors(view, symbol, edge.updates, edge.push, views):
                steps.append((case, symbol, edge, edge.targets[n]))
        return _Fan(*zip(*steps, strict=True)) if steps else _Fan((), (), (), ())

    def _machine_successors(
        self, source: int, symbol: str, updates: Updates, push: int, targets: tuple[int, ...]
    ) -> list[tuple[Case, int]]:
        """Each case of the registers and the uncovered cell, and which target describes it."""
        views, kinds, view = (
            self.proof.views,
            self.proof.kinds,
            self.proof.views[source],
        )
        if push and view.top not in kinds[push].under:
            raise Rejected(f"a cell is pushed on one that it may not lie on, on {quote(symbol)}")
        listed = {(views[t].registers, views[t].top): n for n, t in enumerate(targets)}
        tallied = self._tallies and view.configs and any(views[t].configs for t in targets)
        if tallied and updates != tally_updates(
            kinds[view.top] if view.top else None, kinds[push].counts if push else None
        ):
            raise Rejected(f"the register does not follow the stack on {quote(symbol)}")
        successors = []
        for case in self.views.cases(view, updates):
            for top in [push] if push else kinds[view.top].under:
                if tallied and not may_be_on_top(kinds[top], updated(case.near, updates)):
                    continue
                n = listed.get((self.views.clipped(updated(case.near, updates)), top))
                if n is None or not self.views.follows(
                    view, case, symbol, updates, push, views[targets[n]]
                ):
                    where = f"{self.views.describe(view)} on {quote(symbol)}"
                    raise Rejected(f"the machine's successor of {where} is not listed")
                successors.append((case, n))
        return successors

    def inputs(self, steps: Sequence[Step]) -> tuple[Batch, list[Case], list[int], list[int]]:
        """Each step's box, case, top cell and token."""
        return (
            self.stepper.boxes([step.node for step in steps]),
            [step.case for step in steps],
            [self.proof.views[step.node.view].top for step in steps],
            [self.stepper.tokens[step.symbol] for step in steps],
        )

    def _check_steps(self, steps: Sequence[Step]) -> set[drift.Leak]:
        tick("checking the proof")
        stepper, (boxes, cases, tops, tokens) = self.stepper, self.inputs(steps)
        pushes, updates = [step.edge.push for step in steps], [step.edge.updates for step in steps]
        results = stepper.step(stepper.inputs(boxes, cases, tops, tokens))
        kept = stepper.state(results).within(stepper.boxes([step.target for step in steps]))
        kept &= stepper.stores(results, pushes) & stepper.follows(boxes, cases, tokens, updates)
        for row in np.flatnonzero(~kept).tolist():
            where = self.where(steps[row].node, steps[row].symbol)
            raise Rejected(f"the network may leave the invariant from {where}")
        return stepper.leaks(results, updates, pushes)

    def where(self, node: Node, symbol: str | None = None) -> str:
        where = self.views.describe(self.proof.views[node.view])
        return where if symbol is None else f"{where} on {quote(symbol)}"
