"""How near a network comes to a wrong answer, by length, on a sample of strings; and its plot."""

from dataclasses import dataclass, field

import numpy as np

from hardwire.base.errors import HardwireError
from hardwire.base.progress import OutOfTime, tick, time_limit
from hardwire.render.configurations import walks
from hardwire.render.figures import ASIDE, BLUE, GREEN, RED, Figure, new_figure
from hardwire.render.tracing import Pair
from hardwire.verify import Verdict
from hardwire.verify.findings import Findings, margins
from hardwire.verify.search.families import families

_WALKS, _FAMILIES = 12, 12
_ENDINGS = 3  # a family's member is judged with its last few prefixes, which are its near misses
_SECONDS = 15


@dataclass
class Margins:
    families: list[str] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    least: list[float] = field(default_factory=list)  # among strings of about each length
    cut: str = ""  # a sentence, if the sample stops short

    @property
    def method(self) -> str:
        return f"{_WALKS} random strings and {len(self.families)} that repeat a pattern"


def sample_margins(pair: Pair, longest: int) -> Margins:
    """Stops short of `longest` if the network is too slow, or cannot take such strings."""
    found = Margins()
    try:
        with time_limit(_SECONDS):
            _measure(pair, longest, found)
    except (OutOfTime, HardwireError) as stop:
        why = f"its {_SECONDS} seconds ran out" if isinstance(stop, OutOfTime) else stop.cause
        reach = f"at length {found.lengths[-1]:,}" if found.lengths else "before its first length"
        found.cut = f"The sample was to go to length {longest:,}, but stops {reach}: {why}."
    return found


def _measure(pair: Pair, longest: int, found: Margins) -> None:
    problem = pair.problem
    findings = Findings(problem)
    grid = np.geomspace(1, longest, int(2 * np.log2(longest)) + 1).round().astype(int).tolist()
    random, pumped = walks(pair.question, _WALKS, longest), families(findings)[:_FAMILIES]
    found.families = [family.text(findings) for family in pumped]
    for length in sorted(n for n in set(grid) if n >= pair.min_length):
        tick(f"measuring margins: length {length:,}")
        members = [family.string(family.n_for(length))[:length] for family in pumped]
        padded = (np.pad(member, (0, length - len(member))) for member in members)
        strings = np.vstack([random[:, :length], *padded])
        ends = {end - n for end in (length, *map(len, members)) for n in range(_ENDINGS)}
        lengths = np.array(sorted(n for n in ends if n >= max(1, pair.min_length)))
        expected, scores = (s.along(strings, lengths) for s in (problem.key, problem.subject))
        if np.isfinite(least := margins(expected, scores).min()):
            found.lengths.append(length)
            found.least.append(float(least))


def margins_figure(found: Margins, verdict: Verdict, witness: float | None) -> Figure:
    """`witness` is the counterexample's margin."""
    figure = new_figure(10.5, 2.7)
    axes = figure.subplots()
    longest = 1.25 * max([8, *found.lengths, len(verdict.counterexample or ())])
    reach = longest if verdict.max_length is None else min(verdict.max_length, longest)
    if reach >= max(1, verdict.min_length):
        label = "lengths that are established"
        axes.axvspan(verdict.min_length or 0.8, reach, color=GREEN, alpha=0.1, lw=0, label=label)
    axes.axhline(0, color=RED, linewidth=0.8)
    axes.plot(
        found.lengths, found.least, color=BLUE, marker=".", label="least margin in the sample"
    )
    if witness is not None and verdict.counterexample is not None:
        where = max(0.8, len(verdict.counterexample)), witness
        axes.plot(*where, "o", color=RED, label="the counterexample", clip_on=False)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set(xlim=(0.8, longest), xlabel="length of the string", ylabel="margin")
    axes.margins(y=0.12)
    axes.legend(**ASIDE)
    return figure
