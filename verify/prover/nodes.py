"""Proves by an invariant of nodes: makes the strategy's attempts, and submits each round's best."""

from collections.abc import Iterable

from hardwire.base.collector import uncollected
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.rules.wellformed import beyond_nodes
from hardwire.verify.prover import strategy
from hardwire.verify.prover.interface import Prover
from hardwire.verify.prover.plan import Attempt

_OUTGROWN = "a longer string may outgrow the network's counters or its stack"


class NodeProver(Prover):
    def suits(self) -> bool:
        obstacle = beyond_nodes(self.goal)
        self.ledger.obstacle = self.ledger.obstacle or obstacle
        return not obstacle

    def prove(self) -> None:
        self._consider(strategy.attempts(self.goal))

    def refine(self) -> None:
        if self.goal.machine.is_finite:
            self._consider(strategy.refinements(self.goal))

    def scout(self) -> None:
        for attempts in strategy.attempts(self.goal):
            self._learn(attempts)

    def _learn(self, attempts: list[Attempt]) -> None:
        ledger = self.ledger
        for attempt in attempts:
            if attempt.lead is not None:
                ledger.lead(attempt.lead)
            ledger.hopeless |= attempt.hopeless
            if attempt.wears_out:
                ledger.horizon = max(ledger.horizon or 0, int(attempt.reach))

    def _consider(self, rounds: Iterable[list[Attempt]]) -> None:
        ledger = self.ledger
        for attempts in rounds:
            self._learn(attempts)
            best = max(attempts, key=lambda attempt: attempt.reach)
            obstacle = best.failure or ledger.obstacle or _OUTGROWN
            is_news = best.reach >= ledger.proved or not ledger.obstacle
            if best.reach > ledger.proved:
                try:
                    with uncollected():
                        ledger.establish(best.invariant)
                except Rejected as rejection:
                    obstacle = f"the checker rejected the prover's invariant: {rejection}"
            if is_news:  # only now, or a check that ran out of time would get the blame wrong
                ledger.obstacle = obstacle
            if ledger.proved >= ledger.wanted:
                return
