"""An attempt whose steps also move registers, or push and pop the cells of a stack."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache, partial
from itertools import compress, islice

import numpy as np

from hardwire.verify.checker.certificate import CellKind, Edge
from hardwire.verify.checker.domains.boxes import Batch
from hardwire.verify.checker.memory.stack import may_be_on_top
from hardwire.verify.checker.rules.wellformed import keeps_stride
from hardwire.verify.checker.views import NO_REGISTERS, Case, Updates, updated
from hardwire.verify.prover.fixpoint import Closure
from hardwire.verify.prover.memory import Memory, Value
from hardwire.verify.prover.pieces import follows_in_pieces, step_in_pieces
from hardwire.verify.prover.plan import Goal, Plan, Stuck
from hardwire.verify.prover.successors import Word


class MemoryClosure(Closure):
    def __init__(self, goal: Goal, plan: Plan) -> None:
        super().__init__(goal, plan)
        self.memory = Memory(self.stepper, self.successors, plan)
        self.kinds: dict[tuple[Word, tuple[float, ...]], int] = {}
        self.topped: dict[int, set[int]] = defaultdict(set)  # stepped nodes, by their top's kind
        self._kind, self._edge = cache(self._kind_of), cache(Edge)
        self._absorbed: dict[Hashable, tuple[int, ...]] = {}

    def _twin_key(self, number: int) -> Hashable:
        """No node has a twin: where it leads is known only once the network has been stepped."""
        return number

    def _step(self, block: list[int], boxes: Batch) -> None:
        views, successors = self.invariant.views, self.successors
        pairs = [(row, a) for row in range(len(block)) for a in range(len(self.symbols))]
        sources = [self.nodes[block[row]].view for row, _ in pairs]

        def taken(edges: list[int]) -> tuple[Batch, list[int]]:
            tokens = [self.stepper.tokens[self.symbols[pairs[e][1]]] for e in edges]
            return boxes.rows(np.array([pairs[e][0] for e in edges])), tokens

        def run(edges: list[int], cases: list[Case]) -> Batch:
            (chosen, tokens), tops = taken(edges), [views[sources[e]].top for e in edges]
            return step_in_pieces(self.stepper, chosen, cases, tops, tokens)

        edges = list(range(len(pairs)))
        updates: list[Updates] = [()] * len(pairs)
        cases = [NO_REGISTERS] * len(pairs)
        if self.goal.machine.counters:
            asked = [(sources[e], self.symbols[pairs[e][1]]) for e in edges]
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
                self.at = block[pairs[e][0]], self.symbols[pairs[e][1]]
                raise Stuck("the ReLU units may not count exactly")

        for number in block:
            del self.pending[number]
            self.topped[views[self.nodes[number].view].top].add(number)
        pushed = self.memory.pushes(results)
        pushes, places = [0] * len(pairs), []
        for row, (e, case) in enumerate(zip(edges, cases, strict=True)):
            number, symbol = self.at = block[pairs[e][0]], self.symbols[pairs[e][1]]
            top, kinds = views[sources[e]].top, self.invariant.kinds
            if row in pushed:
                pushes[e] = self._kind(successors.word(sources[e], symbol), pushed[row], top)
            tops = (pushes[e],) if pushes[e] else tuple(kinds[top].under)
            if self.plan.marker is not None and successors.survives(sources[e], symbol):
                registers = updated(case.near, updates[e])
                tops = tuple(top for top in tops if may_be_on_top(kinds[top], registers))
            after = (sources[e], case, symbol, updates[e], pushes[e], tops)
            places.append(
                (successors.after(*after) if tops else (), self._later(self.nodes[number]))
            )
        self.leaks |= self.stepper.leaks(
            results, [updates[e] for e in edges], [pushes[e] for e in edges]
        )

        found, changed = self._absorb(self.stepper.state(results), places)
        listed: list[tuple[int, ...]] = [()] * len(pairs)
        for e, targets in zip(edges, found, strict=True):
            listed[e] += targets
        made, count = list(map(self._edge, updates, pushes, listed)), len(self.symbols)
        rows = [[made[at + n] for n in self._classes] for at in range(0, len(made), count)]
        self._record(block, rows, changed)

    def _absorb(
        self, boxes: Batch, places: list[tuple[tuple[int, ...], int]]
    ) -> tuple[list[tuple[int, ...]], list[int]]:
        """As `Table.absorb`, for boxes that go to several views. Most have been there before."""
        shared = hash(np.concatenate([*boxes.base, boxes.columns]).tobytes())
        hashes = [hash(row.tobytes()) + shared for row in np.hstack(boxes.part)]
        keys = list(zip(hashes, places, strict=True))
        fresh = {key: row for row, key in enumerate(keys) if key not in self._absorbed}
        pairs = [
            (row, (view, later)) for (_, (views, later)), row in fresh.items() for view in views
        ]
        targets, changed = list[int](), list[int]()
        if pairs:
            rows, each = zip(*pairs, strict=True)
            targets, changed = self.table.absorb(boxes.rows(np.array(rows)), each)
        found = iter(targets)
        self._absorbed |= {key: tuple(islice(found, len(key[1][0]))) for key in fresh}
        return [self._absorbed[key] for key in keys], changed

    def _kind_of(self, word: Word, value: Value, top: int) -> int:
        """The kind of a cell that is pushed on one of kind `top`. It is widened to fit."""
        kinds, (lo, hi) = self.invariant.kinds, value
        cell = tuple(round((a + b) / (2 * self.plan.grid)) for a, b in zip(lo, hi, strict=True))
        number = self.kinds.setdefault((word, cell), len(kinds))
        if number == len(kinds):
            kinds.append(CellKind(word, lo, hi, [], self.memory.counts(lo)))
        kind = kinds[number]
        lo, hi = tuple(map(min, lo, kind.lo)), tuple(map(max, hi, kind.hi))
        if (lo, hi) != (kind.lo, kind.hi) or top not in kind.under:
            kinds[number] = CellKind(word, lo, hi, sorted({*kind.under, top}), kind.counts)
            self.pending |= dict.fromkeys(sorted(self.topped.pop(number, ())))
        return number
