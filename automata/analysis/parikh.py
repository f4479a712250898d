"""Counters that a string's symbol counts determine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote
from hardwire.base.walks import walk


@dataclass(frozen=True)
class CountTerm:
    """A weighted sum of symbol counts, as in counting logics: a linear form on Parikh vectors.

    A counter is its term plus its state's shift. Shifts take in machines that leave a symbol
    uncounted on the way into a state.
    """

    name: str
    steps: tuple[int, ...]  # in the order of the alphabet
    shifts: Mapping[str, int] = field(default_factory=dict)


def count_term(machine: Machine, counter: str) -> CountTerm:
    """`machine` is trimmed. Raises HardwireError with the moves that stand in the way."""
    name, setters = quote(counter), dict[str | None, Move]()
    leaving: dict[str, list[Move]] = {}
    # A loop leaves the shift as it is, so it settles its symbol's step.
    for move in sorted(machine.moves, key=lambda move: move.source != move.target):
        if move.effect(counter)[0]:
            raise HardwireError(f"{name} is reset", machine.place(move))
        setters.setdefault(move.symbol, move)
        leaving.setdefault(move.source, []).append(move)
    steps = {symbol: move.effect(counter)[1] for symbol, move in setters.items()}

    shifts = {machine.starts[0]: 0}
    for state in walk(shifts, lambda state: (move.target for move in leaving.get(state, ()))):
        for move in leaving.get(state, ()):
            shift = shifts[state] + move.effect(counter)[1] - steps[move.symbol]
            if shifts.setdefault(move.target, shift) != shift:
                odd = move
                if shift == shifts[state]:  # this move is as usual, so an earlier one was not
                    odd = next(m for m in machine.moves if m.effect(counter)[1] != steps[m.symbol])
                cause = f"the update of {name} depends on more than the symbol"
                raise HardwireError(cause, machine.place(setters[odd.symbol]), machine.place(odd))
    return CountTerm(name, tuple(steps.get(symbol, 0) for symbol in machine.alphabet), shifts)
