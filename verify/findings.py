"""What the methods of `verify` have established about a problem so far."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hardwire.base.strings import String, format_string
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import Proof
from hardwire.verify.problem import Problem
from hardwire.verify.progress import Progress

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
class Replays:
    """How a pass of enumeration stands with the strings that rounding leaves in doubt."""

    allowance: float = 0  # how many more of them it may run alone
    crowded: float = math.inf  # the least length at which it left some of them unsettled
    merged: bool = False  # whether some prefixes stand for others, which then cannot be replayed
    covered: float = -1  # to this length a proof leaves no doubt about rounding


@dataclass
class Findings:
    problem: Problem
    progress: Progress = field(default_factory=Progress)  # how enumeration has gone
    checked: float = field(init=False)  # enumeration found agreement to this length
    proved: float = field(init=False)  # the checker passed `invariant`, which reaches this length
    invariant: Proof | None = None
    obstacle: str = ""  # why the proof reaches no further
    horizon: int | None = None  # where a proof ends only because memory drifts or overflows
    leads: dict[String, None] = field(default_factory=dict)  # to where attempts at proof failed
    doubted: float = math.inf  # the least length of a string that could not be judged
    swept: float = field(init=False)  # enumeration met no other mistake to this length
    replays: Replays = field(default_factory=Replays)
    witnesses: dict[String, Witness] = field(default_factory=dict)
    sample: list[dict[str, int]] = field(default_factory=list)  # errors among random strings
    suspect: dict[str, Any] | None = None  # a family that seems to fail past what can be run
    notes: list[str] = field(default_factory=list)  # for an unknown verdict
    advice: list[str] = field(default_factory=list)  # for a refuted one

    def __post_init__(self) -> None:
        self.checked = self.swept = self.proved = self.problem.min_length - 1

    @property
    def satisfied(self) -> bool:
        return len(self.witnesses) >= self.problem.wanted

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
        self.checked = max(self.checked, min(length, self.swept, self.replays.crowded - 1))

    def submit(
        self, string: String, seen_wrong: bool = True, company: tuple[Array, int] | None = None
    ) -> bool:
        """Replays a suspect from scratch, and keeps it if the subject really errs on it.

        It runs alone, among copies of itself, and in any `company`: a batch, and its row there.
        """
        if (
            string in self.witnesses
            or not self.problem.min_length <= len(string) <= self.problem.max_length
        ):
            return string in self.witnesses
        subject, expected = self.problem.subject, self.problem.key.replay(string)
        replays = [(1, subject.replay(string))]
        # Only the counterexample that is shown needs to be tried in every way.
        enough = len(string) >= self.shortest and mistakes(expected, replays[0][1])
        if not (subject.exact or enough):
            sizes = (size for size in _COPIES if size * len(string) <= _MOST_SYMBOLS)
            batches = [(np.tile(self.problem.encode(string), (size, 1)), 0) for size in sizes]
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
