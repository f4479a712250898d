"""The subset construction, and reversal, which may need it. The proof checker trusts both."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move
from hardwire.automata.semantics.subsets import Subsets
from hardwire.base import limits
from hardwire.base.walks import walk

_S = TypeVar("_S", bound=Hashable)


def explore(
    like: Machine,
    start: _S,
    successors: Callable[[_S], Mapping[str, _S]],
    answer: Callable[[_S], bool | str],
    name: Callable[[_S], str] | None = None,
    outputs: tuple[str, ...] = (),
) -> Machine:
    """The dfa of all that `start` leads to, breadth first, with the name and alphabet of `like`.

    Without `name`, its states are q0, q1 and so on. With `outputs` it is a Moore machine, and
    `answer` gives a state's output, or False.
    """
    rank = {symbol: index for index, symbol in enumerate(like.alphabet)}
    arrows: list[tuple[_S, _S, str]] = []

    def follow(state: _S) -> Iterator[_S]:
        row = successors(state)
        for symbol in sorted(row, key=rank.__getitem__):
            arrows.append((state, row[symbol], symbol))
            yield row[symbol]
        limits.MOVES.check(len(arrows), like.place())

    progress = "building a dfa: {:,} states"
    states = list(walk([start], follow, limits.STATES, like.place(), progress=progress))
    names = {state: name(state) if name else f"q{n}" for n, state in enumerate(states)}
    moves = tuple(Move(names[source], names[target], symbol) for source, target, symbol in arrows)
    answers = ((names[state], answer(state)) for state in states)
    accepts = tuple(Accept(q, output=str(a) if outputs else None) for q, a in answers if a)
    return Machine(
        "moore" if outputs else "dfa", like.name, like.alphabet, (names[start],), accepts, moves,
        source=like.source, outputs=outputs,
    )  # fmt: skip


def determinize(machine: Machine) -> Machine:
    """The subset construction. Each state is named after the configurations that it stands for."""
    if machine.kind in ("dfa", "pdfa", "moore", "mealy"):
        return machine.support
    subsets = Subsets(machine)
    rows = subsets.start, subsets.successors, subsets.answer, subsets.name
    return explore(machine, *rows, machine.outputs)


def reverse(machine: Machine) -> Machine:
    """An nfa for the strings of `machine` read backwards."""
    if machine.kind not in ("dfa", "nfa"):
        machine = determinize(machine)
    if not machine.accepting:
        return replace(machine, kind="nfa", moves=())
    return replace(
        machine,
        kind="nfa",
        starts=tuple(dict.fromkeys(accept.state for accept in machine.accepting)),
        accepting=tuple(map(Accept, machine.starts)),
        moves=tuple(Move(m.target, m.source, m.symbol, line=m.line) for m in machine.moves),
    )
