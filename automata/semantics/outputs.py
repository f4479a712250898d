"""Machines with outputs: their Moore form, and the check that a string has at most one output."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import combinations

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move, allowed_signs, allows_top
from hardwire.base import limits
from hardwire.base.errors import HardwireError, suggestion
from hardwire.base.names import Names, quote
from hardwire.base.walks import walk


def moore_form(machine: Machine) -> Machine:
    """Moves each `emit` to its target: the copy q/v of a state q is entered by emitting v."""
    entries: dict[str, dict[str | None, int]] = defaultdict(dict)  # output -> a line that emits it
    entries[machine.starts[0]][None] = 0
    for move in machine.moves:
        entries[move.target].setdefault(move.output, move.line)
    fresh = Names(machine.states).fresh
    copies = {
        state: {v: state if v is None else fresh(f"{state}/{v}") for v in entries[state] or [None]}
        for state in machine.states
    }
    limits.MOVES.check(sum(len(copies[move.source]) for move in machine.moves), machine.place())
    moves = tuple(
        Move(copy, copies[m.target][m.output], m.symbol, m.guards, m.actions, m.line)
        for m in machine.moves
        for copy in copies[m.source].values()
    )
    accepting = [replace(a, state=c) for a in machine.accepting for c in copies[a.state].values()]
    accepting += (
        Accept(copies[state][value], line=line, output=value)
        for state, values in entries.items()
        for value, line in values.items()
        if value is not None
    )
    kind = "moore" if machine.kind == "mealy" else machine.kind
    try:
        return replace(machine, kind=kind, moves=moves, accepting=tuple(accepting))
    except HardwireError as error:  # it shows the copies, and the user wrote the originals
        written = {part.line: part for part in reversed(machine.parts) if part.line}
        places = (machine.place(written.get(place.line)) for place in error.places)
        raise type(error)(error.cause, *places, hint=error.hint) from None


def require_one_output(machine: Machine) -> None:
    """Raises unless the outputs are declared, and each string has one run and one output."""
    declared = set(machine.outputs)
    limits.OUTPUTS.check(len(declared), machine.place())
    if len(declared) != len(machine.outputs) or "" in declared or not declared:
        raise HardwireError("the outputs must be listed, each once, none empty", machine.place())
    for part in machine.parts:
        if part.output not in declared and (part.output is not None or isinstance(part, Accept)):
            hint = suggestion(str(part.output), machine.outputs, "outputs")
            cause = f"unknown output {quote(str(part.output))}"
            raise HardwireError(cause, machine.place(part), hint=hint)
    # The Moore form is checked as it is built. A Mealy machine's outputs cannot clash.
    if machine.kind != "mealy" and machine.moore is machine:
        _require_exclusive(machine)


def _require_exclusive(machine: Machine) -> None:
    """Two parts of a state clash if both can apply, and they may read alike or answer apart.

    An empty move counts as all that empty moves lead on to, whatever their guards.
    """
    parts: dict[str, list[Move | Accept]] = defaultdict(list)
    for part in machine.parts if machine.kind == "pda" else machine.accepting:
        parts[part.source if isinstance(part, Move) else part.state].append(part)

    def empty_moves(state: str) -> list[str]:
        return [move.target for move in machine.delta.get((state, None), ())]

    @cache
    def ahead(part: Move | Accept) -> tuple[frozenset[str], frozenset[str]]:
        """The symbols that it may read, and the outputs that it may give before that."""
        found = [part]
        if isinstance(part, Move) and part.symbol is None:
            found = [p for state in walk([part.target], empty_moves) for p in parts.get(state, ())]
        symbols = (p.symbol for p in found if isinstance(p, Move) and p.symbol)
        return frozenset(symbols), frozenset(p.output for p in found if p.output)

    @cache
    def tops(part: Move | Accept) -> frozenset[str | None]:
        pops = isinstance(part, Move) and part.stack_effect()[0]
        cells = machine.stack_symbols if pops else (*machine.stack_symbols, None)
        return frozenset(top for top in cells if allows_top(part.guards, top))

    for rivals in parts.values():
        by_symbol: dict[str | None, list[Move | Accept]] = defaultdict(list)
        for part in dict.fromkeys(rivals) if rivals[1:] else ():
            symbols, outputs = ahead(part)
            for key in (*sorted(symbols), *[None] * bool(outputs)):
                by_symbol[key].append(part)
        for symbol, group in by_symbol.items():
            for a, b in combinations(group, 2):
                if not (tops(a) & tops(b) and all(allowed_signs(a.guards + b.guards).values())):
                    continue
                if symbol is not None:
                    raise machine.conflict(a, b, "a machine with outputs must be deterministic")
                if len(ahead(a)[1] | ahead(b)[1]) > 1:
                    places = machine.place(a), machine.place(b)
                    raise HardwireError("two outputs can both apply", *places)
