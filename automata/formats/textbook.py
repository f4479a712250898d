"""Machines in the narrower forms that other tools hold, with the language unchanged."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

from hardwire.automata.analysis.determinization import determinize
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Guard, Move, allows_top
from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning
from hardwire.base.names import Names


def cannot_hold(tool: str, what: str, machine: Machine, part: Move | None = None) -> HardwireError:
    hint = "a .machine or .dot file holds any machine"
    return HardwireError(f"{tool} cannot hold {what}", machine.place(part), hint=hint)


def transducer_form(machine: Machine, tool: str) -> Machine:
    """A Moore or a Mealy machine, for one with outputs."""
    if not machine.is_finite:
        what = "counters" if machine.counters else "a stack with outputs"
        raise cannot_hold(tool, what, machine)
    return machine if machine.kind == "mealy" else determinize(machine)


def finite_form(machine: Machine, tool: str) -> Machine:
    """A dfa or an nfa with one start state."""
    if machine.outputs:
        raise cannot_hold(tool, "outputs", machine)
    if not machine.is_finite:
        raise cannot_hold(tool, "counters" if machine.counters else "a stack", machine)
    if machine.kind == "pdfa":
        cause = f"{machine.source}: {tool} gets the strings that are possible, and no probabilities"
        warnings.warn(cause, HardwireWarning, stacklevel=4)
    if machine.kind not in ("dfa", "nfa"):
        return determinize(machine)
    if len(machine.starts) == 1:
        return machine
    start = Names(machine.states).fresh("start")
    entries = tuple(Move(start, state, None) for state in machine.starts)
    return replace(machine, starts=(start,), moves=entries + machine.moves)


def showing_alphabet(machine: Machine) -> Machine:
    """Adds a move to a dead end on each unused symbol, for formats that list no alphabet."""
    used, dead = {move.symbol for move in machine.moves}, Names(machine.states).fresh("dead")
    added = tuple(Move(machine.starts[0], dead, s) for s in machine.alphabet if s not in used)
    return replace(machine, moves=machine.moves + added)


class Rule(NamedTuple):
    source: str
    target: str
    symbol: str | None
    pop: str
    push: tuple[str, ...]  # the top first


@dataclass(frozen=True)
class Pushdown:
    """Starts with `bottom` on the stack, pops one symbol a move, and accepts by final state."""

    states: list[str]  # the start first
    finals: list[str]
    bottom: str
    cells: list[str]
    rules: list[Rule]


def pushdown_form(machine: Machine) -> Pushdown:
    cells = list(machine.stack_symbols)
    bottom, names = Names(cells).fresh("Z"), Names(machine.states)
    rules: list[Rule] = []

    def tops(guards: tuple[Guard, ...]) -> list[str]:
        limits.MOVES.check(len(rules), machine.place())
        passing = [top for top in (*cells, None) if allows_top(guards, top)]
        return [bottom if top is None else top for top in passing]

    for move in machine.moves:
        pops, word = move.stack_effect()
        if not pops:
            rules += (
                Rule(move.source, move.target, move.symbol, top, (*word, top))
                for top in tops(move.guards)
            )
        source, guards = move.source, move.guards
        for left in reversed(range(pops)):
            target = names.fresh(move.source) if left else move.target
            symbol, push = (None, ()) if left else (move.symbol, word)
            rules += (Rule(source, target, symbol, t, push) for t in tops(guards) if t != bottom)
            source, guards = target, ()
    finals = [accept.state for accept in machine.accepting if not accept.guards]
    if guarded := [accept for accept in machine.accepting if accept.guards]:
        finals.append(names.fresh("accept"))
        rules += (Rule(a.state, finals[-1], None, t, (t,)) for a in guarded for t in tops(a.guards))
    states = dict.fromkeys([*machine.states, *(s for rule in rules for s in rule[:2]), *finals])
    return Pushdown(list(states), finals, bottom, cells, list(dict.fromkeys(rules)))
