"""Objects of automata-lib and AALpy. Taking one imports nothing; giving one imports its library."""

from collections.abc import Hashable, Iterable
from importlib import import_module
from typing import Any

from hardwire.automata.analysis.determinization import determinize
from hardwire.automata.formats.drawing import IF_EMPTY, Drawing, Reading, not_an_acceptor
from hardwire.automata.formats.textbook import (
    cannot_hold,
    finite_form,
    pushdown_form,
    transducer_form,
)
from hardwire.automata.formats.visibly import add_implicit_calls, frame
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move, Pop, Push, StackTest
from hardwire.automata.semantics.engines import may_choose
from hardwire.base.errors import HardwireError
from hardwire.base.extras import needing
from hardwire.base.names import Names

_OTHER_CLASSES = {
    "TM": "a Turing machine",
    "GNFA": "a generalised NFA",
    "Onfsm": "a nondeterministic Mealy machine",
    "StochasticMealyMachine": "a stochastic Mealy machine",
    "NDMooreMachine": "a nondeterministic Moore machine",
}


def from_automaton(automaton: Any) -> Machine:
    drawing = Drawing(f"<{type(automaton).__name__}>", Reading())
    drawing.name = type(automaton).__name__.lower()
    for base in type(automaton).__mro__:
        library, kind = base.__module__.partition(".")[0], base.__name__
        if library == "automata" and kind in ("DFA", "NFA", "DPDA", "NPDA"):
            return _from_automata_lib(automaton, kind, drawing)
        if library == "aalpy" and kind in ("Dfa", "Vpa", "Sevpa"):
            return _from_aalpy(automaton, kind, drawing)
        if library == "aalpy" and kind in ("MooreMachine", "MealyMachine"):
            drawing.kind = "moore" if kind == "MooreMachine" else "mealy"
            return _from_aalpy_outputs(automaton, drawing)
        if library in ("automata", "aalpy") and kind in _OTHER_CLASSES:
            raise not_an_acceptor(_OTHER_CLASSES[kind], drawing.place())
    hint = (
        "give automata-lib's DFA, NFA, DPDA or NPDA, "
        "or AALpy's Dfa, MooreMachine, MealyMachine, Vpa or Sevpa"
    )
    raise HardwireError("this is not an automaton that Hardwire knows", drawing.place(), hint=hint)


def _text(value: object) -> str:
    """Like `str`, but the same in every process: a set's order depends on hashing."""
    if isinstance(value, frozenset | set):
        return "{" + ", ".join(sorted(map(_text, value))) + "}"
    return "(" + ", ".join(map(_text, value)) + ")" if isinstance(value, tuple) else str(value)


def _alphabet(symbols: Iterable[Hashable], drawing: Drawing) -> None:
    distinct = set(symbols)
    drawing.symbols = sorted(set(map(str, distinct)))
    if len(drawing.symbols) < len(distinct):
        raise HardwireError("two symbols, such as 1 and '1', have the same text", drawing.place())


def _from_automata_lib(automaton: Any, kind: str, drawing: Drawing) -> Machine:
    names = {state: drawing.state(_text(state)) for state in sorted(automaton.states, key=_text)}
    _alphabet(automaton.input_symbols, drawing)
    drawing.starts = [names[automaton.initial_state]]
    drawing.has_stack = kind.endswith("PDA")
    mode = automaton.acceptance_mode if drawing.has_stack else "final_state"
    if drawing.has_stack:
        drawing.bottom = automaton.initial_stack_symbol

    def options(found: Any) -> list[Any]:
        return [found] if kind.startswith("D") else sorted(found, key=_text)

    for state, source in names.items():
        if mode != "empty_stack" and state in automaton.final_states:
            drawing.accepting.append(Accept(source))
        elif mode != "final_state":
            drawing.accepting.append(Accept(source, IF_EMPTY))
        row = automaton.transitions.get(state, {})
        for symbol in sorted(row, key=str):
            read = [] if symbol == "" else [str(symbol)]
            if not drawing.has_stack:
                for target in options(row[symbol]):
                    drawing.arrow(source, names[target], read)
                continue
            for top in sorted(row[symbol]):
                for target, push in options(row[symbol][top]):
                    drawing.arrow(source, names[target], read, [top], list(push))
    return drawing.machine()


def _from_aalpy(automaton: Any, kind: str, drawing: Drawing) -> Machine:
    names = {state: drawing.state(str(state.state_id)) for state in automaton.states}
    drawing.starts, drawing.has_stack = [names[automaton.initial_state]], kind != "Dfa"
    if kind == "Dfa":
        _alphabet((symbol for state in names for symbol in state.transitions), drawing)
    else:
        _alphabet(automaton.input_alphabet.get_merged_alphabet(), drawing)
    for state, source in names.items():
        if state.is_accepting:
            drawing.accepting.append(Accept(source, IF_EMPTY if drawing.has_stack else ()))
        for symbol, found in state.transitions.items():
            if kind == "Dfa":
                drawing.arrow(source, names[found], [str(symbol)])
                continue
            tried: set[str] = set()  # AALpy takes the first transition that fits
            for move in found:
                guard = move.stack_guard
                cell = frame(*map(str, guard)) if kind == "Sevpa" and guard else str(guard)
                pop, push = ([cell] if move.action == action else [] for action in ("pop", "push"))
                if move.target_state in names and tried.isdisjoint(pop):
                    drawing.arrow(source, names[move.target_state], [str(symbol)], pop, push)
                if not pop:
                    break
                tried.update(pop)
    if kind == "Sevpa":
        add_implicit_calls(drawing, map(str, automaton.input_alphabet.call_alphabet))
    return drawing.machine()


def _from_aalpy_outputs(automaton: Any, drawing: Drawing) -> Machine:
    names = {state: drawing.state(str(state.state_id)) for state in automaton.states}
    drawing.starts = [names[automaton.initial_state]]
    _alphabet((symbol for state in names for symbol in state.transitions), drawing)
    values: dict[str, object] = {}

    def text(value: object) -> str:
        """None is no output."""
        name = "" if value is None else _text(value)
        if name and values.setdefault(name, value) != value:
            raise HardwireError(f"two outputs have the same text, {name}", drawing.place())
        return name

    for state, source in names.items():
        if drawing.kind == "moore" and (output := text(state.output)):
            drawing.accepting.append(Accept(source, output=output))
        for symbol, target in state.transitions.items():
            emitted = text(state.output_fun.get(symbol)) if drawing.kind == "mealy" else ""
            drawing.arrow(source, names[target], [str(symbol)], output=emitted)
    return drawing.machine()


def _library(module: str, extra: str) -> Any:
    with needing(extra):
        return import_module(module)


def to_automata_lib(machine: Machine) -> Any:
    if machine.kind == "pda" and not (machine.is_finite or machine.outputs):
        return _npda(machine)
    machine = finite_form(machine, "automata-lib")
    rows: dict[str, dict[str, Any]] = {state: {} for state in machine.states}
    for (state, symbol), moves in machine.delta.items():
        targets = {move.target for move in moves}
        rows[state][symbol or ""] = targets.pop() if machine.kind == "dfa" else targets
    parts = {
        "states": set(machine.states),
        "input_symbols": set(machine.alphabet),
        "transitions": rows,
        "initial_state": machine.starts[0],
        "final_states": {accept.state for accept in machine.accepting},
    }
    if machine.kind == "nfa":
        return _library("automata.fa.nfa", "automata-lib").NFA(**parts)
    partial = len(machine.delta) < len(machine.states) * len(machine.alphabet)
    return _library("automata.fa.dfa", "automata-lib").DFA(**parts, allow_partial=partial)


def _npda(machine: Machine) -> Any:
    form = pushdown_form(machine)
    # automata-lib takes the empty text for no symbol at all.
    cells = {cell: cell or Names(form.cells).fresh("blank") for cell in (*form.cells, form.bottom)}
    rows: dict[str, dict[str, dict[str, set[Any]]]] = {state: {} for state in form.states}
    for source, target, symbol, pop, push in form.rules:
        results = rows[source].setdefault(symbol or "", {}).setdefault(cells[pop], set())
        results.add((target, tuple(cells[cell] for cell in push) or ""))
    return _library("automata.pda.npda", "automata-lib").NPDA(
        states=set(form.states),
        input_symbols=set(machine.alphabet),
        stack_symbols=set(cells.values()),
        transitions=rows,
        initial_state=form.states[0],
        initial_stack_symbol=form.bottom,
        final_states=set(form.finals),
        acceptance_mode="final_state",
    )


def to_aalpy(machine: Machine) -> Any:
    aalpy = _library("aalpy.automata", "aalpy")
    if machine.outputs:
        form = transducer_form(machine, "AALpy")
    elif machine.kind == "pda" and not machine.is_finite:
        return _vpa(machine, aalpy)
    else:
        form = determinize(finite_form(machine, "AALpy"))
    answers = {accept.state: accept.output for accept in form.accepting}
    whole, part = {
        "dfa": (aalpy.Dfa, lambda name: aalpy.DfaState(name, name in answers)),
        "moore": (aalpy.MooreMachine, lambda name: aalpy.MooreState(name, answers.get(name))),
        "mealy": (aalpy.MealyMachine, aalpy.MealyState),
    }[form.kind]
    states = {name: part(name) for name in form.states}
    dead = Names(states).fresh("dead")
    if len(form.delta) < len(states) * len(form.alphabet):  # AALpy raises on a missing move
        states[dead] = part(dead)
    for name, state in states.items():
        for symbol in form.alphabet:
            (move,) = form.delta.get((name, symbol), [Move(name, dead, symbol)])
            state.transitions[symbol] = states[move.target]
            if form.kind == "mealy":
                state.output_fun[symbol] = move.output
    return whole(states[form.starts[0]], list(states.values()))


def _vpa(machine: Machine, aalpy: Any) -> Any:
    if may_choose(machine) or any(accept.guards != IF_EMPTY for accept in machine.accepting):
        what = "a PDA that may choose, moves on eps, or accepts other than `if empty`"
        raise cannot_hold("AALpy", what, machine)
    finals = {accept.state for accept in machine.accepting}
    states = {name: aalpy.VpaState(name, name in finals) for name in machine.states}
    roles: dict[str | None, str | None] = {}
    for move in machine.moves:
        operation = _visible(move)
        if not operation or roles.setdefault(move.symbol, operation[0]) != operation[0]:
            what = "this move: a symbol always pushes one cell, pops a named one, or does neither"
            raise cannot_hold("AALpy", what, machine, move)
        source, target = states[move.source], states[move.target]
        transition = aalpy.VpaTransition(source, target, move.symbol, *operation)
        source.transitions[move.symbol].append(transition)
    groups = [[s for s in machine.alphabet if roles.get(s) == r] for r in (None, "push", "pop")]
    vpa = aalpy.Vpa(states[machine.starts[0]], list(states.values()), aalpy.VpaAlphabet(*groups))
    vpa.reset_to_initial()
    return vpa


def _visible(move: Move) -> tuple[str | None, str | None] | None:
    match move.guards, move.actions:
        case (), ():
            return None, None
        case (), (Push(cell),):
            return "push", cell
        case (StackTest(True, str(cell)),), (Pop(),):
            return "pop", cell
    return None
