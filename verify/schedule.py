"""The stages of each method of `verify`, in order.

Each stage has a budget of work, so that a verdict is repeatable; only the searches of someone's
code also watch the clock. `auto` has no last stage: it goes on with larger budgets until the
question is decided or the time is up.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING

from hardwire.base.progress import tick
from hardwire.verify.enumerate.driver import (
    enumerate_merged,
    enumerate_strings,
    is_feasible,
    length_for,
)
from hardwire.verify.findings import Findings
from hardwire.verify.search.schedule import Search

if TYPE_CHECKING:
    from hardwire.verify.prover.driver import Proving

Stage = Callable[[], object]
_FEW = 2**10  # strings


class Schedule:
    """A method of the same name gives the stages of each method of `verify`."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.problem = findings, findings.problem
        self._symbols, self._deepens = len(self.problem.alphabet), True

    def enumerate(self) -> Iterator[Stage]:
        def proved() -> float:
            """Enumeration leans on a proof only to rule out rounding, and does not report it."""
            _proving(aside := Findings(self.problem)).prove()
            return aside.proved

        yield partial(self._enumerate_to, self.problem.max_length, proved)

    def prove(self) -> Iterator[Stage]:
        yield from (self._prover.prove, self._deepen, self._prover.refine)
        while self._deepens:
            yield self._deepen

    def search(self) -> Iterator[Stage]:
        yield from (self._prover.scout, self._search.short_strings)
        if self.problem.max_length <= length_for(self._symbols, _FEW):
            yield from self.enumerate()  # all of them have run, and only doubts can be left
        yield from (self._search.near, self._search.far)

    def auto(self) -> Iterator[Stage]:
        findings, longest = self.findings, self.problem.max_length
        if self.problem.candidate.machine and is_feasible(self._symbols, longest):
            yield self.everything
            return
        yield from (self._prover.prove, self._search.short_strings, self._search.near)
        # Each round of the prover takes as long as all before it, and the first about a second.
        yield from (self._deepen, self._deepen)
        if longest <= length_for(self._symbols):  # all strings cost less than what follows
            yield self.everything
        yield from (self._prover.refine, self._deepen)
        yield from (self._search.far, self._deepen, self._deepen)
        yield from (partial(enumerate_merged, findings, self._cut(128)), self.everything)
        for effort in count(1):
            # With a counterexample in hand, or every string run, more time would decide nothing.
            if findings.witnesses or (is_feasible(self._symbols, longest) and not self._deepens):
                return
            tick()
            yield partial(enumerate_merged, findings, self._cut(128 * 2 ** min(effort, 32)))
            yield self._deepen
            yield from [self._search.near] * (1 if self._deepens else effort)
            if not self._deepens and findings.checked + 1 < findings.doubted:
                yield partial(self._enumerate_to, findings.checked + 1, lambda: findings.proved)

    def everything(self) -> None:
        longest = self.problem.max_length
        length = longest if is_feasible(self._symbols, longest) else length_for(self._symbols)
        self._enumerate_to(length, lambda: self.findings.proved)

    def _enumerate_to(self, length: float, proved: Callable[[], float] | None = None) -> None:
        enumerate_strings(self.findings, self._cut(length), proved)

    def _cut(self, length: float) -> int:
        return int(min(length, self.findings.sought, self.problem.max_length))

    def _deepen(self) -> None:
        self._deepens = self._deepens and self._prover.deepen()

    @cached_property
    def _prover(self) -> "Proving":
        return _proving(self.findings)

    @cached_property
    def _search(self) -> Search:
        return Search(self.findings)


def _proving(findings: Findings) -> "Proving":
    from hardwire.verify.prover.driver import Proving  # SciPy is slow to import

    return Proving(findings)
