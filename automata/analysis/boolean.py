"""`a & b`, `a | b`, `a - b` and `~a`. A result is over both alphabets."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product as pairs
from typing import Any

from hardwire.automata.analysis.complement import Nondeterministic, complement
from hardwire.automata.analysis.graph import reachable_states
from hardwire.automata.analysis.regular import minimize, product
from hardwire.automata.analysis.restriction import restricted
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.names import Names
from hardwire.base.walks import walk

_TRUTH: dict[str, Callable[[bool, bool], bool]] = {
    "and": operator.and_,
    "or": operator.or_,
    "minus": operator.gt,
}


def combined(first: Machine, word: str, second: Machine) -> Machine:
    """`word` is and, or, or minus."""
    alphabet = tuple(dict.fromkeys(first.alphabet + second.alphabet))
    a, b = (replace(_acceptor(machine), alphabet=alphabet) for machine in (first, second))
    if a.is_finite and b.is_finite:
        result = product(a, b, _TRUTH[word])
    elif not (a.is_finite or b.is_finite or (a.counters and b.counters)):
        cause = (
            f"a {a.kind} and a {b.kind} cannot be combined: a machine has one stack, or counters"
        )
        hint = "one of them must be finite, as a pda with a `depth` is, or both counter machines"
        raise HardwireError(cause, first.place(), second.place(), hint=hint)
    elif word == "or":
        result = _union(a, b)
    else:
        result = _intersection(a, b if word == "and" else complement(b))
    return _tidied(result, f"{first.name}_{word}_{second.name}")


def negated(machine: Machine) -> Machine:
    return _tidied(complement(_acceptor(machine)), f"not_{machine.name}")


def minimized(machine: Machine) -> Machine:
    if not machine.is_finite:
        cause = f"only a finite machine can be minimised, and this {machine.kind} is unbounded"
        hint = "`classify` looks for its dfa, in case the language is regular"
        raise HardwireError(cause, machine.place(), hint=hint)
    return minimize(machine)


def _acceptor(machine: Machine) -> Machine:
    if machine.outputs:
        cause = "Boolean operators combine languages, and this machine has outputs"
        raise HardwireError(cause, machine.place())
    return replace(machine.support, refusal=None)


def _tidied(machine: Machine, name: str) -> Machine:
    """Without unreachable states, and with the others numbered, since pairs make long names."""
    reachable = reachable_states(machine)
    new = {q: f"q{n}" for n, q in enumerate(filter(reachable.__contains__, machine.states))}
    moves = (m for m in machine.moves if m.source in new)
    return replace(
        machine,
        name=name,
        starts=tuple(map(new.__getitem__, machine.starts)),
        accepting=tuple(
            replace(a, state=new[a.state]) for a in machine.accepting if a.state in new
        ),
        moves=tuple(replace(m, source=new[m.source], target=new[m.target]) for m in moves),
    )


def _union(a: Machine, b: Machine) -> Machine:
    """Deterministic if it can be, so that it compiles. Otherwise it guesses which will accept."""
    with suppress(Nondeterministic):
        return complement(_intersection(complement(a), complement(b)))
    pda, dfa = (b, minimize(a)) if a.is_finite else (a, minimize(b))
    names = Names(pda.states)
    start, new = names.fresh("start"), {state: names.fresh(state) for state in dfa.states}
    guesses = (Move(start, state, None) for state in (*pda.starts, new[dfa.starts[0]]))
    copied = (Move(new[m.source], new[m.target], m.symbol) for m in dfa.moves)
    accepting = *pda.accepting, *(Accept(new[accept.state]) for accept in dfa.accepting)
    return replace(pda, starts=(start,), moves=(*guesses, *pda.moves, *copied), accepting=accepting)


def _intersection(a: Machine, b: Machine) -> Machine:
    if a.is_finite or b.is_finite:
        return restricted(b, a) if a.is_finite else restricted(a, b)
    names = Names(a.counters)
    b = _with_counters(b, {counter: names.fresh(counter) for counter in b.counters})
    start, moves, accepting = (a.starts[0], b.starts[0]), list[Move](), list[Accept]()
    finals = [defaultdict[str, list[Accept]](list), defaultdict[str, list[Accept]](list)]
    for table, machine in zip(finals, (a, b), strict=True):
        for accept in machine.accepting:
            table[accept.state].append(accept)

    def successors(pair: tuple[str, str]) -> Iterator[tuple[str, str]]:
        p, q = pair
        both = pairs(finals[0][p], finals[1][q])
        accepting.extend(Accept(repr(pair), x.guards + y.guards) for x, y in both)
        for symbol in a.alphabet:
            for x, y in pairs(a.delta.get((p, symbol), ()), b.delta.get((q, symbol), ())):
                after, guards = (x.target, y.target), x.guards + y.guards
                moves.append(Move(repr(pair), repr(after), symbol, guards, x.actions + y.actions))
                yield after
            limits.MOVES.check(len(moves) + len(accepting), a.place(), b.place())

    bounds = limits.STATES, a.place(), b.place()
    list(walk([start], successors, *bounds, progress="building a product: {:,} states"))
    parts = (repr(start),), tuple(accepting), tuple(moves)
    return Machine("counter", a.name, a.alphabet, *parts, a.counters + b.counters)


def _with_counters(machine: Machine, new: dict[str, str]) -> Machine:
    def renamed(parts: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(replace(part, counter=new[part.counter]) for part in parts)

    moves = (
        replace(m, guards=renamed(m.guards), actions=renamed(m.actions)) for m in machine.moves
    )
    accepting = tuple(replace(a, guards=renamed(a.guards)) for a in machine.accepting)
    return replace(machine, counters=tuple(new.values()), moves=tuple(moves), accepting=accepting)
