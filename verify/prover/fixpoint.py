"""One attempt: steps nodes, breadth first, until every successor lies in a node or one fails."""

from collections import defaultdict
from functools import partial, reduce
from itertools import compress, islice

import numpy as np

from hardwire.automata.analysis.graph import path_to
from hardwire.base.limits import LimitError
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.verify.checker.certificate import CellKind, Edge
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.memory.kinds import stepper_for
from hardwire.verify.checker.memory.stack import may_be_on_top
from hardwire.verify.checker.rules.wellformed import keeps_stride
from hardwire.verify.checker.views import NO_REGISTERS, Case, Updates, updated
from hardwire.verify.prover.framing import dated, empty_invariant, keep_only
from hardwire.verify.prover.memory import Memory
from hardwire.verify.prover.pieces import follows_in_pieces, step_in_pieces
from hardwire.verify.prover.plan import Attempt, Crowded, Goal, Plan, Stuck
from hardwire.verify.prover.successors import Successors, Word
from hardwire.verify.prover.widening import Table
from hardwire.verify.specification import Demand

_MOST_ROUNDS = 256
_MOST_NODES = 500_000


def close(goal: Goal, plan: Plan) -> Attempt:
    return _Closure(goal, plan).run()


class _Closure:
    def __init__(self, goal: Goal, plan: Plan) -> None:
        self.goal, self.plan, self.alphabet = goal, plan, goal.machine.alphabet
        network = goal.equations.network
        self.invariant = empty_invariant(goal, plan)
        self.stepper = stepper_for(
            goal.equations, goal.arithmetic, self.invariant, goal.machine.counters
        )
        self.successors = Successors(
            goal.question, self.invariant, plan, bool(goal.equations.stack)
        )
        self.memory = Memory(self.stepper, self.successors, plan)
        self.table, self.nodes = Table(self.stepper, plan), self.invariant.nodes
        self.crowd = len(network.units) + len(self.alphabet) + 32 + plan.nodes_a_view
        self.pending: dict[int, None] = {}  # nodes whose edges are missing or out of date
        self.judged: set[int] = set()  # nodes whose output is known to be right
        self.leaks: set[drift.Leak] = set()
        self.kinds: dict[tuple[Word, tuple[float, ...]], int] = {}
        self.topped: dict[int, set[int]] = defaultdict(set)  # stepped nodes, by their top's kind
        self.at: tuple[int, str | None] = 0, None  # the node and symbol being worked on
        self.wholly_wrong: Demand | None = None  # the answer that a whole box denies

    def run(self) -> Attempt:
        try:
            self.table.absorb(self.stepper.initial(), [(self.successors.start(), self._time(0))])
        except MayOverflow:
            self.invariant.max_length = -1
            return Attempt(self.invariant, self.leaks, "a sum may overflow on a start token")
        self.pending[0], steps = None, 0
        size, block = max(1, self.stepper.rows // len(self.alphabet)), [0]
        failure: Stuck | None = None
        try:
            while block := list(islice(self.pending, size)):
                tick(f"proving: {len(self.nodes):,} nodes")
                boxes = self.stepper.boxes([self.nodes[number] for number in block])
                self._judge(block, boxes)
                asked = np.array([self.successors.matters(self.nodes[n].view) for n in block])
                for number in compress(block, ~asked):
                    del self.pending[number]
                if asked.any():
                    self._step(list(compress(block, asked)), boxes.rows(asked))
                # A round costs much the same however few nodes it has, so each is charged a least.
                steps += max(len(block), (self.plan.steps or 0) // _MOST_ROUNDS)
                if self.plan.steps and steps > self.plan.steps and self.pending:
                    self.at, block = (next(iter(self.pending)), None), []
                    raise Crowded
        except MayOverflow:
            self.at = block[0], None
            failure = Stuck(f"a sum may overflow {self.goal.arithmetic.name}")
        except Stuck as stuck:
            failure = stuck
        except LimitError as error:
            failure = Stuck(error.cause)
        self.pending |= dict.fromkeys(block)
        return self._attempt(failure)

    def _time(self, length: int) -> int:
        return length if length < self.invariant.min_length else -1

    def _judge(self, block: list[int], boxes: Batch) -> None:
        expected = []
        for number in block:
            self.at = number, None
            expected.append(self.successors.expected(self.nodes[number].view))
        views = [self.invariant.views[self.nodes[number].view] for number in block]
        cases = list(map(self.successors.views.whole, views))
        right = self.stepper.is_right(boxes, cases, np.array(expected))
        right |= np.array([self.nodes[number].early for number in block])
        self.judged.update(compress(block, right))
        for row, number in compress(enumerate(block), ~right):
            self.at, opposite = (number, None), -np.array(expected[row : row + 1])
            box = boxes.rows(np.array([row]))
            if not self.table.has_joined and self.stepper.is_right(box, [cases[row]], opposite):
                self.wholly_wrong = expected[row]
            raise Stuck("the output may be wrong")

    def _step(self, block: list[int], boxes: Batch) -> None:
        views, successors = self.invariant.views, self.successors
        pairs = [(row, a) for row in range(len(block)) for a in range(len(self.alphabet))]
        sources = [self.nodes[block[row]].view for row, _ in pairs]

        def taken(edges: list[int]) -> tuple[Batch, list[int]]:
            tokens = [self.stepper.tokens[self.alphabet[pairs[e][1]]] for e in edges]
            return boxes.rows(np.array([pairs[e][0] for e in edges])), tokens

        def run(edges: list[int], cases: list[Case]) -> Batch:
            (chosen, tokens), tops = taken(edges), [views[sources[e]].top for e in edges]
            return step_in_pieces(self.stepper, chosen, cases, tops, tokens)

        edges = list(range(len(pairs)))
        updates: list[Updates] = [()] * len(pairs)
        cases = [NO_REGISTERS] * len(pairs)
        if self.goal.machine.counters:
            asked = [(sources[e], self.alphabet[pairs[e][1]]) for e in edges]
            updates = self.memory.updates(partial(run, edges), asked)
            if not all(
                keeps_stride(row, self.invariant, self.goal.machine) for row in set(updates)
            ):
                raise Stuck("a counter moves too far in one step")
            split = [(e, case) for e in edges for case in successors.cases(sources[e], updates[e])]
            edges, cases = [e for e, _ in split], [case for _, case in split]
        results = run(edges, cases)
        if self.plan.links:
            chosen, tokens = taken(edges)
            alike = follows_in_pieces(
                self.stepper, chosen, cases, tokens, [updates[e] for e in edges]
            )
            for e in compress(edges, ~alike):
                self.at = block[pairs[e][0]], self.alphabet[pairs[e][1]]
                raise Stuck("the ReLU units may not count exactly")

        for number in block:
            del self.pending[number]
            self.topped[views[self.nodes[number].view].top].add(number)
        pushed = self.memory.pushes(results)
        pushes, rows, places = [0] * len(pairs), [], []
        for row, (e, case) in enumerate(zip(edges, cases, strict=True)):
            number, symbol = self.at = block[pairs[e][0]], self.alphabet[pairs[e][1]]
            node, top = self.nodes[number], views[sources[e]].top
            if value := pushed.get(row):
                pushes[e] = self._kind(successors.word(sources[e], symbol), value, top)
            for below in [pushes[e]] if pushes[e] else self.invariant.kinds[top].under:
                if (
                    self.plan.marker is not None
                    and successors.survives(sources[e], symbol)
                    and not may_be_on_top(
                        self.invariant.kinds[below], updated(case.near, updates[e])
                    )
                ):
                    continue
                view = successors.after(sources[e], case, symbol, updates[e], pushes[e], below)
                rows.append(row)
                places.append((view, self._time(node.first + 1) if node.early else -1))
        self.leaks |= self.stepper.leaks(
            results, [updates[e] for e in edges], [pushes[e] for e in edges]
        )

        targets, changed = self.table.absorb(
            self.stepper.state(results).rows(np.array(rows)), places
        )
        self.pending |= dict.fromkeys(changed)
        self.judged.difference_update(changed)
        listed: list[list[int]] = [[] for _ in pairs]
        for row, target in zip(rows, targets, strict=True):
            listed[edges[row]].append(target)
        made = map(Edge, updates, pushes, map(tuple, listed))  # type: ignore[arg-type]
        for number in block:
            self.nodes[number].edges = list(islice(made, len(self.alphabet)))
        for number in changed:
            if self.table.crowd[self.nodes[number].view] > self.crowd or number > _MOST_NODES:
                self.at = number, None
                raise Crowded

    def _kind(self, word: Word, value: Box, top: int) -> int:
        kinds, lo, hi = self.invariant.kinds, tuple(value.lo.tolist()), tuple(value.hi.tolist())
        cell = tuple(round((a + b) / (2 * self.plan.grid)) for a, b in zip(lo, hi, strict=True))
        number = self.kinds.setdefault((word, cell), len(kinds))
        if number == len(kinds):
            kinds.append(CellKind(word, lo, hi, [], self.memory.counts(value)))
        kind = kinds[number]
        lo, hi = tuple(map(min, lo, kind.lo)), tuple(map(max, hi, kind.hi))
        if (lo, hi) != (kind.lo, kind.hi) or top not in kind.under:
            kinds[number] = CellKind(word, lo, hi, sorted({*kind.under, top}), kind.counts)
            self.pending |= dict.fromkeys(sorted(self.topped.pop(number, ())))
        return number

    def _attempt(self, failure: Stuck | None) -> Attempt:
        """Dates each node by its shortest path, and ends the claim before any unfinished one."""
        parents = dated(self.invariant, self.alphabet)
        ends = [self.nodes[n].first - (n not in self.judged) for n in self.pending if n in parents]
        limits = self.plan.length, self.goal.equations.network.wiring.stack_depth
        ends += [limit for limit in limits if limit is not None]
        self.invariant.max_length = min(ends, default=None)
        keep_only(self.invariant, list(parents))
        attempt = Attempt(self.invariant, self.leaks, crowded=isinstance(failure, Crowded))
        if failure:
            number, last = self.at
            where = self.successors.views.describe(self.invariant.views[self.nodes[number].view])
            attempt.failure = f"{failure} in {where}" + (f" on {quote(last)}" if last else "")
            attempt.lead = path_to(parents, 0, number) if number in parents else None
            if self.wholly_wrong and attempt.lead is not None:
                question = self.goal.question
                position = reduce(question.step, attempt.lead, question.start)
                attempt.hopeless = question.expected(position) == self.wholly_wrong
        return attempt
