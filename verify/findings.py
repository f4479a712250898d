"""One question put to `verify`, and what its methods have established so far."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.base.strings import String, format_string
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.verify.checker.certificate import Proof
from hardwire.verify.enumerate.engines import HEAVY, HUGE, heaviest_sum, readout_size
from hardwire.verify.enumerate.record import Progress, Resources
from hardwire.verify.enumerate.screening import Screen
from hardwire.verify.specification import Question
from hardwire.verify.subjects.closeness import Closeness
from hardwire.verify.subjects.interface import (
    Function,
    FunctionSubject,
    MachineSubject,
    NetworkSubject,
    Subject,
)
from hardwire.verify.subjects.onnx import OnnxSubject


@dataclass(frozen=True)
class Witness:
    """A string on which a replay gave `scores`, where the question asks for `expected`."""

    string: String
    expected: Array
    scores: Array


def mistakes(expected: Array, scores: Array) -> Array:
    """Reduces the last axis: whether any score is on the wrong side."""
    return np.asarray(np.where(scores > 0, expected < 0, expected > 0).any(-1))


def margins(expected: Array, scores: Array) -> Array:
    """Reduces the last axis: how far the nearest score is from being wrong."""
    return np.asarray(
        np.where(np.abs(expected) == 1, np.nan_to_num(scores) * expected, np.inf).min(-1)
    )


@dataclass
class Inquiry:
    question: Question
    other: Machine | Network | Function
    arithmetic: Arithmetic | None  # None for a machine or a function
    min_length: int
    max_length: int = 0
    wanted: int = 1  # counterexamples
    seed: int = 0
    resources: Resources = field(default_factory=Resources)
    progress: Progress = field(default_factory=Progress)  # how enumeration has gone
    checked: float = field(init=False)  # enumeration found agreement to this length
    proved: float = field(init=False)  # the checker passed `invariant`, which reaches this length
    invariant: Proof | None = None
    obstacle: str = ""  # why the proof reaches no further
    horizon: int | None = None  # where a proof ends only because memory drifts or overflows
    leads: dict[String, None] = field(default_factory=dict)  # to where attempts at proof failed
    doubted: float = math.inf  # the least length of a string that could not be judged
    witnesses: dict[String, Witness] = field(default_factory=dict)
    sample: list[dict[str, int]] = field(default_factory=list)  # errors among random strings
    suspect: dict[str, Any] | None = None  # a family that seems to fail past what can be run
    notes: list[str] = field(default_factory=list)  # for an unknown verdict
    advice: list[str] = field(default_factory=list)  # for a refuted one

    def __post_init__(self) -> None:
        self.checked = self.proved = self.min_length - 1

    @property
    def machine(self) -> Machine:
        return self.question.machine

    @cached_property
    def alphabet(self) -> tuple[str, ...]:
        added = self.other.alphabet if isinstance(self.other, Machine) else ()
        return tuple(dict.fromkeys(self.machine.alphabet + added))

    @cached_property
    def key(self) -> MachineSubject:
        return MachineSubject(self.question, self.alphabet)

    @cached_property
    def subject(self) -> Subject:
        """Making a network's subject imports torch, so it waits for a use."""
        if self.question.tolerance and isinstance(self.other, Machine | Network):
            return Closeness(self.question, self.other, self.alphabet)
        if isinstance(self.other, Machine):
            return MachineSubject(Question(self.other), self.alphabet)
        if isinstance(self.other, Network):
            return NetworkSubject(self.other, self.alphabet)
        if isinstance(self.other, OnnxAcceptor):
            return OnnxSubject(self.other, self.alphabet, self.min_length)
        return FunctionSubject(self.other, self.alphabet)

    @cached_property
    def rounding(self) -> float:
        """About how far another order of summation in the readout could move a score."""
        if not isinstance(self.other, Network) or not self.arithmetic:
            return 0
        if self.question.tolerance:  # a probability, and no logit, is compared
            return 4 * self.arithmetic.roundoff
        return 4 * self.arithmetic.roundoff * readout_size(self.other)

    @cached_property
    def heaviness(self) -> float:
        return heaviest_sum(self.other) if isinstance(self.other, Network) else 0

    @cached_property
    def hidden_rounding(self) -> float:
        """The same for one hidden sum, if it is heavy. No batch decides a margin below this."""
        heavy = self.heaviness > (HUGE if self.question.tolerance else HEAVY)
        if not (heavy and self.arithmetic and isinstance(self.other, Network)):
            return 0
        roundoff = min(self.arithmetic.roundoff, 2.0**-24)  # 16-bit products add up in float32
        return 2 * roundoff * self.heaviness * readout_size(self.other)

    @cached_property
    def screen(self) -> Screen:
        plain = self.resources.device == "stock" or self.question.tolerance
        return Screen(None if plain else self.other, self.alphabet, self.subject.along)

    @property
    def satisfied(self) -> bool:
        return len(self.witnesses) >= self.wanted

    @property
    def shortest(self) -> float:
        """The length of the shortest counterexample so far."""
        return min(map(len, self.witnesses), default=math.inf)

    @property
    def sought(self) -> float:
        """No string longer than this could improve on the counterexamples so far."""
        return self.shortest - 1 if self.satisfied else math.inf

    def reach(self, length: int) -> None:
        """Enumeration has judged every string to that length, or to `sought` if that is less."""
        self.checked = max(self.checked, min(length, self.sought, self.doubted - 1))

    def spell(self, symbols: Array) -> String:
        return tuple(self.alphabet[symbol] for symbol in symbols.tolist())

    def encode(self, string: String) -> Array:
        index = {symbol: n for n, symbol in enumerate(self.alphabet)}
        return np.array([index[symbol] for symbol in string], np.int64)

    def submit(self, string: String, seen_wrong: bool = True) -> bool:
        """Replays a suspect from scratch, and keeps it if the subject really errs on it."""
        if string not in self.witnesses and self.min_length <= len(string) <= self.max_length:
            expected, scores = self.key.replay(string), self.subject.replay(string)
            if mistakes(expected, scores):
                self.witnesses[string] = Witness(string, expected, scores)
            elif seen_wrong:
                self.doubt(string, "the answer varies with the batch")
        return string in self.witnesses

    def doubt(self, string: String, why: str) -> None:
        if len(string) < self.doubted:
            self.doubted = len(string)
            self.notes = [note for note in self.notes if not note.startswith(why)]
            self.notes.append(f"{why} on {format_string(string)}")
