"""Keeping to the strings of a regular machine, or to their prefixes."""

from collections import defaultdict
from dataclasses import replace

from hardwire.automata.analysis.determinization import determinize
from hardwire.automata.analysis.graph import trim, useful_states
from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept
from hardwire.base import limits


def prefix_closure(machine: Machine) -> Machine:
    """A machine for the prefixes of the strings of `machine`."""
    if machine.kind not in ("dfa", "nfa", "pdfa"):
        machine = determinize(machine)
    useful = useful_states(machine)
    if useful <= {accept.state for accept in machine.accepting}:
        return machine
    return replace(trim(machine), accepting=tuple(Accept(s) for s in machine.states if s in useful))


def restricted(machine: Machine, regular: Machine) -> Machine:
    """The strings of `machine`, which may be of any kind, that `regular` accepts too."""
    machine, dfa = machine.support, minimize(regular)
    limits.MOVES.check(len(machine.moves) * len(dfa.states), machine.place())
    number = {state: n for n, state in enumerate(dfa.states)}
    arrows: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
    arrows[None] = [(n, n) for n in number.values()]
    for move in dfa.moves:
        arrows[move.symbol].append((number[move.source], number[move.target]))
    return replace(
        machine,
        starts=tuple(f"{number[dfa.starts[0]]} {state}" for state in machine.starts),
        accepting=tuple(
            replace(accept, state=f"{number[final.state]} {accept.state}")
            for accept in machine.accepting
            for final in dfa.accepting
        ),
        moves=tuple(
            replace(move, source=f"{source} {move.source}", target=f"{target} {move.target}")
            for move in machine.moves
            for source, target in arrows[move.symbol]
        ),
    )
