"""What the checker requires of an invariant before it looks at any obligation."""

import math
from collections.abc import Iterable
from itertools import chain

from hardwire.automata.machine import Machine
from hardwire.verify.checker.certificate import MOST_STRIDE, Invariant, Rejected, require
from hardwire.verify.checker.setting import Setting


def beyond_nodes(setting: Setting) -> str:
    """Why nodes cannot answer this question, if they cannot."""
    try:
        equations = setting.equations
    except Rejected as rejection:
        return str(rejection)
    hinged = len(equations.cells) and not equations.gated
    if setting.network.decision.rival == "softmax" and hinged and setting.machine.counters:
        return "there is no rule for a softmax over ReLU counters"
    if equations.stack and (equations.graph.before or equations.graph.after):
        return "there is no rule for a Stack-RNN with start or end tokens"
    return ""


def check_doomed(states: list[str], machine: Machine) -> None:
    doomed = set(states)
    require(not any(a.state in doomed for a in machine.accepting), "a doomed state accepts")
    escapes = (move.source in doomed and move.target not in doomed for move in machine.moves)
    require(not any(escapes), "a doomed state has a way out")


def check_form(invariant: Invariant, setting: Setting) -> None:
    require(not (obstacle := beyond_nodes(setting)), obstacle)
    equations = setting.equations
    machine, stack, width = setting.machine, equations.stack, len(equations.initial)
    length, kinds, links = invariant.max_length, invariant.kinds, invariant.links
    require(all(len(end) == width for end in invariant.rest), "its boxes have the wrong size")

    check_doomed(invariant.doomed, machine)

    cells = [link.cell for link in links]
    require(len(set(cells)) == len(cells), "a cell is linked twice")
    require(not links or length is not None, "no cell counts for ever")
    if stack and (depth := stack.data["depth"]):
        require(length is not None and length <= depth, "the network's stack may overflow")
    for link in links:
        require(link.cell < len(equations.cells), "a link names no cell")
        require(link.counter in machine.counters, "a link names no counter")
        require(link.slope and math.isfinite(link.slope + link.offset), "a link has no slope")

    require(kinds and (stack or len(kinds) == 1), "its kinds of cell do not fit")
    zero = (0,) * equations.stack_width
    bottom = kinds[0].word, kinds[0].lo, kinds[0].hi, kinds[0].under
    require(bottom == ((), zero, zero, [0]), "kind 0 is not the empty stack")
    require(not kinds[0].counts, "the empty stack counts")
    for kind in kinds:
        require(not kind.counts or len(machine.counters) == 1, "a stack keeps one count")
        require(len(kind.lo) == len(kind.hi) == len(zero), "a kind of cell has the wrong size")
        require(all(0 <= end <= 1 for end in kind.lo + kind.hi), "a kind of cell is not in [0, 1]")
        require(all(below < len(kinds) for below in kind.under), "a kind of cell is missing")
        require(not (kind.word and machine.is_finite), "a finite machine's stack is not in hand")

    views, nodes, counters = invariant.views, invariant.nodes, len(machine.counters)
    configs = [held for view in views for held in view.configs]
    require({held.state for held in configs} <= set(machine.states), "a view names no state")
    registers = {view.registers for view in views}
    sizes = {*map(len, registers), *(len(held.counters) for held in configs)}
    require(sizes <= {counters}, "a view has the wrong number of counters")
    single = not counters or all(len(view.configs) <= 1 for view in views)
    require(single, "a view has two sets of counters")
    require(all(abs(r) <= invariant.clip for r in chain(*registers)), "a view is not clipped")
    require(all(view.top < len(kinds) for view in views), "a kind of cell is missing")

    require(nodes, "it has no nodes")
    require(all(node.view < len(views) for node in nodes), "a view is missing")
    even = (len(set(node.at)) == len(node.at) == len(node.lo) == len(node.hi) for node in nodes)
    require(all(even), "a box is ragged")
    require(_greatest(node.at for node in nodes) < width, "a box has the wrong size")
    edges = set(chain.from_iterable(node.edges for node in nodes))
    require(_greatest(edge.targets for edge in edges) < len(nodes), "a node is missing")
    require(all(edge.push < len(kinds) for edge in edges), "a kind of cell is missing")
    for updates in {edge.updates for edge in edges}:
        require(len(updates) == counters, "an edge has the wrong registers")
        require(keeps_stride(updates, invariant, machine), "a stride is too long")


def _greatest(lists: Iterable[Iterable[int]]) -> int:
    return max(set(chain.from_iterable(lists)), default=0)


def keeps_stride(
    updates: Iterable[tuple[int, int]], invariant: Invariant, machine: Machine
) -> bool:
    """The stride bounds what the network must hold, so a register with no link may move further."""
    linked = {link.counter for link in invariant.links}
    return all(
        abs(add) <= (invariant.stride if counter in linked else MOST_STRIDE)
        for counter, (_, add) in zip(machine.counters, updates, strict=True)
    )
