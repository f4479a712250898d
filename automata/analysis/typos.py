"""Warnings of what is legal in a machine, but is probably a slip of its author's."""

import warnings

from hardwire.automata.analysis.graph import reachable_states
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move, StackTest
from hardwire.base.errors import HardwireWarning, Place, listing
from hardwire.base.names import quote


def warn_of_typos(machine: Machine) -> None:
    """Warns of unreachable states, and of stack symbols that are tested but never pushed."""

    def warn(part: Move | Accept, cause: str) -> None:
        warnings.warn(f"{Place(machine.source, part.line)}: {cause}", HardwireWarning, stacklevel=4)

    parts = machine.parts
    reachable = reachable_states(machine)
    if lost := [state for state in machine.states if state not in reachable]:
        first = next(
            p for p in parts if (p.source if isinstance(p, Move) else p.state) not in reachable
        )
        warn(first, f"unreachable from the start: {listing(lost)}")
    known = set(machine.stack_symbols)
    for part in parts:
        for guard in part.guards:
            if isinstance(guard, StackTest) and guard.symbol and guard.symbol not in known:
                known.add(guard.symbol)
                warn(part, f"the stack symbol {quote(guard.symbol)} is never pushed")
