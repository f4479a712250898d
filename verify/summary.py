"""An inquiry -> its verdict."""

import math
from typing import Any

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.base.names import quote
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.verify.findings import Inquiry, Witness, mistakes
from hardwire.verify.subjects.binding import file_assumptions
from hardwire.verify.subjects.closeness import probabilities_after
from hardwire.verify.subjects.onnx import acceptor_assumptions
from hardwire.verify.verdict import Outcome, Verdict, proof_assumptions


def summarise(inquiry: Inquiry) -> Verdict:
    witnesses = sorted(inquiry.witnesses.values(), key=lambda w: len(w.string))[: inquiry.wanted]
    # A replayed counterexample outranks a proof, whose assumptions a runtime might break.
    reach = min(max(inquiry.proved, inquiry.checked), inquiry.shortest - 1)
    outcome: Outcome = "refuted" if witnesses else "unknown"
    if reach >= inquiry.max_length:
        outcome = "proved" if inquiry.proved >= inquiry.max_length else "checked"
    notes = {"refuted": inquiry.advice, "unknown": inquiry.notes}.get(outcome, [])
    if outcome == "unknown" and inquiry.obstacle:
        notes = [f"no proof to length {inquiry.max_length:,}: {inquiry.obstacle}", *notes]
    labels = [_label(inquiry, witness) for witness in witnesses]
    within = inquiry.question.within
    return Verdict(
        verdict=outcome,
        min_length=inquiry.min_length,
        max_length=None if reach == math.inf else int(reach),
        dtype=inquiry.arithmetic.name if inquiry.arithmetic else None,
        assumed=_assumed(inquiry),
        within=within.source if within else None,
        errors=inquiry.question.errors,
        tolerance=inquiry.question.tolerance,
        head=inquiry.question.head,
        _alphabet=inquiry.alphabet,
        counterexample=witnesses[0].string if witnesses else None,
        shortest=inquiry.shortest == reach + 1 < math.inf,
        engine=inquiry.progress.engine(inquiry.proved, reach),
        fragile=bool(witnesses) and _is_fragile(inquiry, witnesses[0]),
        counterexamples=tuple(zip((w.string for w in witnesses), labels, strict=True)),
        sample=tuple(inquiry.sample) if outcome == "unknown" else (),
        suspect=inquiry.suspect if outcome == "unknown" else None,
        detail="; ".join([_difference(inquiry, w) + _how(w) for w in witnesses[:1]] + notes),
    )


def _assumed(inquiry: Inquiry) -> dict[str, Any]:
    remarks = inquiry.progress.remarks()
    if isinstance(inquiry.other, OnnxAcceptor):
        ran = f"onnxruntime on this CPU{remarks}"
        return acceptor_assumptions(inquiry.other) | {"runtime": ran}
    if not isinstance(inquiry.other, Network) or not inquiry.arithmetic:
        resumed = inquiry.resources.resume and remarks
        return {"enumeration": remarks.removeprefix("; ")} if resumed else {}
    # What was run holds for this runtime alone, and what was proved for any.
    runtime = proof_assumptions(inquiry.arithmetic)
    if inquiry.witnesses or inquiry.checked > inquiry.proved:
        ran = "stock torch" if inquiry.other.runtime == "torch" else inquiry.other.runtime
        runtime = {"runtime": f"{ran} on this CPU{remarks}"}
    return file_assumptions(inquiry.other) | runtime


def _wrong(witness: Witness) -> int:
    return int(mistakes(witness.expected[:, None], witness.scores[:, None]).argmax())


def _label(inquiry: Inquiry, witness: Witness) -> bool | dict[str, Any]:
    """The right answer: whether the string is accepted, or whether each symbol may come next."""
    if inquiry.question.outputs is None:
        return bool(witness.expected[0] > 0)
    if inquiry.question.tolerance:
        return probabilities_after(inquiry.question, witness.string)
    answers = zip(inquiry.question.outputs, witness.expected.tolist(), strict=True)
    return {symbol: answer > 0 for symbol, answer in answers if abs(answer) == 1}


def _difference(inquiry: Inquiry, witness: Witness) -> str:
    at = _wrong(witness)
    yes, score = witness.expected[at] > 0, witness.scores[at]
    if outputs := inquiry.question.outputs:
        what = quote(outputs[at]) if outputs[at] else "the end of the string"
        if tolerance := inquiry.question.tolerance:
            right = probabilities_after(inquiry.question, witness.string)[outputs[at]]
            other = inquiry.other.source if isinstance(inquiry.other, Machine) else "the network"
            gap = tolerance - score
            return f"the machine gives {what} probability {right:.6g}; {other} is off by {gap:.3g}"
        verbs = ("allows", "forbids") if yes else ("forbids", "allows")
        return (
            f"the machine {verbs[0]} {what} next; the network {verbs[1]} it, with score {score:.6g}"
        )
    verbs = ("accepts", "rejects") if yes else ("rejects", "accepts")
    if isinstance(inquiry.other, Machine):
        return f"{inquiry.machine.source} {verbs[0]} it; {inquiry.other.source} {verbs[1]} it"
    return f"the machine {verbs[0]} it; the network {verbs[1]} it, with logit {score:.6g}"


def _how(witness: Witness) -> str:
    if witness.batch > 1:
        return f", in a batch of {witness.batch:,} strings, though not alone"
    return ", when it runs alone, though not in every way of running it" * witness.varies


def _is_fragile(inquiry: Inquiry, witness: Witness) -> bool:
    """Whether some replay was right, or rounding in the readout alone could make it so."""
    wrong = mistakes(witness.expected[:, None], witness.scores[:, None])
    return witness.varies or bool((np.abs(witness.scores[wrong]) < inquiry.subject.rounding).all())
