"""Pumps families by doubling, and bisects for the least n at which one fails."""

import math

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Findings
from hardwire.verify.search.families import Family, families
from hardwire.verify.search.trials import submit_some, try_strings, wrong_prefixes

LONGEST_RUN = 2**21
_SYMBOLS_A_ROUND = 2**17
_FEWEST = 6


class Pump:
    """As strings lengthen fewer families go on: the simplest, and those whose margin is falling."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.families = findings, families(findings)
        self.margins: dict[Family, list[float]] = {family: [] for family in self.families}
        self.length = max(32, findings.problem.min_length)

    def run(self, longest: float) -> None:
        findings = self.findings
        while (
            self.length < min(longest, findings.problem.max_length, LONGEST_RUN)
            and not findings.satisfied
        ):
            self.length = min(2 * self.length, findings.problem.max_length)
            tick(f"pumping to length {self.length:,}")
            count = max(_FEWEST, _SYMBOLS_A_ROUND // self.length)
            falling = sorted(self.families, key=self._failing_length)
            kept = {*self.families[: count // 2], *falling[: count // 2]}
            self.families = [family for family in self.families if family in kept]
            strings = [family.string(family.n_for(self.length)) for family in self.families]
            failing: list[tuple[int, int, Family]] = []
            for family, trial in zip(self.families, try_strings(findings, strings), strict=True):
                self.margins[family].append(trial.margin)
                failing += [] if trial.wrong is None else [(trial.wrong, len(failing), family)]
            least = [
                self._least(family)
                for *_, family in sorted(failing)[: 4 if self.length < 2**12 else 1]
            ]
            submit_some(findings, sorted((s for s in least if s is not None), key=len))
            if not findings.satisfied:
                submit_some(findings, wrong_prefixes(findings, strings) if failing else [])

    def focus(self, family: Family, length: int) -> None:
        """Tries one family alone, from about `length` to twice that."""
        self.families, self.length = [family], max(self.length, length * 9 // 16)
        self.run(2 * length)

    def _least(self, family: Family) -> Array | None:
        """Bisects, several values of n at a time: a batch costs little more than one string."""
        low, high, best = 0, family.n_for(self.length), None
        while high > low:
            tried = np.unique(
                np.linspace(low + 1, high, 16 if high < 2**12 else 4).astype(int)
            ).tolist()
            strings = [family.string(n) for n in tried]
            trials = try_strings(self.findings, strings)
            first = next((k for k, trial in enumerate(trials) if trial.wrong is not None), None)
            if first is None:
                break
            best = strings[first][: trials[first].wrong]
            low, high = tried[first - 1] if first else low, tried[first] - 1
            if high - low < high // 256:
                break
        return best

    def _failing_length(self, family: Family) -> float:
        """Where the margin would reach 0 if it went on falling as it did in the last doubling."""
        *_, before, now = [math.inf, math.inf, *self.margins[family]]
        if not 0 < now < before < math.inf:
            return math.inf
        return self.length / 2 * (1 + now / (before - now))

    def suspect(self) -> tuple[Family, int] | None:
        """A family, and a length past those tried at which it may well fail."""

        def is_steady(family: Family) -> bool:
            drops = -np.diff(self.margins[family][-4:])
            return len(drops) == 3 and bool((drops[1:] > 1.5 * drops[:-1]).all() and drops[0] > 0)

        with np.errstate(invalid="ignore"):
            steady = [
                f for f in self.families if is_steady(f) and self._failing_length(f) < math.inf
            ]
        if steady:
            family = min(steady, key=self._failing_length)
            return family, int(self._failing_length(family) + self.length / 2)
        if self.findings.horizon and self.families and 2 * self.findings.horizon > self.length:
            return self.families[0], 2 * self.findings.horizon + 4
        return None
