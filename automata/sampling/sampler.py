"""Random strings of a machine's language, and strings that just miss it."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from random import Random

from hardwire.automata.analysis.coreachability import viability
from hardwire.automata.analysis.regular import product
from hardwire.automata.machine import Machine
from hardwire.automata.sampling.census import Census
from hardwire.automata.sampling.derivations import Derivations
from hardwire.automata.semantics.engines import engine
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning
from hardwire.base.progress import tick
from hardwire.base.strings import String

_ATTEMPTS = 16  # at editing one accepted string into a rejected one
_PATIENCE = 256  # accepted strings in a row, before the search for rejected ones ends


class Sampler:
    """Draws a length uniformly among those that have a string, then a string of that length."""

    def __init__(self, machine: Machine, min_length: int, max_length: int, rng: Random) -> None:
        if not 0 <= min_length <= max_length:
            raise HardwireError(f"there are no lengths from {min_length} to {max_length}")
        limits.SAMPLE_LENGTH.check(max_length)
        self._machine, self._rng, self._range = machine, rng, range(min_length, max_length + 1)
        self._counts = (Derivations if machine.kind == "pda" else Census)(machine, max_length)
        self.lengths = [length for length in self._range if self._counts.has(length)]
        self._accepts = engine(machine).accepts

    def require_strings(self) -> None:
        if self.lengths:
            return
        machine, first, last = self._machine, self._range[0], self._range[-1]
        if {False} >= set(map(viability(machine), Interpreter(machine).start)):
            cause = "the language is empty: no string is accepted"
            cause = "no string has an output" if machine.outputs else cause
            raise HardwireError(cause, machine.place())
        shorter = [length for length in range(first) if self._counts.has(length)]
        hint = f"one has length {shorter[-1]:,}" if shorter else "raise --max-length"
        kind = "string with an output" if machine.outputs else "accepted string"
        cause = f"no {kind} has a length from {first:,} to {last:,}"
        raise HardwireError(cause, machine.place(), hint=hint)

    def positive(self) -> String:
        return self._counts.draw(self._rng.choice(self.lengths), self._rng)

    def negative(self) -> String | None:
        """A rejected string a few edits from an accepted one, or None if none turns up."""
        for _ in range(_PATIENCE if self._machine.alphabet else 0):
            tick()
            positive = self.positive()
            for _ in range(_ATTEMPTS):
                string = self._edited(positive)
                if len(string) in self._range and not self._accepts(string):
                    return string
            # Where rejected strings are rare, edits would find only the shortest of them.
            if complement := self._complement:
                return complement.positive() if complement.lengths else None
        return None

    @cached_property
    def _complement(self) -> "Sampler | None":
        if self._machine.kind not in ("dfa", "nfa"):
            return None
        machine = product(self._machine, self._machine, lambda accepted, _: not accepted)
        return Sampler(machine, self._range[0], self._range[-1], self._rng)

    def _edited(self, string: String) -> String:
        """One insertion, deletion or replacement, and after each, another with probability 1/2."""
        rng, symbols = self._rng, list(string)
        while True:
            removed, added = rng.choice([(0, 1), (1, 0), (1, 1)]) if symbols else (0, 1)
            at = rng.randrange(len(symbols) + 1 - removed)
            symbols[at : at + removed] = rng.choices(self._machine.alphabet, k=added)
            if rng.random() < 0.5:
                return tuple(symbols)


def sample(
    machine: Machine,
    count: int,
    min_length: int,
    max_length: int,
    seed: int,
    negatives: bool = True,
) -> Iterator[tuple[String, bool]]:
    """Strings with whether each is accepted. With `negatives` half are not, in a random order.

    A machine with outputs asks nothing of a string that has none, so it gives no negatives.
    """
    limits.SAMPLE_SYMBOLS.check(count * (max_length + 1), hint="ask for fewer or shorter strings")
    rng = Random(seed)
    sampler = Sampler(machine.moore, min_length, max_length, rng)
    sampler.require_strings()
    owed = count // 2 * (negatives and not machine.outputs)
    for done in range(count):
        tick(f"sampling: string {done + 1:,} of {count:,}")
        if rng.randrange(count - done) < owed:
            if (string := sampler.negative()) is not None:
                owed -= 1
                yield string, False
                continue
            cause = (
                f"{machine.source}: found no rejected string, so {owed:,} more are accepted ones"
            )
            warnings.warn(cause, HardwireWarning, stacklevel=2)
            owed = 0
        yield sampler.positive(), True
