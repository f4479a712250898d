"""What `verify` is asked. It does not change while the methods work on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from hardwire.automata.analysis.graph import useful_states
from hardwire.automata.analysis.restriction import prefix_closure
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.engines import engine
from hardwire.base.errors import HardwireError, listing
from hardwire.base.files import PathLike
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.specification import Errors, Question
from hardwire.verify.subjects.candidates import Candidate
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import MachineSubject

_TOLERANCE, _COARSE_TOLERANCE = 1e-5, 0.02  # the second is for 16 bits


@dataclass(frozen=True)
class Resources:
    """Where enumeration is to run, and in which file it keeps its progress."""

    device: str = "cpu"
    workers: int | None = None
    scheduler: str | None = None
    resume: PathLike | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    question: Question
    candidate: Candidate
    min_length: int = 0
    max_length: int = 0
    wanted: int = 1  # counterexamples
    seed: int = 0
    resources: Resources = Resources()
    _original: "Problem | None" = None  # whose subject a thread's copy shares

    def __reduce__(self) -> tuple[Any, ...]:
        """Whatever has been built to run it stays behind."""
        lengths = self.min_length, self.max_length
        settings = self.wanted, self.seed, self.resources
        return Problem, (replace(self.question), self.candidate, *lengths, *settings)

    @property
    def machine(self) -> Machine:
        return self.question.machine

    @property
    def network(self) -> Network | None:
        return self.candidate.network

    @cached_property
    def alphabet(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.machine.alphabet + self.candidate.symbols))

    @cached_property
    def key(self) -> MachineSubject:
        return MachineSubject(self.question, self.alphabet)

    @cached_property
    def subject(self) -> Subject:
        """Making a network's subject imports torch, so it waits for a use."""
        if self._original:
            return self._original.subject
        return self.candidate.subject(self.question, self.alphabet, self.min_length)

    def for_thread(self) -> "Problem":
        """A copy with machines of its own, as their engines grow while they run."""
        shared = None if self.candidate.machine else self
        return replace(self, question=replace(self.question), _original=shared)

    def spell(self, symbols: Array) -> String:
        return tuple(self.alphabet[symbol] for symbol in symbols.tolist())

    def encode(self, string: String) -> Array:
        index = {symbol: n for n, symbol in enumerate(self.alphabet)}
        return np.array([index[symbol] for symbol in string], np.int64)


def question_for(
    candidate: Candidate,
    machine: Machine,
    within: Machine | None,
    errors: Errors,
    tolerance: float | None = None,
) -> Question:
    """A pdfa and a language model are compared by their probabilities, and all else by signs."""
    require_choice("kind of errors", errors, get_args(Errors))
    if within is not None:
        _require_scope(within, machine)
    (head, outputs), arithmetic = candidate.head(machine), candidate.arithmetic
    question = Question(machine, within, errors, outputs, head, engine)
    if within and question.head_type.predicts:  # it answers at every step along a string
        question = replace(question, within=prefix_closure(within), named=within)
    if not question.head_type.is_model:
        if tolerance is not None:
            raise HardwireError("a tolerance is for a pdfa against an `lm` head or another pdfa")
        if question.head_type.predicts:
            _require_prefixes(question)
        return question
    if tolerance is None:
        tolerance = _COARSE_TOLERANCE if arithmetic and arithmetic.bits < 16 else _TOLERANCE
    if not 0 < tolerance < 1:
        raise HardwireError(f"the tolerance must lie between 0 and 1, and {tolerance:g} does not")
    if errors != "both":
        raise HardwireError(f"probabilities are compared here, so there are no {errors}")
    return replace(question, tolerance=tolerance)


def require_choice(what: str, choice: str, choices: tuple[str, ...]) -> None:
    if choice not in choices:
        raise HardwireError(f"unknown {what}: {choice}", hint=f"choose from: {', '.join(choices)}")


def _require_scope(within: Machine, machine: Machine) -> None:
    """A restriction that leaves nothing to ask would make any network right."""
    if not isinstance(within, Machine) or not within.is_finite:
        raise HardwireError("--within takes a regular machine")
    if strange := [symbol for symbol in within.alphabet if symbol not in machine.alphabet]:
        raise HardwireError(f"{machine.source} has no symbol {listing(strange)}", within.place())
    if not useful_states(within):
        raise HardwireError("--within accepts no string", within.place())


def _require_prefixes(question: Question) -> None:
    """So would a machine that accepts nothing, for a head that says what may come next."""
    zeros = (0,) * len(question.machine.counters)
    if not question.matters(question.start) or (
        zeros and not question.matters(question.start, zeros)
    ):
        cause = "it accepts no string, so there is no prefix after which to judge the next symbols"
        raise HardwireError(cause, question.machine.place())
