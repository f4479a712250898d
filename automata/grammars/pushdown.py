"""The PDA of a grammar: a deterministic one if the grammar is LL(1), and else one that guesses."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from hardwire.automata.grammars.grammar import Grammar, Word
from hardwire.automata.grammars.left_corner import without_left_recursion
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Action, Move, Pop, Push, StackTest
from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place, listing
from hardwire.base.limits import LimitError
from hardwire.base.names import Names, quote
from hardwire.base.walks import walk

_IF_EMPTY = (StackTest(equal=True),)


def grammar_machine(written: Grammar) -> Machine:
    written.require_well_formed()
    grammar = written.reduced()
    if idle := [name for name in written.rules_for if name not in grammar.rules_for]:
        place = Place(grammar.source, written.rules_for[idle[0]][0].line)
        cause = f"no string is derived by way of {listing(idle)}"
        warnings.warn(f"{place}: {cause}", HardwireWarning, stacklevel=2)
    if not (conflict := grammar.conflict()):
        with suppress(LimitError):  # it can be exponentially large, and the other never is
            return _Predictor(grammar).machine()
        return _guessing(grammar)
    first, second, symbol = conflict
    where = f"before {quote(symbol)}" if symbol else "at the end of the string"
    refusal = HardwireError(
        f"the grammar is not LL(1): these two rules can both apply {where}",
        grammar.place(first),
        grammar.place(second),
        hint="only an LL(1) grammar compiles; `run` and `verify` take this one",
    )
    return replace(_guessing(without_left_recursion(grammar)), refusal=refusal)


def _guessing(grammar: Grammar) -> Machine:
    """The textbook's PDA, whose stack holds what is yet to be derived.

    A rule that begins with a terminal reads it at once, which spares most guesses.
    """
    moves, on_stack = [Move("start", "q", None, (), (Push(grammar.start),))], set[str]()
    for rule in grammar.rules:
        reads = bool(rule.right) and rule.right[0] in grammar.terminals
        pushed, test = rule.right[reads:], (StackTest(True, rule.left),)
        actions: tuple[Action, ...] = Pop(), *map(Push, reversed(pushed))
        moves.append(Move("q", "q", rule.right[0] if reads else None, test, actions, rule.line))
        on_stack.update(pushed)
    for symbol in filter(on_stack.__contains__, grammar.alphabet):
        moves.append(Move("q", "q", symbol, (StackTest(True, symbol),), (Pop(),)))
    return _pda(grammar, "start", ["q"], moves)


def _pda(grammar: Grammar, start: str, finals: list[str], moves: list[Move]) -> Machine:
    accepting = tuple(Accept(state, _IF_EMPTY) for state in finals)
    return Machine(
        "pda", grammar.name, grammar.alphabet, (start,), accepting, tuple(moves),
        source=grammar.source,
    )  # fmt: skip


class _Step(NamedTuple):
    symbol: str
    after: Word  # the next state
    pushed: Word


class _Predictor:
    """An LL(1) parser with no empty moves, which pops and pushes at most one cell for a symbol.

    What is yet to be derived is the state's word, and then each cell's from the top down. A cell
    begins with a name that cannot vanish, so the next symbol comes from the state or the top cell.
    The words stay short: in an LL(1) grammar, no run of names that can vanish holds one twice,
    once those that can do nothing else are dropped.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar, names = grammar, Names()
        self._name = cache(lambda word: names.fresh(" ".join(word) or "done"))
        self._first = cache(lambda name: grammar.first((name,)))
        self._rank = {symbol: n for n, symbol in enumerate(grammar.alphabet)}
        self._rule = {
            (rule.left, symbol): tuple(filter(self._first, rule.right))
            for rule in grammar.rules
            for symbol in grammar.first(rule.right)
        }
        self._steps: dict[Word, list[_Step]] = {}
        self._size = 0

    def machine(self) -> Machine:
        start: Word = (self._grammar.start,)
        steps = self._steps
        list(walk([start], self._explore, limits.STATES, progress="building a parser: {:,} states"))
        states = dict.fromkeys([start, *(step.after for row in steps.values() for step in row)])
        cells = dict.fromkeys(step.pushed for row in steps.values() for step in row if step.pushed)
        moves, finals = [], []
        for state in states:
            moves += [self._move(state, step) for step in steps[state]]
            if self._grammar.nullable.issuperset(state):
                finals.append(self._name(state))
                own = {step.symbol for step in steps[state]}
                for cell in cells:
                    moves += [
                        self._move(state, s, cell) for s in steps[cell] if s.symbol not in own
                    ]
                limits.MOVES.check(len(moves))
        return _pda(self._grammar, self._name(start), finals, moves)

    def _move(self, state: Word, step: _Step, popped: Word = ()) -> Move:
        guards = (StackTest(True, self._name(popped)),) if popped else ()
        actions: tuple[Action, ...] = (Pop(),) if popped else ()
        actions += (Push(self._name(step.pushed)),) if step.pushed else ()
        return Move(self._name(state), self._name(step.after), step.symbol, guards, actions)

    def _explore(self, word: Word) -> list[Word]:
        symbols = sorted(self._grammar.first(word), key=self._rank.__getitem__)
        steps = self._steps[word] = [self._step(word, symbol) for symbol in symbols]
        self._size += sum(1 + len(step.after) + len(step.pushed) for step in steps)
        limits.MOVES.check(self._size)
        return [found for step in steps for found in (step.after, step.pushed)]

    def _step(self, word: Word, symbol: str) -> _Step:
        """Derives `symbol` from the first name in `word` that can begin with it."""

        def from_source(word: Word) -> Word:
            return word[next(n for n, name in enumerate(word) if symbol in self._first(name)) :]

        word = from_source(word)
        derived, rest, nullable = word[:1], word[1:], self._grammar.nullable
        while derived[0] != symbol:
            derived = from_source(self._rule[derived[0], symbol]) + derived[1:]
        if nullable.issuperset(derived[1:]):  # the word has not grown, so the state can keep it
            return _Step(symbol, derived[1:] + rest, ())
        cut = next((n for n, name in enumerate(rest) if name not in nullable), len(rest))
        return _Step(symbol, derived[1:] + rest[:cut], rest[cut:])
