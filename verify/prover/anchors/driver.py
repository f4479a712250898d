"""Proves by anchors, in rounds that each take up where the last one stopped.

A machine with memory needs new anchors at every length. The proof then aims at a horizon, which
moves out each time that it is reached. So it does for a state that keeps growing, if chains fail.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from hardwire.base.strings import format_string
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.rules.anchors import Pair
from hardwire.verify.prover.anchors.growth import Growth
from hardwire.verify.prover.anchors.samples import Samples, Word
from hardwire.verify.prover.interface import Ledger, Prover

_FIRST_WORK = 2**22  # about half a second. A step of n coordinates counts as n^2 + 600
_ROUNDS, _ROUNDS_OUT_OF_REACH = 12, 4
_IN_REACH = 2**12  # a length to which a machine's memory might be followed
_FIRST_HORIZON = 32
_MOST_ENTRIES = 2**24  # in the shapes of all the anchors
_FIRST_WALKS, _WALKS = 2, 20  # rounds of sampling: few are enough for an easy network


class AnchorProver(Prover):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        finite, wanted = self.goal.machine.is_finite, ledger.wanted
        self._round = 0
        self._rounds = _ROUNDS if finite or wanted <= _IN_REACH else _ROUNDS_OUT_OF_REACH
        self._near = min(wanted, self.goal.min_length + _FIRST_HORIZON)
        self._horizon = wanted if finite else self._near
        self._growth: Growth | None = None
        self._chains = finite  # whether states that keep growing get chains of anchors

    @cached_property
    def _pair(self) -> Pair | None:
        try:
            return Pair(self.goal)
        except Rejected:
            return None

    def suits(self) -> bool:
        return True

    def prove(self) -> None:
        """Boxes suit hand-set weights better."""

    @np.errstate(all="ignore")
    def deepen(self) -> bool:
        # Where another rule has found that memory wears out, anchors would get nowhere near.
        if self._round >= self._rounds or self.ledger.horizon or not self._pair:
            return False
        if not self._growth or self._round == 1:
            self._growth = self._begun(self._pair)
        growth, self._round = self._growth, self._round + 1
        more = self._grow(growth)
        self._record(growth, more)
        if not more and self._horizon <= self.ledger.proved < self.ledger.wanted:
            self._horizon, self._growth = min(3 * self.ledger.proved + 1, self.ledger.wanted), None
        elif not more and growth.chains.positions and self.ledger.proved < self._near:
            self._horizon, self._growth = self._near, None  # anchors for all of it may get further
            self._rounds = min(self._rounds, self._round + _ROUNDS_OUT_OF_REACH)
            self._chains = False
        elif not more and not (self._round == 1 and growth.trials.stuck):  # more samples may help
            self._round = self._rounds
        return self._round < self._rounds

    def _begun(self, pair: Pair) -> Growth:
        samples = Samples(pair, self.goal.min_length, self._horizon)
        samples.simulate(_WALKS if self._round else _FIRST_WALKS)
        return Growth(samples, samples.growing() if self._chains else set())

    def _grow(self, growth: Growth) -> bool:
        """Gives whether there is more to do."""
        entries = growth.pair.dynamics.width**2
        while growth.trials.steps < _FIRST_WORK * 2 ** (self._round - 1) // (entries + 600):
            crowded = growth.anchors * entries > _MOST_ENTRIES
            if growth.samples.wrong or growth.trials.stuck or crowded or not growth.advance():
                return False
        return True

    def _record(self, growth: Growth, more: bool) -> None:
        ledger, samples, trials = self.ledger, growth.samples, growth.trials
        further = (reach := growth.forest.reach()) > ledger.proved
        # Checking takes time from the next round, so a small gain waits.
        if further and (not more or reach >= min(2 * ledger.proved, ledger.wanted)):
            try:
                ledger.establish(growth.forest.proof(growth.pair, self.goal.min_length))
            except Rejected as rejection:
                raise Rejected(f"the checker rejected the prover's anchors: {rejection}") from None
        if samples.wrong:
            ledger.hopeless = True
            ledger.obstacle = f"the output may be wrong on {self._lead(samples.wrong)}"
        elif trials.stuck:
            # Where boxes got as far, their reason stands: it may be that a sum overflows.
            stuck = f"no anchor is small enough to settle {self._lead(trials.stuck)}"
            ledger.obstacle = stuck if further else ledger.obstacle or stuck
        elif reach < ledger.wanted:
            self._lead(trials.failures)
            if not self.goal.machine.is_finite:
                ledger.obstacle = ledger.obstacle or "the machine's memory needs ever more anchors"
            elif growth.chains.positions or not self._chains:
                ledger.obstacle = "the network's state keeps growing, and may overflow"
            else:
                ledger.obstacle = f"{growth.anchors:,} anchors do not hold all that they lead to"

    def _lead(self, words: Iterable[Word]) -> str:
        """Gives the search the shortest few, and spells the shortest."""
        alphabet, leads = self.goal.machine.alphabet, self.ledger.leads
        before = len(leads)
        for word in sorted(words, key=len)[:8]:
            self.ledger.lead(tuple(alphabet[symbol] for symbol in word))
        return format_string(leads[before]) if len(leads) > before else ""
