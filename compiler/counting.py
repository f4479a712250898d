"""A DFA or a simplified counter machine -> a circuit. A DFA is the case with no counters."""

from collections import defaultdict

from hardwire.automata.graph import useful_states
from hardwire.automata.machine import Guard, Machine, Move, allowed_signs
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote
from hardwire.compiler.circuit import Circuit, Clause, Counter, Signs
from hardwire.compiler.cover import Label, cover
from hardwire.compiler.signs import thresholds, union_of

_NOT_SIMPLIFIED = (
    "lstm takes counters that each symbol raises by 1, lowers by 1, resets or leaves alone; "
    "no target takes other counter machines"
)


def counting_circuit(machine: Machine) -> Circuit:
    kept = useful_states(machine)
    names = {state: quote(state) for state in machine.states}
    moves = [m for m in machine.moves if m.source in kept and m.target in kept]
    moves = [m for m in moves if not m.guards or all(allowed_signs(m.guards).values())]

    guards: dict[tuple[str, str, str], list[tuple[Guard, ...]]] = defaultdict(list)
    for move in moves:
        guards[move.source, move.target, str(move.symbol)].append(move.guards)
    arrows: dict[Label, list[tuple[str, str]]] = defaultdict(list)
    for (source, target, symbol), conjunctions in guards.items():
        for box in union_of(conjunctions):
            for signs in thresholds(box):
                arrows[Label(names[target], signs)].append((names[source], symbol))
    control = cover(arrows, names[machine.starts[0]], machine.place())

    conditions: dict[str, list[tuple[Guard, ...]]] = defaultdict(list)
    for accept in machine.accepting:
        if accept.state in kept:
            conditions[accept.state].append(accept.guards)
    accepting: dict[Signs, list[str]] = defaultdict(list)
    for state, conjunctions in conditions.items():
        for box in union_of(conjunctions):
            accepting[box] += control.into[names[state]]
    clauses = tuple(Clause(tuple(units), signs=box) for box, units in accepting.items())

    tested = {name for c in (*control.units.values(), *clauses) for name, _ in c.signs}
    counters = tuple(_counter(machine, moves, name) for name in machine.counters if name in tested)
    return Circuit(machine.alphabet, control.units, clauses, counters)


def _counter(machine: Machine, moves: list[Move], name: str) -> Counter:
    first: dict[str, Move] = {}
    for move in moves:
        resets, amount = move.effect(name)
        if abs(amount) > (0 if resets else 1):
            cause = f"this move {'sets' if resets else 'changes'} {quote(name)}"
            cause += f" {'to' if resets else 'by'} {amount}"
            raise HardwireError(cause, machine.place(move), hint=_NOT_SIMPLIFIED)
        other = first.setdefault(str(move.symbol), move)
        if other.effect(name) != (resets, amount):
            cause = f"two moves on {quote(str(move.symbol))} update {quote(name)} differently"
            places = machine.place(other), machine.place(move)
            raise HardwireError(cause, *places, hint=_NOT_SIMPLIFIED)
    effects = {symbol: move.effect(name) for symbol, move in first.items()}
    steps = {symbol: amount for symbol, (_, amount) in effects.items() if amount}
    return Counter(name, steps, frozenset(s for s, (resets, _) in effects.items() if resets))
