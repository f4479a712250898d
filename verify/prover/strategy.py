"""Which attempts to make, from the cheapest up."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.memory import drift
from hardwire.verify.prover.fixpoint import Closure
from hardwire.verify.prover.links import observed_links
from hardwire.verify.prover.memory_fixpoint import MemoryClosure
from hardwire.verify.prover.plan import Attempt, Goal, Plan

_TOLERANCES = (2**-20, 2**-12, 2**-8, 2**-6, 2**-4, 0.125, 0.1875, 0.25, 0.3125, 0.375, 0.5)
_CLIPS = (1, 2, 3)
_GRIDS = (8, 1, 2**-1, 2**-2, 2**-3, 2**-4, 2**-6, 2**-8)
_REFINING_WORK = 2**20  # coordinates of boxes stepped in one attempt
_COUNTING = "a cell may outgrow the integers that the dtype holds"
_DRIFTING = "the gates are not exact, and the memory may drift too far"


def close(goal: Goal, plan: Plan) -> Attempt:
    has_memory = goal.machine.counters or goal.equations.stack
    return (MemoryClosure if has_memory else Closure)(goal, plan).run()


def attempts(goal: Goal) -> Iterator[list[Attempt]]:
    """For each plan, attempts whose invariants hold to their `max_length`, drift included."""
    hopeless: list[Plan] = []
    for plan in _plans(goal):
        if replace(plan, clip=1) in hopeless:
            continue
        attempt = close(goal, plan)
        closed = not attempt.failure
        if drift.is_exact(attempt.leaks):
            _end_at(attempt, drift.exact_length(attempt.invariant, goal.arithmetic), _COUNTING)
            yield [attempt]
        else:
            yield list(_drifting(goal, plan, attempt))
        if closed:
            return  # only the arithmetic limits this plan, and it would limit any other
        hopeless += [replace(plan, clip=1)] * attempt.hopeless


def refinements(goal: Goal) -> Iterator[list[Attempt]]:
    """More, and smaller, boxes for each state of a finite machine."""
    if not goal.equations.stack:
        steps = _REFINING_WORK // (len(goal.equations.initial) * len(goal.machine.alphabet))
        for grid in _GRIDS:
            yield [attempt := close(goal, Plan(grid=grid, nodes_a_view=steps, steps=max(1, steps)))]
            if attempt.hopeless or (attempt.crowded and grid < 1):
                return


def _end_at(attempt: Attempt, length: int | None, reason: str) -> None:
    if length is not None and length <= attempt.reach:
        attempt.invariant.max_length, attempt.failure, attempt.lead = length, reason, None
        attempt.wears_out = True


def _drifting(goal: Goal, plan: Plan, first: Attempt) -> Iterator[Attempt]:
    """More tolerance lets the drift run longer, until the boxes grow too wide: bisects for that."""
    from hardwire.verify.smt.lengths import longest_drift

    # An attempt that failed with no tolerance at all is repeated once, for the little it shows.
    low, high = (3, 4) if first.failure else (0, len(_TOLERANCES))
    leaks = first.leaks
    while low < high:
        middle = (low + high) // 2
        tolerant = structs.replace(first.invariant, tolerance=_TOLERANCES[middle])
        hoped = longest_drift(leaks, tolerant, goal.arithmetic)
        attempt = close(goal, replace(plan, tolerance=_TOLERANCES[middle], length=hoped))
        if attempt.reach < hoped:
            high = middle
        else:
            low, leaks = middle + 1, attempt.leaks
        allowed = longest_drift(attempt.leaks, attempt.invariant, goal.arithmetic)
        _end_at(attempt, min(hoped, allowed), _DRIFTING)
        yield attempt


def _plans(goal: Goal) -> Iterator[Plan]:
    machine, network, equations = goal.machine, goal.network, goal.equations
    hints, counts = network.metadata.hints, machine.counters and len(equations.cells)
    if counts and equations.gated:
        if network.metadata.machine and not hints.links:
            yield Plan()  # compiled to count nothing, so a cell that seems to would mislead
        length = 2**goal.arithmetic.bits if goal.arithmetic.bits < 32 else 2**53 - 1
        cells = {link.cell: link for link in hints.links if link.cell < len(equations.cells)}
        hinted = tuple(
            link
            for link in cells.values()
            if link.counter in machine.counters
            and link.slope
            and link.offset == equations.initial[equations.cells[link.cell]]
        )
        yield from (
            Plan(hinted, dict(hints.scales), clip=clip, length=length) for clip in _CLIPS if hinted
        )
        try:
            observed = observed_links(goal)
        except MayOverflow:
            observed = ()
        if observed != hinted or not hinted:
            yield from (Plan(observed, clip=c, length=length if observed else None) for c in _CLIPS)
    elif counts and not equations.gated and hints.links:
        yield from _hinge_plans(goal)
    elif len(machine.counters) == 1 and hints.tally in range(equations.stack_width):
        yield Plan(scales=dict(hints.scales), marker=hints.tally)
    elif equations.stack and not machine.is_finite:
        simple = all(move.symbol is not None and len(move.actions) < 2 for move in machine.moves)
        yield from (
            Plan(block=b) for b in dict.fromkeys([hints.block, *((1,) if simple else (1, 2, 3))])
        )
    else:
        if machine.depth is not None and not network.metadata.foreign:
            # A shift register is left full of anything.
            yield from (Plan(pools_dead=True, hulls=hulls) for hulls in (True, False))
        yield Plan()


def _hinge_plans(goal: Goal) -> Iterator[Plan]:
    """From the length that the file hopes for down, since sums that are too long are not exact."""
    metadata, room = goal.network.metadata, 2 ** min(goal.arithmetic.bits, 52)
    links = tuple(
        link
        for link in {link.cell: link for link in metadata.hints.links}.values()
        if link.cell < len(goal.equations.cells) and link.counter in goal.machine.counters
        if 1 <= abs(link.slope) <= 2**8 and abs(link.offset) <= 2**8
    )
    clip = 1 + max((int(abs(link.offset / link.slope)) for link in links), default=0)
    clip = max(clip, 2) if metadata.hints.scales else clip  # a counter that lags is off by a step
    longest = min(metadata.max_length or room, room // 2)
    for length in filter(None, (longest, longest >> 2, longest >> 6)):
        yield Plan(links, dict(metadata.hints.scales), clip=clip, length=length)
