"""What `verify` answers."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hardwire.base.display import Drawn
from hardwire.base.strings import String, format_string
from hardwire.networks.answers import ANSWERS
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.heads import head_named

Outcome = Literal["proved", "checked", "refuted", "unknown"]


def proof_assumptions(arithmetic: Arithmetic) -> dict[str, Any]:
    if arithmetic.is_real:
        return {"arithmetic": "exact, on the stored weights"}
    note = ", and TF32 is off" if arithmetic.name == "float32" else ""
    runtimes = "torch" if arithmetic.runtime == "torch" else "onnxruntime or torch"
    return {"runtime": f"{runtimes}, if it passes `hardwire selftest`{note}"}


def restriction(min_length: int, errors: str, within: str | None) -> str:
    """What a question keeps to, as in "false accepts of length 5 or more"; or else nothing."""
    limits = f" of length {min_length:,} or more" * bool(min_length)
    limits += f" within {within}" * bool(within)
    if errors != "both":
        return errors.replace("-", " ") + limits
    return limits and f"strings{limits}"


@dataclass(frozen=True, kw_only=True)
class Verdict(Drawn):
    """Agreement is established from `min_length` to `max_length`; None there means all lengths."""

    verdict: Outcome
    min_length: int
    max_length: int | None
    dtype: str | None  # None between two machines
    assumed: Mapping[str, Any] = field(default_factory=dict)
    within: str | None = None  # the machine whose strings the question kept to
    errors: str = "both"  # the kind of mistake that the question kept to
    head: str = "accept"  # what was compared; `next` and `lm` are about what follows a prefix
    tolerance: float | None = None  # if set, agreement is of probabilities, each to within this
    counterexample: String | None = None
    shortest: bool = False  # true only if no shorter counterexample exists
    engine: str | None = None  # what, other than the stock module, the agreement rests on
    fragile: bool = False  # its score is within rounding of zero, so another runtime may differ
    # Each with the right answer: accepted or not, or each symbol's legality or probability.
    counterexamples: tuple[tuple[String, bool | dict[str, Any]], ...] = ()
    sample: tuple[Mapping[str, int], ...] = ()  # errors among random strings, by length
    suspect: Mapping[str, Any] | None = None  # a family that seems to fail at a length too great
    detail: str = ""  # how the two differ on the counterexample, or why the verdict is unknown
    _alphabet: tuple[str, ...] = field(default=(), repr=False)  # it decides how a string is typed
    _proof: object = field(default=None, repr=False, compare=False)  # for `anchors_of`

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        public = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        keys: dict[str, Any] = json.loads(json.dumps({"schema": 1} | public))
        keys["counterexamples"] = [{"string": s, "label": y} for s, y in keys["counterexamples"]]
        return keys

    def __bool__(self) -> bool:
        """True for `proved` and `checked` alone, so that `assert verify(...)` is safe."""
        return self.verdict in ("proved", "checked")

    def _agreement(self) -> str:
        if self.max_length is None:
            lengths = f"length {self.min_length:,} or more" if self.min_length else "any length"
        elif self.max_length < self.min_length:
            return "agreement is established at no length"
        else:
            lengths = f"length {self.min_length:,} to {self.max_length:,}"
        head, judged = head_named(self.head), ANSWERS[self.head].judged
        if self.tolerance:
            claim = f"each probability is within {self.tolerance:g} after every possible string"
        elif self.errors == "both":
            claim = f"they agree on {judged.format('every')}"
        else:
            claim = f"there is no {self.errors[:-1]} on {judged.format('any')}"
        scope = ", along the strings of" if head.predicts else " within"
        return f"{claim} of {lengths}" + f"{scope} {self.within}" * bool(self.within)

    def _restriction(self) -> str:
        return restriction(self.min_length, self.errors, self.within)

    def _headline(self, spell: Callable[[String, String], str] = format_string) -> str:
        arithmetic = {None: "", "real": " in real arithmetic"}.get(self.dtype, f" in {self.dtype}")
        if self.counterexample is None:
            ran = f" by {self.engine}, not by stock torch alone" if self.engine else ""
            return f"{self.verdict}{arithmetic}{ran}: {self._agreement()}"
        size = f"length {len(self.counterexample):,}{', a shortest' if self.shortest else ''}"
        if only := self._restriction():
            size += f" among {only}" if self.shortest else f"; only {only} were judged"
        size += f" by {self.engine}" if self.shortest and self.engine else ""
        differ = f"differ by more than {self.tolerance:g} after" if self.tolerance else "differ on"
        string = spell(self.counterexample, self._alphabet)
        return f"refuted{arithmetic}: they {differ} {string} ({size})"

    def __str__(self) -> str:
        lines = [self._headline(), self.detail]
        if self.counterexample is not None and not self.shortest:
            lines.append(self._agreement())
        lines += self._cautions()
        if len(self.counterexamples) > 1:
            lines += (
                f"{json.dumps(y)}\t{format_string(s, self._alphabet)}".expandtabs()
                for s, y in self.counterexamples
            )
        if self.assumed:
            lines.append(f"assumed: {self._assumptions()}")
        return "\n  ".join(filter(None, lines))

    def _cautions(self) -> list[str]:
        lines = ["that score is within rounding of zero: another runtime may differ"] * self.fragile
        if self.suspect:
            suspect = "suspected, but too long to run: {family} near length {length:,}"
            lines.append(suspect.format(**self.suspect))
        if self.sample:
            rates = ("{errors} of {strings} at length {length:,}".format(**r) for r in self.sample)
            lines.append(f"errors in a random sample, which proves nothing: {', '.join(rates)}")
        return lines

    def _assumptions(self) -> str:
        texts = {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in self.assumed.items()
        }
        return "; ".join(f"{key}: {text}" for key, text in texts.items())

    def _row(self) -> str:
        fragile = " (within rounding of zero)" * self.fragile
        return "; ".join(filter(None, [self._headline(), self.detail + fragile]))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `verify`. `verdict` says what had been established."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(str(verdict))
        self.verdict = verdict
