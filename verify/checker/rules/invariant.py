"""The checker: an invariant holds at the start, each symbol keeps it, and it gives the output."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

import numpy as np
from msgspec import Struct

from hardwire.automata.semantics.interpreter import EMPTY, OutOfSight
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.verify.checker.certificate import Edge, Invariant, Node, Rejected, require
from hardwire.verify.checker.domains.boxes import Batch
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.memory.kinds import stepper_for
from hardwire.verify.checker.rules.fans import Branch, Fan, Fans, Pairs, plain
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.wellformed import check_form
from hardwire.verify.checker.setting import Setting
from hardwire.verify.checker.views import Case, Views

MANY = 16  # nodes, for which it is worth trying their hull first


class Step(Struct, frozen=True):
    """One obligation: from `node`, with registers in `case`, `symbol` leads into `target`."""

    node: Node
    case: Case
    symbol: str
    edge: Edge
    target: Node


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
        self.expected, self._matters = cache(self.views.expected), cache(self.views.matters)
        self._fans, self._alike = Fans(invariant, self.views, setting.symbols), setting.alike

    def check(self) -> None:
        try:
            self._check_start()
            outputs = iter(self.outputs())
            while nodes := list(islice(outputs, min(512, self.stepper.rows))):
                self._check_outputs(nodes)
            self._check_all(self.unsettled_steps())
        except MayOverflow:
            raise Rejected(f"a sum may overflow {self.arithmetic.name}") from None
        except OutOfSight:
            raise Rejected("the machine looks deeper into its stack than a view shows") from None
        holds = drift.holds(self.leaks, self.proof, self.arithmetic)
        require(holds, "the memory may drift past its tolerance, or outgrow the dtype")

    def _check_start(self) -> None:
        node, stepper = self.proof.nodes[0], self.stepper
        view = self.proof.views[node.view]
        configs, start = self.views.configs(view.configs, view.registers, EMPTY), stepper.initial()
        within = self.views.within
        require(
            node.first == 0
            and view.top == 0
            and not any(view.registers)
            and configs == self.views.alive(self.views.interpreter.start)
            and (not within or self.views.scope(view.scope) == within.start)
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

    def steps(self) -> Iterator[Step]:
        """Every step that the network must make, once the machine's side of it has been checked."""
        for number, fan in self._fanned(self.machine.alphabet):
            node, nodes = self.proof.nodes[number], self.proof.nodes
            for case, symbol, edge, targets in fan.branches + plain(fan.fatal):
                yield from (Step(node, case, symbol, edge, nodes[target]) for target in targets)

    def _fanned(self, symbols: Sequence[str]) -> Iterator[tuple[int, Fan]]:
        nodes = self.proof.nodes
        fan_of = cache(lambda view, *edges: self._fans.checked(view, symbols, edges))
        for number, node in enumerate(nodes):
            if number % 64 == 0:
                tick("checking the proof")
            if node.first >= self.length or not self._matters(node.view):
                continue
            if len(node.edges) != len(symbols):
                raise Rejected(f"an edge is missing in {self.where(node)}")
            fan, later = fan_of(node.view, *node.edges), node.first + 1
            for n, symbol in fan.targets.items():
                first = nodes[n].first
                if first > later or (nodes[n].early and not (node.early and first == later)):
                    raise Rejected(f"the lengths do not add up in {self.where(node, symbol)}")
            yield number, fan

    def unsettled_steps(self) -> Iterator[Step]:
        """The steps that settle all the others, with those that this checks on its way.

        One step stands for all that act alike. Where many nodes have the same fatal branches,
        a box that holds them all is tried first. Any grouping would be sound.
        """
        nodes, stepped = self.proof.nodes, set()
        entered: dict[int, str] = {}
        groups: dict[tuple[Hashable, Pairs], list[Node]] = defaultdict(list)
        distinct = cache(self._with_distinct_boxes)

        def steps(sources: Iterable[Node], branches: Sequence[Branch]) -> Iterator[Step]:
            for node in sources:
                for case, symbol, edge, targets in branches:
                    for target in targets if len(targets) == 1 else distinct(targets):
                        yield Step(node, case, symbol, edge, nodes[target])

        for number, fan in self._fanned(self._alike):
            node = nodes[number]
            top = self.proof.views[node.view].top  # all else that a step reads is in the box
            twins = self.stepper.signature(node), top, fan.branches, fan.fatal
            if twins not in stepped:
                stepped.add(twins)
                entered.update(fan.targets)
                groups[entered.get(number), fan.fatal].append(node)
                yield from steps([node], fan.branches)
        for (_, pairs), group in groups.items():
            fatal = plain(pairs)
            if fatal and len(group) >= MANY:
                with suppress(Rejected, MayOverflow):
                    self._check_all(steps([self.stepper.hull(group)], fatal))
                    continue
            yield from steps(group, fatal)

    def _with_distinct_boxes(self, numbers: tuple[int, ...]) -> list[int]:
        nodes = self.proof.nodes
        return list({(*nodes[n].at, *nodes[n].lo, *nodes[n].hi): n for n in numbers}.values())

    def _check_all(self, steps: Iterator[Step]) -> None:
        while block := list(islice(steps, self.stepper.rows)):
            self.leaks |= self._check_steps(block)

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
