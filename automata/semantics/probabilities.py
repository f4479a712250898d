"""Probabilistic machines: the probability of a string, and the check that each state's sum to 1."""

import math

from hardwire.automata.machine import END, Machine
from hardwire.automata.moves import Accept, Move
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote
from hardwire.base.strings import String

_SUM_SLACK = 1e-9


def log_probability(machine: Machine, string: String, end: bool) -> float:
    rows, state, terms = machine.scores or machine.distributions, machine.starts[0], []
    for symbol in (*string, *[END] * end):
        if symbol not in rows[state]:
            return -math.inf
        terms.append(math.log(rows[state][symbol]))
        state = machine.delta[state, symbol][0].target if symbol else state
    return math.fsum(terms)


def require_distributions(machine: Machine) -> None:
    """Raises unless each state's probabilities, that of stopping included, sum to 1."""
    rows: dict[str, dict[str | None, Move | Accept]] = {state: {} for state in machine.states}
    for part in machine.parts:
        state, symbol = (part.source, part.symbol) if isinstance(part, Move) else (part.state, END)
        if symbol in rows[state]:
            what = quote(symbol) if symbol else "stopping"
            cause = f"state {quote(state)} gives {what} a probability twice"
            raise HardwireError(cause, machine.place(rows[state][symbol]), machine.place(part))
        rows[state][symbol] = part
    for state, row in rows.items():
        total = math.fsum(min(part.probability or 0, 1e9) for part in row.values())
        if not abs(total - 1) <= _SUM_SLACK:
            cause = f"the probabilities of state {quote(state)} sum to {total:.12g}, not 1"
            hint = "each symbol of a move gets its probability, and `stop` counts too"
            if abs(total - 1) < 0.011:
                hint = "write a ratio, such as 1/3, where a decimal would be rounded"
            if machine.scores:
                hint = "--rescale divides each context's probabilities by their sum"
                raise HardwireError(cause, machine.place(), hint=hint)
            entering = (move for move in machine.moves if move.target == state)
            blamed = next(iter(row.values()), None) or next(entering, None)
            raise HardwireError(cause, machine.place(blamed), hint=hint)
