"""`verify`: runs the methods within the time given, and states what they established."""

import math

from hardwire.automata.machine import Machine
from hardwire.automata.regular import shortest_difference
from hardwire.base.errors import HardwireError
from hardwire.base.files import PathLike
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.networks.dtypes import arithmetic_named
from hardwire.networks.network import Network
from hardwire.verify.enumeration import default_length, enumerate_strings, is_feasible
from hardwire.verify.inquiry import Inquiry
from hardwire.verify.proofs import write_proof
from hardwire.verify.proving import prove
from hardwire.verify.verdict import Interrupted, Outcome, Verdict, proof_assumptions

_METHODS = ("auto", "enumerate", "prove")
_PROOF_LENGTH = 1_000_000


def verify(
    machine: Machine,
    subject: Machine | Network,
    *,
    method: str = "auto",
    min_length: int = 0,
    max_length: int | None = None,
    time: float = 60,
    dtype: object = None,
    proof: PathLike | None = None,
) -> Verdict:
    """Asks whether the two agree on every string from `min_length` to `max_length`.

    If the verdict is `proved`, the certificate is written to the file `proof`.
    """
    if method not in _METHODS:
        raise HardwireError(
            f"unknown method {method}", hint=f"the methods are: {', '.join(_METHODS)}"
        )
    if min_length < 0 or (max_length is not None and max_length < min_length):
        raise HardwireError(f"there are no lengths from {min_length} to {max_length}")
    if isinstance(subject, Network):
        arithmetic = arithmetic_named(dtype or subject.dtype, real=True)
        if arithmetic.is_real and method not in ("auto", "prove"):
            raise HardwireError("no computer runs the reals", hint="use --method prove, or float64")
        inquiry = Inquiry(machine, subject.cast(arithmetic), arithmetic, min_length)
    elif proof is not None:
        raise HardwireError("a proof file is about a network, and this is a second machine")
    else:
        inquiry = Inquiry(machine, subject, None, min_length)
    if max_length is None:
        max_length = max(min_length, _default_length(inquiry, method))

    try:
        with time_limit(time):
            _run(inquiry, method, max_length)
    except OutOfTime:
        inquiry.notes.append(f"the {time:g} seconds ran out")
    except KeyboardInterrupt:
        inquiry.notes.append("interrupted")
        raise Interrupted(_verdict(inquiry, max_length)) from None
    verdict = _verdict(inquiry, max_length)
    if proof and verdict.verdict == "proved" and inquiry.invariant and isinstance(subject, Network):
        write_proof(proof, inquiry.invariant, machine, subject, str(verdict.dtype))
    return verdict


def _is_decidable(inquiry: Inquiry, method: str) -> bool:
    finite = isinstance(inquiry.other, Machine) and inquiry.other.is_finite
    return finite and inquiry.machine.is_finite and method != "enumerate"


def _decide(inquiry: Inquiry, max_length: int) -> None:
    assert isinstance(inquiry.other, Machine)
    string = shortest_difference(inquiry.machine, inquiry.other, inquiry.min_length)
    if string is None or len(string) > max_length or inquiry.submit(string):
        inquiry.proved = math.inf if string is None else len(string) - 1


def _default_length(inquiry: Inquiry, method: str) -> int:
    if _is_decidable(inquiry, method):
        return _PROOF_LENGTH
    if method == "enumerate" or not isinstance(inquiry.other, Network):
        return default_length(len(inquiry.alphabet))
    return min(_PROOF_LENGTH, inquiry.other.metadata.max_length or _PROOF_LENGTH)


def _run(inquiry: Inquiry, method: str, max_length: int) -> None:
    network, arithmetic = inquiry.other, inquiry.arithmetic
    if method != "enumerate" and isinstance(network, Network) and arithmetic:
        prove(inquiry, network, arithmetic, max_length)
        if method == "prove" or arithmetic.is_real or inquiry.proved >= max_length:
            return
    if _is_decidable(inquiry, method):
        _decide(inquiry, max_length)
        return
    if method == "prove":
        inquiry.notes.append("two machines can be proved equal only if both are finite")
        return
    if method == "auto" and not is_feasible(len(inquiry.alphabet), max_length):
        max_length = default_length(len(inquiry.alphabet))
    enumerate_strings(inquiry, max_length)


def _verdict(inquiry: Inquiry, max_length: int) -> Verdict:
    witness, arithmetic = inquiry.witness, inquiry.arithmetic
    reach = max(inquiry.proved, inquiry.checked)
    outcome: Outcome = "unknown"
    if witness:
        outcome, reach = "refuted", min(reach, len(witness.string) - 1)
    elif reach >= max_length:
        outcome = "proved" if inquiry.proved >= max_length else "checked"
    assumed = {"runtime": "stock torch on this CPU"} if arithmetic else {}
    if arithmetic and (inquiry.proved >= inquiry.min_length or arithmetic.is_real):
        assumed = proof_assumptions(arithmetic)
    notes = [f"no proof to length {max_length:,}: {inquiry.obstacle}"] * bool(inquiry.obstacle)
    return Verdict(
        verdict=outcome,
        min_length=inquiry.min_length,
        max_length=None if reach == math.inf else int(reach),
        dtype=arithmetic.name if arithmetic else None,
        assumed=assumed,
        counterexample=witness.string if witness else None,
        shortest=witness is not None and len(witness.string) == reach + 1,
        machine_accepts=witness.machine_accepts if witness else None,
        detail=witness.detail
        if witness
        else "; ".join(notes + inquiry.notes) * (outcome == "unknown"),
    )
