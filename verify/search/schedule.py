"""The order and the budgets of the searches.

Weights and machines get budgets of work, so that a verdict is repeatable. Someone's code may be
slow beyond any such budget, so each of its searches also gets only a share of the time left.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice, product

import numpy as np

from hardwire.base.progress import OutOfTime, seconds_left, tick, time_limit
from hardwire.verify.enumerate.driver import enumerate_strings, length_for
from hardwire.verify.findings import Findings
from hardwire.verify.search.beam import beam
from hardwire.verify.search.pumping import LONGEST_RUN, Pump
from hardwire.verify.search.sampling import sample, sample_members
from hardwire.verify.search.shrinking import bisect, shrink
from hardwire.verify.search.trials import submit_some, wrong_prefixes

_BEAM_LENGTH = 512
_REREAD_SYMBOLS = 2**20  # for a beam whose every step runs its strings from the start
_FIRST_STRINGS = 2**14
_SHARE, _SHORTENING_SECONDS = 1 / 4, 4


class Search:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.rng = findings, np.random.default_rng(findings.problem.seed)
        self._pump: Pump | None = None
        self._is_code = not findings.problem.candidate.is_data

    @property
    def pump(self) -> Pump:
        self._pump = self._pump or Pump(self.findings)
        return self._pump

    def short_strings(self) -> None:
        """Code is first tried on a few strings of every size, in rounds that widen."""
        self._in_turn(*(partial(self._glance, 4**n) for n in (1, 2, 3) if self._is_code))
        if not (self._is_code and self.findings.satisfied):
            with self._sharing():
                self._enumerate(_FIRST_STRINGS)

    def near(self) -> None:
        """A second or two, for a small network."""
        self._in_turn(
            lambda: self._beam(2048, 96),
            self._follow_leads,
            lambda: self.pump.run(2**12),
            lambda: sample(self.findings, self.rng),
        )

    def far(self) -> None:
        self._in_turn(
            self._follow_leads,
            lambda: self._beam(1024, _BEAM_LENGTH),
            self._ask_z3,
            lambda: self.pump.run(2**16),
            self._chase,
            *[partial(self._glance, 4**4)] * self._is_code,
        )

    @contextmanager
    def _sharing(self, most: float = math.inf) -> Iterator[None]:
        if not self._is_code:
            yield
            return
        with suppress(OutOfTime), time_limit(min(most, _SHARE * seconds_left())):
            yield
        tick()

    def _enumerate(self, strings: int) -> None:
        findings = self.findings
        length = length_for(len(findings.problem.alphabet), strings)
        enumerate_strings(findings, int(min(length, findings.sought, findings.problem.max_length)))

    def _glance(self, count: int) -> None:
        """That many strings of lengths 4, 8, 16 and so on, after a few times as many short ones."""
        findings, problem = self.findings, self.findings.problem
        self._enumerate(4 * count)
        for beyond in (2**n for n in range(2, (16 * count).bit_length())):
            length = min(problem.min_length + beyond, problem.max_length)
            if length > findings.checked and not findings.satisfied:
                sample(findings, self.rng, count, [beyond])
                sample_members(findings, self.rng, count * (not findings.satisfied), length)
            if length == problem.max_length:
                return

    def _in_turn(self, *searches: Callable[[], None]) -> None:
        findings = self.findings
        for search in searches:
            if findings.problem.alphabet and not findings.satisfied:
                with self._sharing():
                    search()
        if searches and findings.satisfied and findings.problem.wanted == 1:
            with self._sharing(_SHORTENING_SECONDS):
                self._shorten()

    def _shorten(self) -> None:
        findings = self.findings
        problem = findings.problem
        if self._is_code:  # the cheapest ways first
            bisect(findings)
            if findings.shortest - 1 <= length_for(len(problem.alphabet), _FIRST_STRINGS):
                self._enumerate(_FIRST_STRINGS)
            if findings.checked >= findings.shortest - 1:
                return
        if findings.shortest > _BEAM_LENGTH:
            shrink(findings, self.rng)
        if findings.shortest <= _BEAM_LENGTH:
            width = min(16384, 2**19 // int(findings.shortest + 1))
            self._beam(width, findings.shortest - 1 - problem.min_length)
            shrink(findings, self.rng)
        # It is called a shortest only if every shorter string has been run.
        affordable = length_for(len(problem.alphabet), min(2**18, 32 * problem.subject.block))
        if findings.shortest - 1 <= affordable:
            enumerate_strings(findings, int(findings.shortest) - 1)

    def _beam(self, width: int, steps: float) -> None:
        findings = self.findings
        problem = findings.problem
        if problem.network and problem.network.metadata.attention:
            longest = min(problem.min_length + steps, problem.max_length)
            width = min(width, int(_REREAD_SYMBOLS // max(1, longest) ** 2))
        if problem.min_length <= 2**10:
            beam(
                findings,
                min(width, 2 * problem.subject.block),
                problem.min_length + steps,
                self.rng,
            )

    def _follow_leads(self) -> None:
        """Each way to where a proof failed, with every short ending."""
        findings, symbols = self.findings, len(self.findings.problem.alphabet)
        endings = list(islice(product(range(symbols), repeat=length_for(symbols, 32)), 64))
        strings = [
            np.append(findings.problem.encode(lead), end)
            for lead in findings.leads
            for end in endings
        ]
        submit_some(findings, wrong_prefixes(findings, strings))

    def _ask_z3(self) -> None:
        findings = self.findings
        problem = findings.problem
        if (network := problem.network) and network.architecture == "relu":
            from hardwire.verify.smt.witnesses import bounded_witnesses

            first = int(max(findings.checked, findings.proved)) + 1
            for string in bounded_witnesses(problem.question, network, first, problem.max_length):
                if submit_some(findings, wrong_prefixes(findings, [problem.encode(string)])):
                    return

    def _chase(self) -> None:
        """Runs a suspect family if that can be done, and otherwise reports it."""
        findings = self.findings
        if (suspect := self.pump.suspect()) is None:
            return
        family, length = suspect
        findings.suspect = {"family": family.text(findings), "length": length}
        if length <= min(LONGEST_RUN, findings.problem.max_length):
            self.pump.focus(family, length)
            if not findings.satisfied:
                findings.suspect = None
