"""What the arrows alone say about a machine, guards aside."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from hardwire.automata.machine import Machine
from hardwire.base.strings import String
from hardwire.base.walks import walk

_Node = TypeVar("_Node", bound=Hashable)


def reached(arrows: Iterable[tuple[_Node, _Node]], origins: Iterable[_Node]) -> set[_Node]:
    """`origins`, and all that paths lead to from them.

    Every machine that loads comes here, and networkx would take longer to import than it to run.
    """
    after = defaultdict(list)
    for source, target in arrows:
        after[source].append(target)
    return set(walk(origins, after.__getitem__))


def path_to(parents: Mapping[_Node, tuple[_Node, str]], start: _Node, node: _Node) -> String:
    """The symbols from `start` to `node`, given the node and the symbol before each."""
    symbols = []
    while node != start:
        node, symbol = parents[node]
        symbols.append(symbol)
    return tuple(reversed(symbols))


def reachable_states(machine: Machine) -> set[str]:
    return reached(((move.source, move.target) for move in machine.moves), machine.starts)


def useful_states(machine: Machine) -> set[str]:
    """The states on some path of arrows from a start to acceptance, in the Moore form."""
    machine = machine.moore
    backwards = ((move.target, move.source) for move in machine.moves)
    return reachable_states(machine) & reached(backwards, (a.state for a in machine.accepting))


def doomed_states(machine: Machine) -> list[str]:
    """The states that arrows lead to from a start, and from which none lead to acceptance."""
    return sorted(reachable_states(machine.moore) - useful_states(machine))


def trim(machine: Machine) -> Machine:
    """The same language without the useless states, though every start stays."""
    machine, useful = machine.support, useful_states(machine)
    moves = tuple(m for m in machine.moves if m.source in useful and m.target in useful)
    accepting = tuple(accept for accept in machine.accepting if accept.state in useful)
    return replace(machine, moves=moves, accepting=accepting)
