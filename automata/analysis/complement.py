"""The complement of a finite machine, a counter machine or a deterministic PDA."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hardwire.automata.analysis.regular import product
from hardwire.automata.machine import Machine
from hardwire.automata.moves import (
    ALL_SIGNS,
    Accept,
    Action,
    CounterTest,
    Guard,
    Move,
    Pop,
    Push,
    StackTest,
    allowed_signs,
    allows_top,
)
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.names import Names
from hardwire.base.progress import tick
from hardwire.base.walks import walk

Guards = tuple[Guard, ...]
_Top = str | None


class Nondeterministic(HardwireError):
    """A PDA that may choose, whose complement need not be context-free."""


def complement(machine: Machine) -> Machine:
    """The strings over its alphabet that it rejects."""
    if machine.is_finite:
        return product(machine, machine, lambda accepted, _: not accepted)
    return _of_counters(machine) if machine.counters else _Pushdown(machine).complement()


def _of_counters(machine: Machine) -> Machine:
    """Where no move applies, one now leads to a state that accepts whatever follows."""
    dead, moves = Names(machine.states).fresh("dead"), list(machine.moves)
    accepted: dict[str, list[Guards]] = defaultdict(list)
    for accept in machine.accepting:
        accepted[accept.state].append(accept.guards)
    accepting = []
    for state in (*machine.states, dead):
        gaps = [
            (s, [m.guards for m in machine.delta.get((state, s), ())]) for s in machine.alphabet
        ]
        for symbol, cases in [*gaps, (None, accepted[state])]:
            for guards in _otherwise(cases):
                if symbol is None:
                    accepting.append(Accept(state, guards))
                else:
                    moves.append(Move(state, dead, symbol, guards))
                limits.MOVES.check(len(moves) + len(accepting), machine.place())
    return replace(machine, moves=tuple(moves), accepting=tuple(accepting))


def _otherwise(cases: Sequence[Guards], given: Guards = ()) -> Iterator[Guards]:
    """Guards, of which no two can both hold, for just where `given` holds and no case does."""
    tick("complementing")
    known = allowed_signs(given)
    cases = [case for case in cases if all(allowed_signs(case + given).values())]
    if not cases:
        yield given
        return
    tests = ([test for test in case if isinstance(test, CounterTest)] for case in cases)
    unsettled = [[t for t in ts if not known.get(t.counter, ALL_SIGNS) <= t.signs] for ts in tests]
    if all(unsettled):
        counter = unsettled[0][0].counter
        signed = any(t.counter == counter and t.relation in "<>" for ts in unsettled for t in ts)
        for relation in ("==", ">", "<") if signed else ("==", "!="):
            yield from _otherwise(cases, (*given, CounterTest(counter, relation)))


class _Pushdown:
    """The textbook's construction. A state also notes whether the machine has accepted since it
    last read, and answers only where its empty moves end, or are known to go on for ever.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine, self._names = machine, Names(machine.states)
        self._tops: list[_Top] = [None, *machine.stack_symbols]
        limits.MOVES.check(len(self._tops) * len(machine.moves), machine.place())
        self._accepts = {
            (a.state, top)
            for a in machine.accepting
            for top in self._tops
            if allows_top(a.guards, top)
        }
        self._moves: dict[tuple[str, _Top], dict[str | None, Move]] = defaultdict(dict)
        for move in dict.fromkeys(machine.moves):
            tick("complementing")
            for step in self._single_pops(move):
                self._enter(step)
        self._dead = self._names.fresh("dead")
        self._noted: dict[str, str] = {}

    def _single_pops(self, move: Move) -> Iterator[Move]:
        pops, word = move.stack_effect()
        for _ in range(pops - 1):
            between = self._names.fresh(move.source)
            yield replace(move, target=between, actions=(Pop(),))
            move = Move(between, move.target, None, line=move.line)
        yield replace(move, actions=(*[Pop()] * min(pops, 1), *map(Push, reversed(word))))

    def _enter(self, step: Move) -> None:
        for top in self._tops[Pop() in step.actions :]:
            if allows_top(step.guards, top):
                row = self._moves[step.source, top]
                clashing = row if step.symbol is None else row.keys() & {None, step.symbol}
                for symbol in clashing:
                    cause = "only a deterministic PDA has a complement, and here it can choose"
                    raise Nondeterministic(cause, *map(self._machine.place, (row[symbol], step)))
                row[step.symbol] = step

    def _endless(self, state: str, top: _Top) -> list[tuple[str, _Top]]:
        """If empty moves go on for ever without looking under `top`: each state and top met."""
        stack, met = [top], list[tuple[str, _Top]]()
        standing: dict[tuple[str, _Top], int] = {}  # those met that the stack never sank below
        while stack and (move := self._moves[state, stack[-1]].get(None)):
            tick()
            if (state, stack[-1]) in standing:
                return met
            standing[state, stack[-1]] = len(stack)
            met.append((state, stack[-1]))
            for action in move.actions:
                stack = [*stack, action.symbol] if isinstance(action, Push) else stack[:-1]
            state = move.target
            standing = {seen: depth for seen, depth in standing.items() if depth <= len(stack)}
        return []

    def _name(self, state: str, accepted: bool) -> str:
        if accepted and state not in self._noted:
            self._noted[state] = self._names.fresh(f"{state} accepted")
        return self._noted[state] if accepted else state

    def complement(self) -> Machine:
        machine, moves, accepting = self._machine, list[Move](), list[Accept]()

        def successors(node: tuple[str, bool]) -> list[tuple[str, bool]]:
            state, noted = node
            arrows: dict[tuple[str | None, tuple[str, bool], tuple[Action, ...]], list[_Top]]
            arrows, rejecting = defaultdict(list), []
            for top in self._tops:
                row, loop = self._moves[state, top], self._endless(state, top)
                accepted = noted or not self._accepts.isdisjoint([(state, top), *loop])
                if None in row and not loop:
                    arrows[None, (row[None].target, accepted), row[None].actions].append(top)
                    continue
                rejecting += [top] * (not accepted)
                for symbol in machine.alphabet:
                    move = row.get(symbol) or Move(state, self._dead, symbol)
                    arrows[symbol, (move.target, False), move.actions].append(top)
            source = self._name(*node)
            accepting.extend(Accept(source, guards) for guards in self._tests(rejecting))
            for (read, target, actions), tops in arrows.items():
                name = self._name(*target)
                moves.extend(Move(source, name, read, test, actions) for test in self._tests(tops))
            limits.MOVES.check(len(moves), machine.place())
            return [target for _, target, _ in arrows]

        list(walk([(machine.starts[0], False)], successors, progress="complementing: {:,} states"))
        return replace(machine, moves=tuple(moves), accepting=tuple(accepting))

    def _tests(self, tops: list[_Top]) -> list[Guards]:
        return [()] if tops == self._tops else [(StackTest(True, top),) for top in tops]
