"""Machine -> the text of a machine file, which parses back to an equal machine."""

from itertools import groupby

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move
from hardwire.base.names import quote


def _statement(keyword: str, names: tuple[str, ...]) -> str:
    return " ".join([keyword, *map(quote, names)])


def _all_but_symbol(m: Move) -> tuple[object, ...]:
    return m.source, m.target, m.guards, m.actions, m.probability, m.output, m.symbol is None


def header_lines(machine: Machine) -> list[str]:
    """The statements that mention no state."""
    lines = [_statement(machine.kind, (machine.name,)), _statement("alphabet", machine.alphabet)]
    if machine.outputs:
        lines.append(_statement("outputs", machine.outputs))
    if machine.counters:
        lines.append(_statement("counters", machine.counters))
    if machine.depth is not None:
        lines.append(f"depth {machine.depth}")
    return lines


def format_machine(machine: Machine) -> str:
    lines = header_lines(machine)
    if set(machine.states) != {s for move in machine.moves for s in (move.source, move.target)}:
        # The parser takes a state that is in no move for a typo, unless it is declared.
        lines.append(_statement("states", machine.states))
    lines.append(_statement("start", machine.starts))
    for _, group in groupby(machine.accepting, lambda a: (a.guards, a.probability, a.output)):
        accepts = list(group)
        lines.append(accepts[0].text([accept.state for accept in accepts]))
    lines.append("")
    for _, run in groupby(machine.moves, _all_but_symbol):
        moves = list(run)
        lines.append(moves[0].text([move.symbol for move in moves if move.symbol is not None]))
    return "\n".join(lines).rstrip("\n") + "\n"
