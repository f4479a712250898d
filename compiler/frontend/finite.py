"""A machine with finitely many configurations -> the circuits that run it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from hardwire.automata.analysis.graph import trim
from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Interpreter
from hardwire.automata.semantics.subsets import Subsets
from hardwire.base.errors import listing
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.walks import walk
from hardwire.compiler.frontend.cover import Control, Label, cover
from hardwire.compiler.frontend.heads import answer_conditions
from hardwire.compiler.frontend.regions import find_regions
from hardwire.compiler.frontend.shift_register import register_circuit
from hardwire.compiler.ir.circuit import Circuit, any_of, one_of
from hardwire.compiler.ir.expressions import Linear

_Arrows = dict[Label, list[tuple[str, str]]]


def finite_circuits(
    machine: Machine, height: int, overlap: bool, marks: bool = False
) -> Iterator[Circuit]:
    """With `overlap`, an NFA's units may be on together. `marks` is for the head `next`."""
    direct = None
    if machine.kind == "pda" and not marks:
        direct = register_circuit(machine)
    elif machine.kind == "nfa" and overlap:
        direct = _nfa_circuit(machine, marks)
    if direct:
        yield direct
        if _has_more_subsets(machine, 8 * len(direct.units) + 64):
            return
    dfa = minimize(machine)
    yield _dfa_circuit(dfa, height, marks)
    if height > 1 and not marks and not dfa.outputs:
        yield from filter(None, (_region_circuit(dfa, side) for side in (False, True)))


def _has_more_subsets(machine: Machine, most: int) -> bool:
    subsets = Subsets(machine)
    found = walk([subsets.start], lambda subset: subsets.successors(subset).values())
    return next(islice(found, most, None), None) is not None


def dfa_control(dfa: Machine, height: int) -> Control:
    labels = {state: Label(quote(state)) for state in dfa.states}
    arrows: _Arrows = defaultdict(list)
    for move in dfa.moves:
        arrows[labels[move.target]].append((labels[move.source].target, str(move.symbol)))
    return cover(arrows, [quote(dfa.starts[0])], height, dfa.place())


def lm_circuit(pdfa: Machine, height: int) -> Circuit:
    control = dfa_control(pdfa, height)
    predictions = {u: row for q, row in pdfa.distributions.items() for u in control.into[quote(q)]}
    return Circuit(pdfa.alphabet, control.units, (), predictions=predictions)


def _marks(
    machine: Machine, moving: Iterable[tuple[str, str | None]], control: Control
) -> list[list[str]]:
    """For each symbol, the units whose state has a move on it. Once trimmed, all are legal."""
    units: dict[str | None, list[str]] = {symbol: [] for symbol in machine.alphabet}
    for state, symbol in dict.fromkeys(moving):
        units[symbol] += control.into[state]
    return list(units.values())


def _dfa_circuit(dfa: Machine, height: int, marks: bool) -> Circuit:
    control = dfa_control(dfa, height)
    moving = ((quote(state), symbol) for state, symbol in dfa.delta)
    legal = tuple((one_of(units),) for units in _marks(dfa, moving, control)) if marks else ()
    answers = (
        (one_of(unit for accept in conditions for unit in control.into[quote(accept.state)]),)
        for conditions in answer_conditions(dfa)
    )
    return Circuit(dfa.alphabet, control.units, (*legal, *answers))


def _nfa_circuit(machine: Machine, marks: bool) -> Circuit:
    """A unit is on if the machine may be in its target, before any empty move."""
    nfa = trim(machine)
    interpreter, leaving = Interpreter(nfa), defaultdict(list)
    for move in nfa.moves:
        if move.symbol is not None:
            leaving[move.source].append((move.symbol, move.target))
    entered = [*nfa.starts, *(target for row in leaving.values() for _, target in row)]
    states = {quote(state): state for state in entered}
    arrows: _Arrows = defaultdict(list)
    for name, state in states.items():
        tick("following empty moves")
        reached = (pair for c in interpreter.closure([Config(state)]) for pair in leaving[c.state])
        for symbol, target in dict.fromkeys(reached):
            arrows[Label(quote(target))].append((name, symbol))
    control = cover(arrows, map(quote, nfa.starts), 1, nfa.place(), overlap=True)
    final = [name for name, state in states.items() if interpreter.accepting([Config(state)])]
    accept = any_of(unit for name in final for unit in control.into[name])
    members = {unit: states[label.target] for unit, label in control.labels.items()}
    moving = chain(*arrows.values())
    legal = tuple((any_of(units),) for units in _marks(nfa, moving, control)) if marks else ()
    return Circuit(nfa.alphabet, control.units, (*legal, (accept,)), members=members)


def _region_circuit(dfa: Machine, complement: bool) -> Circuit | None:
    if not (regions := find_regions(dfa, complement)):
        return None
    names = {region: f"R{number}" for number, region in enumerate(regions.before)}
    arrows: _Arrows = {}
    for region, row in regions.before.items():
        states = (state for n, state in enumerate((*dfa.states, "(dead)")) if region >> n & 1)
        arrows[Label(names[region], note=f", where {names[region]} is {listing(states)}")] = [
            (names[source], symbol)
            for preimage, symbols in row.items()
            for source in regions.inside(preimage)
            for symbol in symbols
        ]
    starts = [name for region, name in names.items() if region & 1]  # the start is state 0
    control = cover(arrows, starts, 2, dfa.place(), overlap=True)
    accept = any_of(u for r in regions.inside(regions.target) for u in control.into[names[r]])
    if complement:
        accept = replace(accept, form=Linear(constant=1) - accept.form)
    return Circuit(dfa.alphabet, control.units, ((accept,),))
