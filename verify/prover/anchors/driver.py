"""Proves by anchors, in rounds that each take up where the last one stopped."""

import math
from functools import cached_property

import numpy as np

from hardwire.base.strings import format_string
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.rules.anchors import Pair
from hardwire.verify.prover.anchors.growth import Growth
from hardwire.verify.prover.anchors.samples import Samples, Word
from hardwire.verify.prover.interface import Ledger, Prover

_FIRST_WORK = 2**22  # about half a second. A step of n coordinates counts as n^2 + 600
_ROUNDS, _ROUNDS_WITH_MEMORY = 12, 4  # a machine with memory has new positions at every length
_IN_REACH = 2**12  # a length to which those positions might all be followed
_MOST_ENTRIES = 2**25  # in the factors of all the anchors
_SAMPLING = (2, 20)  # the first rounds start afresh, after this many rounds of walks


class AnchorProver(Prover):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        in_reach = self.goal.machine.is_finite or ledger.wanted <= _IN_REACH
        self._round, self._rounds = 0, _ROUNDS if in_reach else _ROUNDS_WITH_MEMORY
        self._growth: Growth | None = None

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

    def deepen(self) -> bool:
        # Where another rule has found that memory wears out, anchors would get nowhere near.
        if self._round == self._rounds or self.ledger.horizon or not self._pair:
            return False
        if not self._growth or self._round < len(_SAMPLING):
            samples = Samples(self._pair, self.goal.min_length, self.ledger.wanted)
            samples.simulate(_SAMPLING[self._round])
            self._growth = Growth(samples)
        self._round += 1
        with np.errstate(all="ignore"):
            if not self._grow(self._growth):
                self._round = self._rounds
        return self._round < self._rounds

    def _grow(self, growth: Growth) -> bool:
        pair, ledger, wrong, stuck = (
            growth.pair,
            self.ledger,
            growth.samples.wrong,
            growth.trials.stuck,
        )
        n, more = pair.dynamics.width, not wrong
        steps = _FIRST_WORK * 2 ** (self._round - 1) // (n**2 + 600)
        while more and growth.trials.steps < steps:
            more = growth.advance() and len(growth.cover) * n**2 < _MOST_ENTRIES
            more &= not (wrong or stuck)
        if (reach := growth.forest.reach()) > ledger.proved:
            try:
                ledger.establish(growth.forest.proof(pair, self.goal.min_length))
            except Rejected as rejection:
                raise Rejected(f"the checker rejected the prover's anchors: {rejection}") from None
        if wrong:
            self._blame("the output may be wrong on", wrong)
        elif stuck:
            self._blame("no anchor is small enough to settle the output near", stuck)
        elif ledger.proved <= reach < math.inf or not ledger.obstacle:
            ledger.obstacle = f"{len(growth.cover):,} anchors do not yet hold all that they lead to"
        return more

    def _blame(self, cause: str, words: list[Word]) -> None:
        strings = [tuple(self.goal.machine.alphabet[s] for s in word) for word in words]
        for string in sorted(strings, key=len)[:8]:
            self.ledger.lead(string)
        shown = self.ledger.leads[-min(8, len(strings))]
        self.ledger.obstacle = f"{cause} {format_string(shown)}"
