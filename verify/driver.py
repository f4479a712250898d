"""`verify`: runs the methods within the time given, and states what they established."""

from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.networks.dtypes import arithmetic_named
from hardwire.networks.network import Network
from hardwire.verify.enumeration import default_length, enumerate_strings
from hardwire.verify.inquiry import Inquiry
from hardwire.verify.verdict import Interrupted, Outcome, Verdict


def verify(
    machine: Machine,
    subject: Machine | Network,
    *,
    method: str = "auto",
    min_length: int = 0,
    max_length: int | None = None,
    time: float = 60,
    dtype: object = None,
) -> Verdict:
    """Asks whether the two agree on every string from `min_length` to `max_length`."""
    if method not in ("auto", "enumerate"):
        raise HardwireError(f"unknown method {method}", hint="the methods are: auto, enumerate")
    if min_length < 0 or (max_length is not None and max_length < min_length):
        raise HardwireError(f"there are no lengths from {min_length} to {max_length}")
    arithmetic = None
    if isinstance(subject, Network):
        arithmetic = arithmetic_named(dtype or subject.dtype)
        subject = subject.cast(arithmetic)
    inquiry = Inquiry(machine, subject, arithmetic, min_length)
    if max_length is None:
        max_length = max(min_length, default_length(len(inquiry.alphabet)))
    try:
        with time_limit(time):
            enumerate_strings(inquiry, max_length)
    except OutOfTime:
        inquiry.notes.append(f"the {time:g} seconds ran out")
    except KeyboardInterrupt:
        inquiry.notes.append("interrupted")
        raise Interrupted(_verdict(inquiry, max_length)) from None
    return _verdict(inquiry, max_length)


def _verdict(inquiry: Inquiry, max_length: int) -> Verdict:
    witness = inquiry.witness
    outcome: Outcome = "checked" if inquiry.checked >= max_length else "unknown"
    return Verdict(
        verdict="refuted" if witness else outcome,
        min_length=inquiry.min_length,
        max_length=int(inquiry.checked),
        dtype=inquiry.arithmetic.name if inquiry.arithmetic else None,
        assumed={"runtime": "stock torch on this CPU"} if inquiry.arithmetic else {},
        counterexample=witness.string if witness else None,
        shortest=witness is not None and len(witness.string) == inquiry.checked + 1,
        machine_accepts=witness.machine_accepts if witness else None,
        detail=witness.detail if witness else "; ".join(inquiry.notes),
    )
