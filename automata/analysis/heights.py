"""A stack of one symbol is a counter."""

from dataclasses import replace

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Add, CounterTest, Guard, StackTest, allows_top
from hardwire.base.errors import HardwireError

_HEIGHT = "height"


def with_height_counted(machine: Machine) -> Machine:
    """The counter machine with a PDA's runs, if it plainly has one, and otherwise `machine`.

    The PDA must have one stack symbol, no choice and no empty move, and pop at most one at a time.
    """
    if machine.kind != "pda" or machine.is_finite or machine.counters or machine.starts[1:]:
        return machine
    plain = all(move.symbol is not None and move.stack_effect()[0] <= 1 for move in machine.moves)
    if len(machine.stack_symbols) != 1 or not plain:
        return machine
    (symbol,) = machine.stack_symbols

    def tests(guards: tuple[Guard, ...]) -> tuple[Guard, ...]:
        """Rules out the empty stack if a guard fails on it, and likewise all others."""
        return tuple(
            CounterTest(_HEIGHT, relation)
            for top, relation in ((None, ">"), (symbol, "=="))
            if not allows_top(guards, top)
        )

    moves = []
    for move in machine.moves:
        pops, word = move.stack_effect()
        guards = tests(move.guards + (StackTest(equal=False),) * pops)
        moves.append(replace(move, guards=guards, actions=(Add(_HEIGHT, len(word) - pops),)))
    accepting = tuple(replace(a, guards=tests(a.guards)) for a in machine.accepting)
    try:
        return replace(
            machine, kind="counter", counters=(_HEIGHT,), moves=tuple(moves), accepting=accepting
        )
    except HardwireError:  # two moves can both apply
        return machine
