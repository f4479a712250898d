"""The method `prove`: the prover proposes, and only what the checker passes is established."""

from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.network import Network
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.check import Checker
from hardwire.verify.checker.equations import Equations
from hardwire.verify.inquiry import Inquiry
from hardwire.verify.prover.plan import Attempt, Goal
from hardwire.verify.prover.strategy import attempts


def prove(inquiry: Inquiry, network: Network, arithmetic: Arithmetic, max_length: int) -> None:
    goal = Goal(inquiry.machine, Equations(network), arithmetic, inquiry.min_length)
    for plan in attempts(goal):
        for attempt in sorted(plan, key=lambda attempt: -attempt.reach):
            _consider(inquiry, goal, attempt)
        if inquiry.proved >= max_length:
            return


def _consider(inquiry: Inquiry, goal: Goal, attempt: Attempt) -> None:
    if attempt.lead is not None:
        inquiry.leads[attempt.lead] = None
    if attempt.reach >= inquiry.proved or not inquiry.obstacle:
        inquiry.obstacle = attempt.failure
    if attempt.reach > inquiry.proved:
        try:
            Checker(attempt.invariant, goal.machine, goal.equations, goal.arithmetic).check()
        except Rejected as rejection:
            inquiry.obstacle = f"the checker rejected the prover's invariant: {rejection}"
        else:
            inquiry.proved, inquiry.invariant = attempt.reach, attempt.invariant
