"""Picks the exact engine that suits a machine."""

from collections.abc import Iterable
from typing import Any, Protocol

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move, StackTest
from hardwire.automata.semantics.graph_structured_stack import SharedStacks
from hardwire.automata.semantics.interpreter import Interpreter


class Engine(Protocol):
    """A state is hashable and immutable, and is falsy once no run is left alive."""

    @property
    def start(self) -> Any: ...

    def step(self, state: Any, symbol: str, /) -> Any: ...

    def accepting(self, state: Any, /) -> bool: ...

    def accepts(self, string: Iterable[str], /) -> bool: ...


def engine(machine: Machine) -> Engine:
    """Lists configurations one by one, unless there could be more of them than any bound."""
    unbounded = machine.kind == "pda" and not machine.is_finite and not machine.outputs
    return SharedStacks(machine) if unbounded and may_choose(machine) else Interpreter(machine)


def may_choose(machine: Machine) -> bool:
    """False only if there is no empty move, and rival moves each ask for a top of their own."""
    return any(
        symbol is None or (len(moves) > 1 and len({*map(_wanted, moves)} - {None}) < len(moves))
        for (_, symbol), moves in machine.delta.items()
    )


def _wanted(move: Move) -> StackTest | None:
    return next((g for g in move.guards if isinstance(g, StackTest) and g.equal), None)
