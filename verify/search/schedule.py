"""The order and the budgets of the searches."""

from collections.abc import Callable
from itertools import islice, product

import numpy as np

from hardwire.networks.network import Network
from hardwire.verify.enumerate.driver import enumerate_strings, length_for
from hardwire.verify.findings import Inquiry
from hardwire.verify.search.beam import beam
from hardwire.verify.search.pumping import LONGEST_RUN, Pump
from hardwire.verify.search.sampling import sample
from hardwire.verify.search.shrinking import shrink
from hardwire.verify.search.trials import submit_some, wrong_prefixes

_BEAM_LENGTH = 512
_REREAD_SYMBOLS = 2**20  # for a beam whose every step runs its strings from the start


class Search:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self.rng = inquiry, np.random.default_rng(inquiry.seed)
        self._pump: Pump | None = None

    @property
    def pump(self) -> Pump:
        self._pump = self._pump or Pump(self.inquiry)
        return self._pump

    def near(self) -> None:
        """A second or two, for a small network."""
        self._in_turn(
            lambda: self._beam(2048, 96),
            self._follow_leads,
            lambda: self.pump.run(2**12),
            lambda: sample(self.inquiry, self.rng),
        )

    def far(self) -> None:
        self._in_turn(
            self._follow_leads,
            lambda: self._beam(1024, _BEAM_LENGTH),
            self._ask_z3,
            lambda: self.pump.run(2**16),
            self._chase,
        )

    def _in_turn(self, *searches: Callable[[], None]) -> None:
        inquiry = self.inquiry
        for search in searches:
            if inquiry.alphabet and not inquiry.satisfied:
                search()
        if inquiry.satisfied and inquiry.wanted == 1:
            self._shorten()

    def _shorten(self) -> None:
        inquiry = self.inquiry
        if inquiry.shortest > _BEAM_LENGTH:
            shrink(inquiry, self.rng)
        if inquiry.shortest <= _BEAM_LENGTH:
            width = min(16384, 2**19 // int(inquiry.shortest + 1))
            self._beam(width, inquiry.shortest - 1 - inquiry.min_length)
            shrink(inquiry, self.rng)
        # It is called a shortest only if every shorter string has been run.
        affordable = length_for(len(inquiry.alphabet), min(2**18, 32 * inquiry.subject.block))
        if inquiry.shortest - 1 <= affordable:
            enumerate_strings(inquiry, int(inquiry.shortest) - 1)

    def _beam(self, width: int, steps: float) -> None:
        inquiry = self.inquiry
        if isinstance(inquiry.other, Network) and inquiry.other.architecture == "transformer":
            longest = min(inquiry.min_length + steps, inquiry.max_length)
            width = min(width, int(_REREAD_SYMBOLS // max(1, longest) ** 2))
        if inquiry.min_length <= 2**10:
            beam(
                inquiry, min(width, 2 * inquiry.subject.block), inquiry.min_length + steps, self.rng
            )

    def _follow_leads(self) -> None:
        """Each way to where a proof failed, with every short ending."""
        inquiry, symbols = self.inquiry, len(self.inquiry.alphabet)
        endings = list(islice(product(range(symbols), repeat=length_for(symbols, 32)), 64))
        strings = [
            np.append(inquiry.encode(lead), end) for lead in inquiry.leads for end in endings
        ]
        submit_some(inquiry, wrong_prefixes(inquiry, strings))

    def _ask_z3(self) -> None:
        inquiry, network = self.inquiry, self.inquiry.other
        if isinstance(network, Network) and network.architecture == "relu":
            from hardwire.verify.smt.witnesses import bounded_witnesses

            first = int(max(inquiry.checked, inquiry.proved)) + 1
            for string in bounded_witnesses(inquiry.question, network, first, inquiry.max_length):
                if submit_some(inquiry, wrong_prefixes(inquiry, [inquiry.encode(string)])):
                    return

    def _chase(self) -> None:
        """Runs a suspect family if that can be done, and otherwise reports it."""
        inquiry = self.inquiry
        if (suspect := self.pump.suspect()) is None:
            return
        family, length = suspect
        inquiry.suspect = {"family": family.text(inquiry), "length": length}
        if length <= min(LONGEST_RUN, inquiry.max_length):
            self.pump.focus(family, length)
            if not inquiry.satisfied:
                inquiry.suspect = None
