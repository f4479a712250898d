"""Findings -> their verdict."""

import math
from typing import Any

import numpy as np

from hardwire.base.names import quote
from hardwire.networks.answers import ANSWERS
from hardwire.verify.findings import Findings, Witness, mistakes
from hardwire.verify.problem import Problem
from hardwire.verify.subjects.closeness import probabilities_after
from hardwire.verify.verdict import Outcome, Verdict


def summarise(findings: Findings) -> Verdict:
    problem = findings.problem
    witnesses = sorted(findings.witnesses.values(), key=lambda w: len(w.string))[: problem.wanted]
    # A replayed counterexample outranks a proof, whose assumptions a runtime might break.
    reach = min(max(findings.proved, findings.checked), findings.shortest - 1)
    outcome: Outcome = "refuted" if witnesses else "unknown"
    if reach >= problem.max_length:
        outcome = "proved" if findings.proved >= problem.max_length else "checked"
    notes = {"refuted": findings.advice, "unknown": findings.notes}.get(outcome, [])
    notes = list(dict.fromkeys(notes))  # a later round may say the same again
    if outcome == "unknown" and findings.obstacle:
        notes = [f"no proof to length {problem.max_length:,}: {findings.obstacle}", *notes]
    labels = [_label(problem, witness) for witness in witnesses]
    within, candidate = problem.question.within, problem.candidate
    ran = bool(witnesses) or findings.checked > findings.proved
    return Verdict(
        verdict=outcome,
        min_length=problem.min_length,
        max_length=None if reach == math.inf else int(reach),
        dtype=candidate.arithmetic.name if candidate.arithmetic else None,
        assumed=candidate.assumptions(ran, findings.progress.remarks()),
        within=within.source if within else None,
        errors=problem.question.errors,
        tolerance=problem.question.tolerance,
        head=problem.question.head,
        _alphabet=problem.alphabet,
        _proof=findings.invariant,
        counterexample=witnesses[0].string if witnesses else None,
        shortest=findings.shortest == reach + 1 < math.inf,
        engine=findings.progress.engine(findings.proved, reach),
        fragile=bool(witnesses) and _is_fragile(problem, witnesses[0]),
        counterexamples=tuple(zip((w.string for w in witnesses), labels, strict=True)),
        sample=tuple(findings.sample) if outcome == "unknown" else (),
        suspect=findings.suspect if outcome == "unknown" else None,
        detail="; ".join([_difference(problem, w) + _how(w) for w in witnesses[:1]] + notes),
    )


def _wrong(witness: Witness) -> int:
    return int(mistakes(witness.expected[:, None], witness.scores[:, None]).argmax())


def _label(problem: Problem, witness: Witness) -> Any:
    """The right answer, as a dataset would hold it."""
    question = problem.question
    if question.tolerance:
        return probabilities_after(question, witness.string)
    return ANSWERS[question.head].label(question.outputs or (), witness.expected)


def _difference(problem: Problem, witness: Witness) -> str:
    question, name, at = problem.question, problem.candidate.name, _wrong(witness)
    yes, score = witness.expected[at] > 0, witness.scores[at]
    output = question.outputs[at] if question.outputs else ""
    if question.tolerance:
        what = quote(output) if output else "the end of the string"
        right, gap = _label(problem, witness)[output], question.tolerance - score
        return f"the machine gives {what} probability {right:.6g}; {name} is off by {gap:.3g}"
    given = ANSWERS[question.head].answer(question.outputs or (), witness.scores)
    if problem.candidate.machine and problem.machine.outputs:
        theirs = "has no output there" if given is None else f"outputs {quote(given)}"
        return f"{problem.machine.source} outputs {quote(output)}; {name} {theirs}"
    if problem.candidate.machine:
        verbs = ("accepts", "rejects") if yes else ("rejects", "accepts")
        return f"{problem.machine.source} {verbs[0]} it; {name} {verbs[1]} it"
    return ANSWERS[question.head].difference(output, yes, score, given)


def _how(witness: Witness) -> str:
    if witness.batch > 1:
        return f", in a batch of {witness.batch:,} strings, though not alone"
    return ", when it runs alone, though not in every way of running it" * witness.varies


def _is_fragile(problem: Problem, witness: Witness) -> bool:
    """Whether some replay was right, or rounding in the readout alone could make it so."""
    wrong = mistakes(witness.expected[:, None], witness.scores[:, None])
    return witness.varies or bool((np.abs(witness.scores[wrong]) < problem.subject.rounding).all())
