"""Runs one claim, and says how it came out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from hardwire.base.errors import HardwireError
from hardwire.base.extras import MissingExtra
from hardwire.base.limits import LimitError
from hardwire.base.names import quote
from hardwire.base.progress import OutOfTime, tick, time_limit
from hardwire.experiments.claims import schema
from hardwire.experiments.claims.counters import counter_machine
from hardwire.experiments.claims.missing import misses
from hardwire.experiments.claims.recognising import recognises
from hardwire.experiments.claims.saturation import finite_state, growth
from hardwire.experiments.claims.schema import Claim, Finding, Outcome
from hardwire.experiments.claims.state_spaces import textbook_keys, trained_mamba
from hardwire.experiments.claims.textbook import textbook

_CHECKS: dict[type[Claim], Callable[[Any], Iterator[Finding]]] = {
    schema.Recognises: recognises,
    schema.Misses: misses,
    schema.FiniteState: finite_state,
    schema.CounterMachine: counter_machine,
    schema.Growth: growth,
    schema.Textbook: textbook,
    schema.TrainedMamba: trained_mamba,
    schema.TextbookKeys: textbook_keys,
}
_OUTCOMES: dict[bool | None, Outcome] = {False: "fails", None: "unknown", True: "holds"}


@dataclass(frozen=True)
class Result:
    claim: Claim
    findings: tuple[Finding, ...]

    @property
    def outcome(self) -> Outcome:
        """That of the worst instance."""
        found = {finding.holds for finding in self.findings}
        return next(outcome for holds, outcome in _OUTCOMES.items() if holds in found)

    @property
    def as_stated(self) -> bool:
        cut_short = self.outcome == "unknown" and self.findings[-1].subject == _REST
        return self.outcome == self.claim.expect and not cut_short

    @property
    def basis(self) -> str:
        failure = (
            "evidence"
            if isinstance(self.claim, schema.Growth | schema.TextbookKeys)
            else "refutation"
        )
        return {"holds": self.claim.basis, "fails": failure, "unknown": "not settled"}[self.outcome]

    def to_json(self) -> dict[str, Any]:
        keys = ("name", "statement", "source", "assumes", "method", "expect")
        return {
            "schema": 1,
            **{key: getattr(self.claim, key) for key in keys},
            "outcome": self.outcome,
            "as_stated": self.as_stated,
            "basis": self.basis,
            "findings": [finding._asdict() for finding in self.findings],
        }

    def __str__(self) -> str:
        claim = self.claim
        verdict = "as stated" if self.as_stated else f"NOT AS STATED, which is `{claim.expect}`"
        lines = [f"{claim.name}: {self.outcome} ({self.basis}), {verdict}", claim.statement]
        lines += [
            f"{key}: {text}"
            for key in ("source", "assumes", "method")
            if (text := getattr(claim, key))
        ]
        lines += [f"{_OUTCOMES[f.holds]:7}  {f.subject}: {f.detail}" for f in self.findings]
        return "\n  ".join(filter(None, lines))


_REST = "the rest"


def run_claim(claim: Claim, time: float = 120) -> Result:
    findings: list[Finding] = []
    try:
        with time_limit(time):
            for finding in _CHECKS[type(claim)](claim):
                findings += [finding]
                tick(f"{claim.name}: {len(findings)} done")
    except OutOfTime:
        findings.append(Finding(_REST, None, f"the {time:g} seconds ran out"))
    except (LimitError, MissingExtra) as error:
        findings.append(Finding(_REST, None, error.cause))
    if not findings:
        hint = "give it machines and targets, or seeds"
        raise HardwireError(f"the claim {quote(claim.name)} has nothing to run", hint=hint)
    return Result(claim, tuple(findings))
