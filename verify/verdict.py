"""What `verify` answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hardwire.base.strings import String, format_string
from hardwire.networks.dtypes import Arithmetic

Outcome = Literal["proved", "checked", "refuted", "unknown"]


def proof_assumptions(arithmetic: Arithmetic) -> dict[str, Any]:
    if arithmetic.is_real:
        return {"arithmetic": "exact, on the stored weights"}
    note = ", and TF32 is off" if arithmetic.name == "float32" else ""
    return {"runtime": f"any that passes `hardwire selftest`{note}"}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Agreement is established from `min_length` to `max_length`; None there means all lengths."""

    verdict: Outcome
    min_length: int
    max_length: int | None
    dtype: str | None  # None between two machines
    assumed: Mapping[str, Any] = field(default_factory=dict)
    counterexample: String | None = None
    shortest: bool = False  # true only if no shorter counterexample exists
    machine_accepts: bool | None = None  # the counterexample
    detail: str = ""  # how the two differ on the counterexample, or why the verdict is unknown

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {
            "schema": 1,
            "verdict": self.verdict,
            "min_length": self.min_length,
            "max_length": self.max_length,
            "dtype": self.dtype,
            "assumed": dict(self.assumed),
            "counterexample": None if self.counterexample is None else list(self.counterexample),
            "shortest": self.shortest,
            "machine_accepts": self.machine_accepts,
            "detail": self.detail,
        }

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
        return f"they agree on every string of {lengths}"

    def _headline(self) -> str:
        arithmetic = {None: "", "real": " in real arithmetic"}.get(self.dtype, f" in {self.dtype}")
        if self.counterexample is None:
            return f"{self.verdict}{arithmetic}: {self._agreement()}"
        size = f"length {len(self.counterexample):,}{', a shortest' if self.shortest else ''}"
        return f"refuted{arithmetic}: they differ on {format_string(self.counterexample)} ({size})"

    def __str__(self) -> str:
        lines = [self._headline(), self.detail]
        if self.counterexample is not None and not self.shortest:
            lines.append(self._agreement())
        if self.assumed:
            lines.append("assumed: " + "; ".join(f"{k}: {v}" for k, v in self.assumed.items()))
        return "\n  ".join(filter(None, lines))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `verify`. `verdict` says what had been established."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(str(verdict))
        self.verdict = verdict
