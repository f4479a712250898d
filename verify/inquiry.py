"""One question put to `verify`, and what its methods have established so far."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.base.errors import listing
from hardwire.base.strings import String, format_string
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Invariant
from hardwire.verify.subjects import MachineSubject, NetworkSubject, Subject


def require_same_alphabet(machine: Machine, network: Network) -> None:
    if set(network.alphabet) != set(machine.alphabet):
        raise network.error(
            f"the network's alphabet ({listing(network.alphabet)}) is not that of "
            f"{machine.source} ({listing(machine.alphabet)})"
        )


@dataclass(frozen=True)
class Witness:
    string: String
    machine_accepts: bool
    detail: str


@dataclass
class Inquiry:
    machine: Machine
    other: Machine | Network
    arithmetic: Arithmetic | None  # None between two machines
    min_length: int
    checked: float = field(init=False)  # enumeration found agreement to this length
    proved: float = field(init=False)  # the checker passed `invariant`, which reaches this length
    invariant: Invariant | None = None
    obstacle: str = ""  # why the proof reaches no further
    leads: dict[String, None] = field(default_factory=dict)  # to where attempts at proof failed
    doubted: float = math.inf  # the length of a string whose answer depends on how it is run
    witness: Witness | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.checked = self.proved = self.min_length - 1
        if isinstance(self.other, Network):
            require_same_alphabet(self.machine, self.other)

    @cached_property
    def alphabet(self) -> tuple[str, ...]:
        added = self.other.alphabet if isinstance(self.other, Machine) else ()
        return tuple(dict.fromkeys(self.machine.alphabet + added))

    @cached_property
    def subjects(self) -> tuple[Subject, Subject]:
        """The machine, then what is judged. Making them imports torch, so it waits for a use."""
        key = MachineSubject(self.machine, self.alphabet)
        if isinstance(self.other, Machine):
            return key, MachineSubject(self.other, self.alphabet)
        return key, NetworkSubject(self.other, self.alphabet)

    def mistakes(self, expected: Array, scores: Array) -> Array:
        return np.not_equal(expected > 0, scores > 0)

    def submit(self, string: String) -> bool:
        """Replays a suspect from scratch, and keeps it if the two really differ on it."""
        expected, score = (subject.replay(string) for subject in self.subjects)
        if (expected > 0) == (score > 0):
            if len(string) < self.doubted:
                self.doubted = len(string)
                self.notes.append(f"the answer on {format_string(string)} varies with the batch")
            return False
        verbs = ("accepts", "rejects") if expected > 0 else ("rejects", "accepts")
        detail = f"the machine {verbs[0]} it; the network {verbs[1]} it, with logit {score:.6g}"
        if isinstance(self.other, Machine):
            detail = f"{self.machine.source} {verbs[0]} it; {self.other.source} {verbs[1]} it"
        self.witness = Witness(string, expected > 0, detail)
        return True
