"""The method `prove`: each rule's prover proposes, and only what the checker passes counts."""

import math
from collections.abc import Callable
from functools import cached_property

from hardwire.verify.checker.certificate import Doubted, Rejected
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.setting import setting_for
from hardwire.verify.findings import Findings
from hardwire.verify.prover.anchors.driver import AnchorProver
from hardwire.verify.prover.interface import Ledger, Prover
from hardwire.verify.prover.listing import ContextProver, WindowProver
from hardwire.verify.prover.nfa import FlagProver
from hardwire.verify.prover.nodes import NodeProver
from hardwire.verify.prover.plan import Goal
from hardwire.verify.prover.uniform_attention import AverageProver

# In the order in which they are tried.
PROVERS: list[type[Prover]] = [
    WindowProver,
    ContextProver,
    AverageProver,
    FlagProver,
    NodeProver,
    AnchorProver,
]


class Proving:
    """The stages of `verify` that the provers run."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    @cached_property
    def _ledger(self) -> Ledger | None:
        findings = self.findings
        problem = findings.problem
        network, arithmetic = problem.network, problem.candidate.arithmetic
        if not (network and arithmetic):
            findings.obstacle = "proofs need a network's weights, or two finite machines"
            return None
        setting = setting_for(problem.question, network, arithmetic)
        goal = Goal(**vars(setting), min_length=problem.min_length)
        return Ledger(goal, problem.max_length, findings.proved)

    @cached_property
    def _provers(self) -> list[Prover]:
        return [kind(self._ledger) for kind in PROVERS] if self._ledger else []

    def prove(self) -> None:
        self._each(lambda prover: prover.prove())

    def refine(self) -> None:
        self._each(lambda prover: None if prover.ledger.hopeless else prover.refine())

    def deepen(self) -> bool:
        """Gives whether another round might help."""
        more: list[bool] = []
        self._each(lambda prover: more.append(not prover.ledger.hopeless and prover.deepen()))
        return any(more)

    def scout(self) -> None:
        self._each(lambda prover: prover.scout(), establishes=False)

    def _each(self, stage: Callable[[Prover], None], establishes: bool = True) -> None:
        if not (ledger := self._ledger):
            return
        try:
            for prover in self._provers:
                try:
                    if ledger.proved < math.inf and prover.suits():
                        stage(prover)
                except Doubted as doubt:
                    ledger.obstacle = str(doubt)
                    ledger.lead(doubt.string)
                except (Rejected, MayOverflow) as rejection:
                    ledger.obstacle = str(rejection)
        finally:  # what was proved before the time ran out still stands
            findings = self.findings
            findings.obstacle, findings.horizon = ledger.obstacle, ledger.horizon
            findings.leads |= dict.fromkeys(ledger.leads)
            if establishes and ledger.proved > findings.proved:
                findings.proved, findings.invariant = ledger.proved, ledger.proof
