"""One attempt: steps nodes, breadth first, until every successor lies in a node or one fails."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache, reduce
from itertools import compress, islice

import numpy as np

from hardwire.automata.analysis.graph import path_to
from hardwire.base.collector import uncollected
from hardwire.base.limits import LimitError
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import Edge, Node
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.memory import drift
from hardwire.verify.checker.memory.kinds import stepper_for
from hardwire.verify.checker.rules.invariant import MANY
from hardwire.verify.prover.framing import dated, empty_invariant, keep_only
from hardwire.verify.prover.plan import Attempt, Crowded, Goal, Plan, Stuck
from hardwire.verify.prover.successors import Successors
from hardwire.verify.prover.widening import Table
from hardwire.verify.specification import Demand

_MOST_ROUNDS = 256
_MOST_NODES = 500_000
_EXACT_CROWD = 16  # times as many nodes while no box has grown, since the states may be few
_MOST_TWINS = 256  # in a block, whose boxes are dense


class Closure:
    """For proofs with no register and no stack cell. `MemoryClosure` adds those."""

    def __init__(self, goal: Goal, plan: Plan) -> None:
        self.goal, self.plan, self.alphabet = goal, plan, goal.machine.alphabet
        network = goal.equations.network
        self.invariant = empty_invariant(goal, plan)
        self.stepper = stepper_for(
            goal.equations, goal.arithmetic, self.invariant, goal.machine.counters
        )
        self.successors = Successors(goal, self.invariant, plan)
        self.symbols = goal.symbols
        places = {symbol: place for place, symbol in enumerate(self.symbols)}
        self._classes = [places[symbol] for symbol in goal.alike]
        self._tokens = np.array([self.stepper.tokens[symbol] for symbol in self.symbols], np.int64)
        self._entered: dict[int, int] = {}  # a symbol that leads into each node
        self._groups: dict[Hashable, tuple[int, Box]] = {}  # how many die alike, and their hull
        self._edge_to = cache(lambda target: Edge((), 0, (target,)))
        self.table, self.nodes = Table(self.stepper, plan), self.invariant.nodes
        self.crowd = len(network.units) + len(self.alphabet) + 32 + plan.nodes_a_view
        self.pending: dict[int, None] = {}  # nodes whose edges are missing or out of date
        self.judged: set[int] = set()  # nodes whose output is known to be right
        self.leaks: set[drift.Leak] = set()
        self.keys: dict[int, Hashable] = {}  # each node's `_twin_key`, as it joined a block
        self.edges: dict[Hashable, list[Edge]] = {}  # by those keys
        self.at: tuple[int, str | None] = 0, None  # the node and symbol being worked on
        self.wholly_wrong: Demand | None = None  # the answer that a whole box denies

    @uncollected()
    def run(self) -> Attempt:
        try:
            self.table.absorb(self.stepper.initial(), [(self.successors.start(), self._time(0))])
        except MayOverflow:
            self.invariant.max_length = -1
            return Attempt(self.invariant, self.leaks, "a sum may overflow on a start token")
        self.pending[0], steps, block = None, 0, [0]
        failure: Stuck | None = None
        try:
            while block := self._next_block():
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

    def _next_block(self) -> list[int]:
        """The first pending nodes, enough to fill a batch. A twin takes no room in it."""
        size, block = max(1, self.stepper.rows // len(self.symbols)), []
        size = self.stepper.rows if self.plan.hulls else size
        fresh: set[Hashable] = set()
        for number in islice(self.pending, max(size, _MOST_TWINS)):
            if (key := self._twin_key(number)) not in self.edges:
                if len(fresh) == size and key not in fresh:
                    break
                fresh.add(key)
            self.keys[number] = key
            block.append(number)
        return block

    def _twin_key(self, number: int) -> Hashable:
        """Equal for *twins*: nodes whose steps give the same boxes, at the same places."""
        node = self.nodes[number]
        try:
            if self.successors.matters(node.view):
                views = self.successors.row(node.view)
                return self.stepper.signature(node), views, self._later(node)
        except (Stuck, LimitError):
            pass  # raised again in its turn, once the node is judged
        return number

    def _later(self, node: Node) -> int:
        return self._time(node.first + 1) if node.early else -1

    def _step(self, block: list[int], boxes: Batch) -> None:
        """Nodes only ever grow, so edges that once held a node's steps hold those of its twins."""
        keys, count = [self.keys[number] for number in block], len(self.symbols)
        fresh: dict[Hashable, int] = {}
        for row, key in enumerate(keys):
            if key not in self.edges:
                fresh.setdefault(key, row)
        changed: list[int] = []
        if fresh:
            numbers, views = [block[row] for row in fresh.values()], []
            for number in numbers:
                self.at = number, None
                views.append(self.successors.row(self.nodes[number].view))
            later = np.array([self._later(self.nodes[number]) for number in numbers])
            boxes, after = boxes.rows(np.array(list(fresh.values()))), np.array(views)
            # Each step is numbered by its row and its symbol, and one may stand for several.
            steps = np.arange(after.size).reshape(after.shape)
            if self.plan.hulls:
                boxes = self._with_hulls(boxes, numbers, after, later, steps)
            taken, first, copies = np.unique(steps, return_index=True, return_inverse=True)
            rows, symbols = np.divmod(taken, count)
            places = [*zip(after.flat[first].tolist(), later[first // count].tolist(), strict=True)]
            targets, size = list[int](), self.stepper.rows
            for piece in (slice(at, at + size) for at in range(0, len(taken), size)):
                tick()
                tokens = self._tokens[symbols[piece]].tolist()
                results = self.stepper.step(boxes.rows(rows[piece]) + self.stepper.one_hot(tokens))
                found, grown = self.table.absorb(self.stepper.state(results), places[piece])
                targets += found
                changed += grown
            self._entered.update(zip(targets, symbols.tolist(), strict=True))
            made = np.fromiter(map(self._edge_to, targets), object)[copies[:, self._classes]]
            self.edges.update(zip(fresh, made.tolist(), strict=True))
        for number in block:
            del self.pending[number]
        self._record(block, [self.edges[key].copy() for key in keys], changed)

    def _with_hulls(
        self, boxes: Batch, numbers: list[int], after: Array, later: Array, steps: Array
    ) -> Batch:
        """Adds the hull of each large group that dies alike, and gives it their fatal `steps`.

        A group takes in the nodes of earlier blocks, so that it ends as the checker will have it.
        """
        views, groups = self.invariant.views, defaultdict(list)
        dead = [view for view in np.unique(after).tolist() if not views[view].configs]
        fatal = np.isin(after, dead)
        endings = np.column_stack([later, np.where(fatal, after, -1)])
        for row in np.flatnonzero(fatal.any(1)).tolist():
            groups[self._entered.get(numbers[row]), endings[row].tobytes()].append(row)
        hulls, count = list[Box](), len(self.symbols)
        for key, rows in groups.items():
            new = boxes.rows(np.array(rows)).hull().base
            size, old = self._groups.get(key, (0, new))
            hull = Box(np.minimum(old.lo, new.lo), np.maximum(old.hi, new.hi))
            self._groups[key] = size + len(rows), hull
            if size + len(rows) >= MANY:
                own = (len(boxes) + len(hulls)) * count + np.arange(count)
                steps[rows] = np.where(fatal[rows], own, steps[rows])
                hulls.append(hull)
        if not hulls:
            return boxes
        added = Box(*map(np.array, zip(*hulls, strict=True)))
        differs = ((added.lo != boxes.base.lo) | (added.hi != boxes.base.hi)).any(0)
        columns = np.union1d(boxes.columns, np.flatnonzero(differs))
        ends = zip(boxes.dense(columns), added.at(slice(None), columns), strict=True)
        return Batch(boxes.base, columns, Box(*map(np.vstack, ends)))

    def _record(self, block: list[int], edges: list[list[Edge]], changed: list[int]) -> None:
        for number, row in zip(block, edges, strict=True):
            self.nodes[number].edges = row
        self.pending |= dict.fromkeys(changed)
        self.judged.difference_update(changed)
        crowd = self.crowd * (1 if self.table.has_joined else _EXACT_CROWD)
        for number in changed:
            if self.table.crowd[self.nodes[number].view] > crowd or number > _MOST_NODES:
                self.at = number, None
                raise Crowded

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
