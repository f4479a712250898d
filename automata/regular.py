"""Algorithms on machines with finitely many configurations."""

from hardwire.automata.interpreter import Configs, Interpreter
from hardwire.automata.machine import Accept, Machine, Move
from hardwire.base import limits
from hardwire.base.names import quote
from hardwire.base.progress import tick


def determinize(machine: Machine) -> Machine:
    """The subset construction. Each state is named after the configurations that it stands for."""
    if machine.kind == "dfa":
        return machine
    interpreter = Interpreter(machine)
    names = {interpreter.start: _name(interpreter.start)}
    subsets, moves = [interpreter.start], []
    for subset in subsets:
        tick(f"determinising: {len(subsets):,} states")
        for symbol in machine.alphabet:
            if after := interpreter.step(subset, symbol):
                if after not in names:
                    names[after] = _name(after)
                    subsets.append(after)
                moves.append(Move(names[subset], names[after], symbol))
        limits.STATES.check(len(subsets), machine.place())
        limits.MOVES.check(len(moves), machine.place())
    accepting = tuple(Accept(names[subset]) for subset in subsets if interpreter.accepting(subset))
    start = (names[interpreter.start],)
    return Machine(
        "dfa", machine.name, machine.alphabet, start, accepting, tuple(moves), source=machine.source
    )


def _name(configs: Configs) -> str:
    names = (" ".join(map(quote, (config.state, *config.stack.word()))) for config in configs)
    return ", ".join(sorted(names))
