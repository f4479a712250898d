"""Proposes flags for an NFA, from the hints that say which unit stands for which state."""

from collections.abc import Sequence

import numpy as np

from hardwire.automata.analysis.graph import doomed_states
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import Flag, Flags
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.rules.nfa import FlagChecker, stacked, stepped, takes_flags
from hardwire.verify.checker.rules.wellformed import beyond_nodes
from hardwire.verify.prover.interface import Prover
from hardwire.verify.prover.plan import Goal
from hardwire.verify.prover.widening import with_slack

_AT_ONCE = 256


class FlagProver(Prover):
    def suits(self) -> bool:
        goal = self.goal
        hinted = goal.network.metadata.hints.members and not beyond_nodes(goal)
        return bool(hinted) and takes_flags(goal.machine, goal.equations)

    def prove(self) -> None:
        if flags := _propose(self.goal):
            self.ledger.establish(flags)

    def scout(self) -> None:
        """This rule fails on flags, and on no string that the search could follow."""


def _on_each(goal: Goal, source: Box, tokens: Sequence[int]) -> Box:
    """Where each token takes one box, a few at a time, since their one-hot rows are dense."""
    kernel, results = Intervals(goal.arithmetic), []
    for some in (tokens[at : at + _AT_ONCE] for at in range(0, len(tokens), _AT_ONCE)):
        tick()
        results.append(stepped(goal.equations, kernel, stacked([source] * len(some)), some))
    return Box(*map(np.vstack, zip(*results, strict=True)))


def _propose(goal: Goal) -> Flags | None:
    """A flag is on at one end of its unit's range and off at the other."""
    machine, network = goal.machine, goal.network
    members = [m for m in network.metadata.hints.members if m.unit < len(network.units)]
    if not members:
        return None
    equations, tokens = goal.equations, network.tokens
    size = np.where(equations.ops == "accumulate", 2.0, 1.0)
    reached = _on_each(goal, Box(-size, size), tokens)
    lo, hi = with_slack(Box(reached.lo.min(0), reached.hi.max(0)))

    def blur(end: Array) -> Array:
        arithmetic = goal.arithmetic
        inexact = (end != np.floor(end)) | arithmetic.is_real
        return np.asarray(
            inexact * (4 * (arithmetic.roundoff + arithmetic.activations.error) + 2**-30)
        )

    ends = Box(lo, lo + blur(lo)), Box(hi - blur(hi), hi)
    off, flags = Box(lo.copy(), hi.copy()), []
    for member in members:
        low, high = (end.at(member.unit) for end in ends[:: member.sign])
        off.lo[member.unit], off.hi[member.unit] = low
        nothing: list[list[int]] = [[] for _ in tokens]
        flags.append(Flag(member.unit, float(high.lo), float(high.hi), member.state, nothing))
    doomed = doomed_states(machine)
    invariant = Flags(doomed, (off.lo.tolist(), off.hi.tolist()), [[] for _ in tokens], flags)

    checker = FlagChecker(invariant, goal)
    token_of = dict(zip(network.alphabet, tokens, strict=True))
    inputs = [token_of[symbol] for symbol in machine.alphabet]
    for n, lists in enumerate([*(flag.raises for flag in flags), invariant.start]):
        tick(f"proving: flag {n:,}")
        source = checker.box(on=[n]) if n < len(flags) else checker.initial
        results = _on_each(goal, source, inputs)
        raised = results.within(checker.on)[:, checker.at]
        lists[:] = (np.flatnonzero(row).tolist() for row in raised)
    return invariant
