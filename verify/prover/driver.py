"""The method `prove`: the prover proposes, and only what the checker passes is established."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Doubted, Proof, Rejected
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.checker.rules.registry import check
from hardwire.verify.checker.rules.wellformed import beyond_nodes
from hardwire.verify.checker.setting import setting_for
from hardwire.verify.findings import Inquiry
from hardwire.verify.prover import strategy
from hardwire.verify.prover.listing import prove_contexts, prove_windows
from hardwire.verify.prover.nfa import prove_flags
from hardwire.verify.prover.plan import Attempt, Establish, Goal
from hardwire.verify.prover.uniform_attention import prove_averages

# The rules that need no search for nodes, by architecture; any other may take flags. Each has what
# it can established, and raises Rejected to say why that goes no further.
_DIRECT: dict[str, Callable[[Goal, Establish], None]] = {
    "cnn": prove_windows,
    "feedforward": prove_contexts,
    "transformer": prove_averages,
}
_OUTGROWN = "a longer string may outgrow the network's counters or its stack"


class Prover:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self._hopeless = inquiry, False

    @cached_property
    def _goal(self) -> Goal | None:
        inquiry, network = self.inquiry, self.inquiry.other
        if not isinstance(network, Network) or not inquiry.arithmetic:
            inquiry.obstacle = "proofs need a network's weights, or two finite machines"
            return None
        setting = setting_for(inquiry.question, network, inquiry.arithmetic)
        return Goal(**vars(setting), min_length=inquiry.min_length)

    @cached_property
    def _nodes_goal(self) -> Goal | None:
        if (goal := self._goal) and (obstacle := beyond_nodes(goal)):
            self.inquiry.obstacle = self.inquiry.obstacle or obstacle
            return None
        return goal

    def prove(self) -> None:
        """The attempts that suit hand-set weights. They end soon on any others."""
        if goal := self._goal:
            self._directly(goal, partial(self._establish, goal=goal))
        if self.inquiry.proved < math.inf and (goal := self._nodes_goal):
            self._consider(goal, strategy.attempts(goal))

    def _directly(self, goal: Goal, establish: Establish) -> None:
        try:
            _DIRECT.get(goal.network.architecture, prove_flags)(goal, establish)
        except (Rejected, MayOverflow) as rejection:
            self.inquiry.obstacle = str(rejection)
            if isinstance(rejection, Doubted):
                self.inquiry.leads[rejection.string] = None

    def _establish(self, proof: Proof, goal: Goal) -> None:
        check(proof, goal)
        if proof.min_length > goal.min_length:
            raise Rejected("it leaves out the shortest strings")
        reach = math.inf if proof.max_length is None else proof.max_length
        if reach > self.inquiry.proved:
            self.inquiry.proved, self.inquiry.invariant = reach, proof

    def refine(self) -> None:
        """Finer and finer boxes, for a trained network against a finite machine."""
        if (goal := self._nodes_goal) and goal.machine.is_finite and not self._hopeless:
            self._consider(goal, strategy.refinements(goal))

    def scout(self) -> None:
        """Learns where a proof fails, for the search to follow, and establishes nothing."""
        if (goal := self._goal) and goal.network.architecture in _DIRECT:
            self._directly(goal, partial(check, setting=goal))
        if goal := self._nodes_goal:
            for attempts in strategy.attempts(goal):
                self._learn(goal, attempts)

    def _learn(self, goal: Goal, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            if attempt.lead is not None:
                self.inquiry.leads[attempt.lead[:: -1 if goal.mirrored else 1]] = None
            self._hopeless |= attempt.hopeless
            if attempt.wears_out:
                self.inquiry.horizon = max(self.inquiry.horizon or 0, int(attempt.reach))

    def _consider(self, goal: Goal, rounds: Iterable[list[Attempt]]) -> None:
        inquiry = self.inquiry
        for attempts in rounds:
            self._learn(goal, attempts)
            best = max(attempts, key=lambda attempt: attempt.reach)
            obstacle = best.failure or inquiry.obstacle or _OUTGROWN
            is_news = best.reach >= inquiry.proved or not inquiry.obstacle
            if best.reach > inquiry.proved:
                try:
                    self._establish(best.invariant, goal)
                except Rejected as rejection:
                    obstacle = f"the checker rejected the prover's invariant: {rejection}"
            if is_news:  # only now, or a check that ran out of time would get the blame wrong
                inquiry.obstacle = obstacle
            if inquiry.proved >= inquiry.max_length:
                return
