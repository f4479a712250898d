"""A local language as a formula over the factors that occur in a string.

A strictly local language forbids its minimal forbidden factors. For a locally testable one, factors
are added one at a time, each to part an accepted string from a rejected one that the earlier ones
confuse. Those that the final table can do without are dropped, and clauses cover what is left.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from hardwire.automata.classes.factors import Factor, forbidden_factors
from hardwire.automata.classes.local import not_locally_testable, strictly_local
from hardwire.automata.classes.table import Table, Word, on_cycles
from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick

_START, _END = -1, -2  # the letters that mark the edges
Clause = dict[Factor, bool]  # the factors that must occur, and those that must not


class Formula(NamedTuple):
    """A string gets `answer` if some clause holds, and otherwise the opposite."""

    clauses: list[Clause]
    answer: bool = True


def formula_for(machine: Machine) -> Formula:
    table = Table(machine)
    if isinstance(k := strictly_local(table), int):
        limits.WINDOW.check(k, machine.place(), hint="use --to srnn")  # before any is listed
        return Formula([dict.fromkeys(_merged(forbidden_factors(table)), False)])
    if witness := not_locally_testable(table):
        raise HardwireError(
            "cnn cannot take this language: its answer depends only on which k-grams occur, and "
            f"for every k, {witness}",
            machine.place(),
            hint="use --to srnn",
        )
    return _Separation(table).formula()


def _merged(factors: Iterable[Factor]) -> list[Factor]:
    """Joins factors that differ at one position alone, which matches the same strings."""
    factors = list(factors)
    for at in range(max((len(factor.positions) for factor in factors), default=0)):
        tick()
        groups: dict[Factor, list[str]] = {}
        for start, positions, end in factors:
            rest = positions[:at] + ((),) * (at < len(positions)) + positions[at + 1 :]
            symbols = groups.setdefault(Factor(start, rest, end), [])
            symbols += positions[at] if at < len(positions) else ()
        factors = [
            Factor(start, tuple(p or tuple(sorted(symbols)) for p in rest), end)
            for (start, rest, end), symbols in groups.items()
        ]
    return factors


class _Separation:
    """A *profile* is the set of `words` that occur in a string, as bits."""

    def __init__(self, table: Table) -> None:
        self.table, self.work = table, 0
        self.words: list[Word] = []
        self.decisive: dict[Word, bool] = {}  # those that settle the answer wherever they occur
        self.cyclic = on_cycles(table.graph)
        parts: dict[int, set[int]] = {}
        for state in self.cyclic.nonzero()[0].tolist():
            parts.setdefault(int(table.component[state]), set()).add(state)
        self.parts = list(parts.values())

    def formula(self) -> Formula:
        while isinstance(answers := self._answers(), tuple):
            self._add(min(_factors(answers[0]) ^ _factors(answers[1]), key=self._rank))
        for n in sorted(range(len(self.words)), key=lambda n: -len(self.words[n])):
            without = {(profile & ~(1 << n), answer) for profile, answer in answers.items()}
            answers = dict(without) if len(dict(without)) == len(without) else answers
        formulas = [Formula(self._clauses(answers, answer), answer) for answer in (True, False)]
        return min(formulas, key=lambda formula: len(formula.clauses))

    def _answers(self) -> dict[int, bool] | tuple[Word, Word]:
        """The answer for each profile with no decisive word, or two strings that confuse one."""
        bits = {word: 1 << n for n, word in enumerate(self.words)}
        prefixes = {word[:n] for word in bits for n in range(len(word))} | {()}
        decisive = sum(bits[word] for word in self.decisive)

        @cache
        def read(context: Word, letter: int) -> tuple[Word, int]:
            """The longest suffix that may yet become one of the words, and the words that end."""
            suffixes = [(*context, letter)[n:] for n in range(len(context) + 2)]
            return next(s for s in suffixes if s in prefixes), sum(bits.get(s, 0) for s in suffixes)

        start = (0, *read((), _START))
        strings: dict[tuple[int, Word, int], Word] = {start: ()}
        first: dict[int, tuple[bool, Word]] = {}
        for state, context, profile in (queue := [start]):
            tick(f"choosing factors: {len(bits):,}")
            self._spend(len(self.table.letters))
            string, answer = strings[state, context, profile], bool(self.table.accepting[state])
            earlier = first.setdefault(profile | read(context, _END)[1], (answer, string))
            if earlier[0] != answer:
                return earlier[1], string
            for letter, after in enumerate(self.table.rows[state]):
                longer, ended = read(context, letter)
                if (
                    node := (after, longer, profile | ended)
                ) not in strings and not ended & decisive:
                    strings[node] = (*string, letter)
                    queue.append(node)
        return {profile: answer for profile, (answer, _) in first.items()}

    def _add(self, word: Word) -> None:
        self.words.append(word)
        if min(word) >= 0:
            state, *others = {self.table.run(state, word) for state in range(self.table.size)}
            if not others and set(self.table.rows[state]) == {state}:
                self.decisive[word] = bool(self.table.accepting[state])

    def _rank(self, word: Word) -> tuple[bool, int, Word]:
        """Any choice is right, but a word that the machine ignores may double the profiles.

        Among those that it watches, a long one tends to do the work of many near misses.
        """
        return (False, -len(word), word) if self._is_watched(word) else (True, len(word), word)

    def _is_watched(self, word: Word) -> bool:
        """Whether the word, and no part of it, settles something about where the machine goes."""
        table = self.table
        if word[0] == _START:  # which cycle it first comes to
            states = [table.run(0, word[1:n]) for n in range(1, len(word) + 1) if word[-1] != _END]
            return [n for n, state in enumerate(states) if self.cyclic[state]] == [len(word) - 1]

        def outcomes(part: set[int], word: Word) -> int:
            states = part
            for letter in word:
                self._spend(len(states))
                if letter == _END:
                    return len(set(table.accepting[list(states)].tolist()))
                states = part.intersection(table.rows[state][letter] for state in states)
            return len(states)

        if word[-1] == _END:  # whether it accepts
            return any(outcomes(p, word) == 1 < outcomes(p, word[1:]) for p in self.parts)
        return any(  # that it leaves a component
            not outcomes(p, word) and outcomes(p, word[1:]) and outcomes(p, word[:-1])
            for p in self.parts
        )

    def _clauses(self, answers: dict[int, bool], answer: bool) -> list[Clause]:
        """Each profile with that answer that is not yet covered, with the fewest words tested."""
        found: list[tuple[int, int]] = []
        others = [profile for profile in answers if answers[profile] != answer]
        for profile in sorted(profile for profile in answers if answers[profile] == answer):
            if all((profile ^ covered) & tested for covered, tested in found):
                tick(f"covering with clauses: {len(found):,}")
                self._spend(len(others))
                tested = (1 << len(self.words)) - 1
                for n in reversed(range(len(self.words))):
                    if all((profile ^ other) & tested & ~(1 << n) for other in others):
                        tested &= ~(1 << n)
                found.append((profile, tested))
        factors = list(map(self._factor, self.words))
        enough, vetoes = (
            _merged(self._factor(word) for word, gives in self.decisive.items() if gives == wanted)
            for wanted in (answer, not answer)
        )
        return [{factor: True} for factor in enough] + [
            {f: bool(profile >> n & 1) for n, f in enumerate(factors) if tested >> n & 1}
            | dict.fromkeys(vetoes, False)
            for profile, tested in found
        ]

    def _factor(self, word: Word) -> Factor:
        positions = tuple(self.table.letters[letter] for letter in word if letter >= 0)
        return Factor(word[0] == _START, positions, word[-1] == _END)

    def _spend(self, steps: int) -> None:
        self.work += steps
        limits.FACTOR_STEPS.check(self.work, self.table.machine.place(), hint="use --to srnn")


def _factors(string: Word) -> set[Word]:
    marked = (_START, *string, _END)
    return {marked[begin:end] for end in range(len(marked) + 1) for begin in range(end)}
