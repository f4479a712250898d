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
from hardwire.verify.enumerate.record import Progress, Resources
from hardwire.verify.enumerate.screening import Screen
from hardwire.verify.specification import Question
from hardwire.verify.subjects.closeness import closeness
from hardwire.verify.subjects.function import Function, FunctionSubject
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import MachineSubject
from hardwire.verify.subjects.onnx import OnnxSubject

_COPIES = (1, 2, 3, 64)  # the sizes of batch for which torch may take different kernels
_MOST_SYMBOLS = 2**14  # in such a batch


@dataclass(frozen=True)
class Witness:
    """A string on which a replay gave `scores`, where the question asks for `expected`."""

    string: String
    expected: Array
    scores: Array
    batch: int = 1  # how many strings ran in that replay
    varies: bool = False  # whether another way of running it gave the right answer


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
    swept: float = field(init=False)  # enumeration met no other mistake to this length
    crowded: float = math.inf  # the least length with doubts that enumeration did not replay
    allowance: float = 0  # how many more doubtful strings it may run alone
    merged: bool = False  # whether some prefixes now stand for others
    covered: float = -1  # to this length a proof leaves no doubt about rounding
    witnesses: dict[String, Witness] = field(default_factory=dict)
    sample: list[dict[str, int]] = field(default_factory=list)  # errors among random strings
    suspect: dict[str, Any] | None = None  # a family that seems to fail past what can be run
    notes: list[str] = field(default_factory=list)  # for an unknown verdict
    advice: list[str] = field(default_factory=list)  # for a refuted one

    def __post_init__(self) -> None:
        self.checked = self.swept = self.proved = self.min_length - 1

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
            return closeness(self.question, self.other, self.alphabet)
        if isinstance(self.other, Machine):
            return MachineSubject(Question(self.other), self.alphabet)
        if isinstance(self.other, Network):
            from hardwire.verify.subjects.network import NetworkSubject

            return NetworkSubject(self.other, self.alphabet)
        if isinstance(self.other, OnnxAcceptor):
            return OnnxSubject(self.other, self.alphabet, self.min_length)
        return FunctionSubject(self.other, self.alphabet)

    @cached_property
    def screen(self) -> Screen:
        plain = self.resources.device == "stock" or self.question.tolerance
        network = self.other if isinstance(self.other, Network) and not plain else None
        return Screen(network, self.alphabet, self.subject.along)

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

    def reach(self, length: float) -> None:
        """Enumeration has judged every string to that length, or to `sought` if that is less."""
        self.swept = max(self.swept, min(length, self.sought, self.doubted - 1))
        self.checked = max(self.checked, min(length, self.swept, self.crowded - 1))

    def spell(self, symbols: Array) -> String:
        return tuple(self.alphabet[symbol] for symbol in symbols.tolist())

    def encode(self, string: String) -> Array:
        index = {symbol: n for n, symbol in enumerate(self.alphabet)}
        return np.array([index[symbol] for symbol in string], np.int64)

    def submit(
        self, string: String, seen_wrong: bool = True, company: tuple[Array, int] | None = None
    ) -> bool:
        """Replays a suspect from scratch, and keeps it if the subject really errs on it.

        It runs alone, among copies of itself, and in any `company`: a batch, and its row there.
        """
        if string in self.witnesses or not self.min_length <= len(string) <= self.max_length:
            return string in self.witnesses
        subject, expected = self.subject, self.key.replay(string)
        replays = [(1, subject.replay(string))]
        # Only the counterexample that is shown needs to be tried in every way.
        enough = len(string) >= self.shortest and mistakes(expected, replays[0][1])
        if not (subject.exact or enough):
            sizes = (size for size in _COPIES if size * len(string) <= _MOST_SYMBOLS)
            batches = [(np.tile(self.encode(string), (size, 1)), 0) for size in sizes]
            for symbols, row in [*batches, company] if company else batches:
                replays += ((len(symbols), scores[row]) for scores in subject.runs(symbols))
        if wrong := [replay for replay in replays if mistakes(expected, replay[1])]:
            varies = len(wrong) < len(replays)
            self.witnesses[string] = Witness(string, expected, wrong[0][1], wrong[0][0], varies)
        elif seen_wrong:
            self.doubt(string, "the answer varies with the batch")
        return bool(wrong)

    def doubt(self, string: String, why: str) -> None:
        if len(string) < self.doubted:
            self.doubted = len(string)
            self.notes = [note for note in self.notes if not note.startswith(why)]
            self.notes.append(f"{why} on {format_string(string)}")
