"""Proposes flags for an NFA, from the hints that say which unit stands for which state."""

import numpy as np

from hardwire.automata.analysis.graph import doomed_states
from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import Flag, Flags
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.rules.nfa import FlagChecker, stacked, stepped, takes_flags
from hardwire.verify.prover.plan import Establish, Goal
from hardwire.verify.prover.widening import with_slack


def prove_flags(goal: Goal, establish: Establish) -> None:
    """A flag is on at one end of its unit's range and off at the other."""
    machine, network = goal.machine, goal.network
    members = [m for m in network.metadata.hints.members if m.unit < len(network.units)]
    if not members or not takes_flags(machine, goal.equations):
        return
    equations = goal.equations
    kernel, tokens = Intervals(goal.arithmetic), network.tokens
    size = np.where(equations.ops == "accumulate", 2.0, 1.0)
    reached = stepped(equations, kernel, stacked([Box(-size, size)] * len(tokens)), tokens)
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

    checker = FlagChecker(invariant, machine, equations, goal.arithmetic)
    inputs = [tokens[network.alphabet.index(symbol)] for symbol in machine.alphabet]
    for n, lists in enumerate([*(flag.raises for flag in flags), invariant.start]):
        tick(f"proving: flag {n:,}")
        source = checker.box(on=[n]) if n < len(flags) else checker.initial
        results = stepped(equations, kernel, stacked([source] * len(inputs)), inputs)
        raised = results.within(checker.on)[:, checker.at]
        lists[:] = (np.flatnonzero(row).tolist() for row in raised)
    establish(invariant)
