"""The method `prove`: the prover proposes, and only what the checker passes is established."""

import math
from collections.abc import Iterable
from functools import cached_property

from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.check import Checker
from hardwire.verify.checker.equations import Equations
from hardwire.verify.checker.flags import FlagChecker
from hardwire.verify.checker.intervals import MayOverflow
from hardwire.verify.checker.wellformed import beyond_proof
from hardwire.verify.inquiry import Inquiry
from hardwire.verify.prover import strategy
from hardwire.verify.prover.flags import propose_flags
from hardwire.verify.prover.plan import Attempt, Goal


class Prover:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self._hopeless = inquiry, False

    @cached_property
    def _goal(self) -> Goal | None:
        inquiry, network = self.inquiry, self.inquiry.other
        if not isinstance(network, Network) or not inquiry.arithmetic:
            inquiry.obstacle = "proofs need a network's weights, or two finite machines"
            return None
        if obstacle := beyond_proof(inquiry.question, network):
            inquiry.obstacle = obstacle
            return None
        return Goal(inquiry.question, Equations(network), inquiry.arithmetic, inquiry.min_length)

    def prove(self) -> None:
        """The attempts that suit hand-set weights. They end soon on any others."""
        if self._goal and not self._by_flags(self._goal):
            self._consider(self._goal, strategy.attempts(self._goal))

    def _by_flags(self, goal: Goal) -> bool:
        try:
            if not (flags := propose_flags(goal)):
                return False
            FlagChecker(flags, goal.machine, goal.equations, goal.arithmetic).check()
        except (Rejected, MayOverflow):
            return False  # nodes may yet serve, and where they fail they leave a lead
        self.inquiry.proved, self.inquiry.invariant = math.inf, flags
        return True

    def refine(self) -> None:
        """Finer and finer boxes, for a trained network against a finite machine."""
        if self._goal and self.inquiry.machine.is_finite and not self._hopeless:
            self._consider(self._goal, strategy.refinements(self._goal))

    def scout(self) -> None:
        """Learns where a proof fails, for the search to follow, and establishes nothing."""
        for attempts in strategy.attempts(self._goal) if self._goal else ():
            self._learn(attempts)

    def _learn(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            if attempt.lead is not None:
                self.inquiry.leads[attempt.lead] = None
            self._hopeless |= attempt.hopeless
            if attempt.wears_out:
                self.inquiry.horizon = max(self.inquiry.horizon or 0, int(attempt.reach))

    def _consider(self, goal: Goal, rounds: Iterable[list[Attempt]]) -> None:
        inquiry = self.inquiry
        for attempts in rounds:
            self._learn(attempts)
            best = max(attempts, key=lambda attempt: attempt.reach)
            if best.reach >= inquiry.proved or not inquiry.obstacle:
                inquiry.obstacle = best.failure
            if best.reach > inquiry.proved:
                try:
                    Checker(best.invariant, goal.question, goal.equations, goal.arithmetic).check()
                except Rejected as rejection:
                    inquiry.obstacle = f"the checker rejected the prover's invariant: {rejection}"
                else:
                    inquiry.proved, inquiry.invariant = best.reach, best.invariant
            if inquiry.proved >= inquiry.max_length:
                return
