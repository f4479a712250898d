"""What the prover of every proof rule is, and the ledger through which it gets anything proved."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from hardwire.base.strings import String
from hardwire.verify.checker.certificate import Proof, Rejected
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.registry import CHECKERS
from hardwire.verify.prover.plan import Goal


@dataclass
class Ledger:
    """What the provers have come to. `proved` and `proof` change only by the checker's word."""

    goal: Goal
    wanted: float  # a proof to this length is enough
    proved: float
    proof: Proof | None = None
    obstacle: str = ""  # why the proof reaches no further
    horizon: int | None = None  # where a proof ends only because memory drifts or overflows
    leads: list[String] = field(default_factory=list)  # to where attempts failed
    hopeless: bool = False  # a lead looks like a real error, so finer attempts are no use

    def establish(self, proof: Proof) -> None:
        """Records the proof if it holds, and raises `Rejected` if not."""
        self.submit(CHECKERS[type(proof)](proof, self.goal))

    def submit(self, checker: Checker[Any]) -> None:
        """The same for a prover that has made the checker already."""
        checker.check()
        if checker.proof.min_length > self.goal.min_length:
            raise Rejected("it leaves out the shortest strings")
        reach = math.inf if checker.proof.max_length is None else checker.proof.max_length
        if reach > self.proved:
            self.proved, self.proof = reach, checker.proof

    def lead(self, string: String) -> None:
        self.leads.append(string[::-1] if self.goal.mirrored else string)


class Prover(ABC):
    """Each stage may raise `Rejected`, to say why its proofs reach no further."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.goal = ledger, ledger.goal

    @abstractmethod
    def suits(self) -> bool:
        """Whether the rule is worth trying on this goal."""

    @abstractmethod
    def prove(self) -> None:
        """The attempts that suit hand-set weights. They end soon on any others."""

    def refine(self) -> None:  # noqa: B027
        """The long attempts, for trained weights in which no error was quickly found."""

    def deepen(self) -> bool:
        """One more round, as long as all the others together. Gives whether another might help."""
        return False

    def scout(self) -> None:
        """Only the leads are wanted, for the search to follow. A rule may save itself work."""
        self.prove()
