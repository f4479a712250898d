"""A machine with one counter -> a circuit that keeps the count on a stack.

With d the largest step, the counter is d * tally + rest if the rest is positive, and the mirror
image of that if it is negative. The *tally* is the number of `count` cells on top of the stack. The
control holds the *rest*, which is at most 2d in size and is 0 only if the counter is, so tests need
nothing else. Every step pushes or pops: it moves d counts to or from the stack, or, to reset the
tally or keep it at 0, it pushes a `zero` cell, which is never popped.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Guard, Move, allowed_signs
from hardwire.base import limits
from hardwire.base.names import quote
from hardwire.base.walks import walk
from hardwire.compiler.frontend.cover import Label, cover
from hardwire.compiler.frontend.heads import answer_conditions
from hardwire.compiler.frontend.pushdown import stack_units
from hardwire.compiler.ir.circuit import Circuit, one_of

_COUNT, _ZERO = _CELLS = "count", "zero"
_Tops = tuple[str | None, ...] | None
_TESTS: dict[_Tops, str] = {
    None: "",
    (_COUNT,): f" if top == {_COUNT}",
    (None, _ZERO): f" if no {_COUNT} is on top",
}


def tally_circuit(machine: Machine, height: int, legal: Sequence[Sequence[Accept]] = ()) -> Circuit:
    """`legal` has the conditions under which each symbol is, for the head `next`."""
    machine, (counter,) = trim(machine), machine.counters
    scale = max([1, *(abs(move.effect(counter)[1]) for move in machine.moves)])
    leaving: dict[str, list[Move]] = defaultdict(list)
    for move in dict.fromkeys(machine.moves):
        leaving[move.source].append(move)

    arrows: dict[Label, list[tuple[str, str]]] = defaultdict(list)
    name = cache(_name)

    def follow(held: tuple[str, int]) -> Iterator[tuple[str, int]]:
        state, rest = held
        for move in (move for move in leaving[state] if _passes(move.guards, rest)):
            for tops, push, after in _steps(rest, *move.effect(counter), scale):
                note = _TESTS[tops] + (f" do push {push}" if push else " do pop")
                label = Label(name(move.target, after), tops=tops, push=push, note=note)
                arrows[label].append((name(*held), str(move.symbol)))
                yield move.target, after

    start, progress = (machine.starts[0], 0), "following the counter: {:,} states"
    found = list(walk([start], follow, limits.UNITS, machine.place(), progress=progress))
    control = cover(arrows, [name(*start)], height, machine.place())

    outputs = []
    for conditions in (*legal, *answer_conditions(machine)):
        guards: dict[str, list[tuple[Guard, ...]]] = defaultdict(list)
        for accept in conditions:
            guards[accept.state].append(accept.guards)
        final = [(q, rest) for q, rest in found if any(_passes(each, rest) for each in guards[q])]
        outputs.append((one_of(unit for held in final for unit in control.into[name(*held)]),))
    units, pushes = stack_units(control, _CELLS)
    return Circuit(
        machine.alphabet, units, tuple(outputs), cells=_CELLS, pushes=pushes, tally=(counter, scale)
    )


def _steps(
    rest: int, resets: bool, amount: int, scale: int
) -> Iterator[tuple[_Tops, str | None, int]]:
    """For each top: the cell to push, or None to pop, and the next rest."""
    value = amount if resets else rest + amount
    block = scale if value > 0 else -scale
    tops = None if resets or not rest else (None, _ZERO)
    yield (tops, _COUNT, value - block) if abs(value) > 2 * scale else (tops, _ZERO, value)
    if tops:
        block = scale if rest > 0 else -scale
        spare = value * block > scale * scale
        yield ((_COUNT,), _COUNT, value - block) if spare else ((_COUNT,), None, value + block)


def _passes(guards: tuple[Guard, ...], rest: int) -> bool:
    return all((rest > 0) - (rest < 0) in signs for signs in allowed_signs(guards).values())


def _name(state: str, rest: int) -> str:
    return f"{quote(state)}[{rest}]"
