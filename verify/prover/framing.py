"""An invariant before its nodes are found, and the tidying of one whose nodes have been."""

from hardwire.automata.analysis.graph import doomed_states, trim
from hardwire.automata.moves import allowed_signs
from hardwire.verify.checker.certificate import MOST_STRIDE, UNBOUNDED, CellKind, Edge, Invariant
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.memory.kinds import stepper_for
from hardwire.verify.prover.plan import MOST_UNROLLED, Goal, Plan
from hardwire.verify.prover.widening import with_slack

Parents = dict[int, tuple[int, str]]  # the node and symbol before each, on a shortest path


def dated(invariant: Invariant, alphabet: tuple[str, ...]) -> Parents:
    """Sets each node's `first` by its shortest path. Gives the nodes in that order."""
    nodes, order, parents = invariant.nodes, [0], {0: (0, "")}
    for number in order:
        for symbol, edge in zip(alphabet, nodes[number].edges, strict=False):
            for target in edge.targets:
                if target not in parents:
                    parents[target] = number, symbol
                    nodes[target].first = nodes[number].first + 1
                    order.append(target)
    return parents


def keep_only(invariant: Invariant, kept: list[int]) -> None:
    """Drops the nodes that widening has cut off."""
    if len(kept) < len(invariant.nodes):
        renumbered = {number: new for new, number in enumerate(kept)}
        invariant.nodes = [invariant.nodes[number] for number in kept]
        for node in invariant.nodes:
            node.edges = [
                Edge(edge.updates, edge.push, tuple(renumbered[t] for t in edge.targets))
                for edge in node.edges
            ]


def empty_invariant(goal: Goal, plan: Plan) -> Invariant:
    machine, zero = goal.machine, (0.0,) * goal.equations.stack_width
    # Each unit of stride shortens the proof, so only what a cell has to follow may count.
    live = trim(machine).moves if machine.counters else ()
    moves = [move for move in live if all(allowed_signs(move.guards).values())]
    strides = [
        -(-abs(move.effect(counter)[1]) // plan.scales.get(counter, 1))
        for counter in {link.counter for link in plan.links} or machine.counters
        for move in moves
    ]
    initial = goal.equations.initial.tolist()
    invariant = Invariant(
        min_length=min(goal.min_length, MOST_UNROLLED),
        max_length=plan.length,
        doomed=doomed_states(machine),
        clip=plan.clip,
        stride=min(max([1, *strides]), MOST_STRIDE),
        tolerance=plan.tolerance,
        links=[],
        kinds=[CellKind((), zero, zero, [0])],
        rest=(initial, initial),
        views=[],
        nodes=[],
    )
    # In a one-hot control any state after the first differs from every other in few units.
    stepper = stepper_for(goal.equations, goal.arithmetic, invariant, ())
    try:
        rest = stepper.state(stepper.step(stepper.inputs(stepper.initial(), [], [0], [0])))
        lo, hi = with_slack(rest.hull().base)
    except MayOverflow:
        lo, hi = goal.equations.initial.copy(), goal.equations.initial.copy()
    linked = goal.equations.cells[[link.cell for link in plan.links]]
    lo[linked], hi[linked] = -UNBOUNDED, UNBOUNDED
    invariant.rest, invariant.links = (lo.tolist(), hi.tolist()), list(plan.links)
    return invariant
