"""`verify`: runs the methods within the time given, and states what they established."""

import math
import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from hardwire.automata.analysis.regular import product, shortest_difference
from hardwire.automata.analysis.restriction import restricted
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike
from hardwire.base.outputs import PROGRESS, PROOF, guard
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.networks.io.storage import is_network_file
from hardwire.networks.network import Network
from hardwire.verify.advice import advise
from hardwire.verify.enumerate.driver import (
    length_for,
    require_resources,
)
from hardwire.verify.findings import Findings
from hardwire.verify.problem import Problem, Resources, question_for, require_choice
from hardwire.verify.proofs import proof_length, write_proof
from hardwire.verify.schedule import Schedule, Stage
from hardwire.verify.search.sampling import sample_late
from hardwire.verify.specification import Errors
from hardwire.verify.subjects.candidates import Candidate, candidate_for
from hardwire.verify.subjects.closeness import first_gap
from hardwire.verify.subjects.function import Function
from hardwire.verify.summary import summarise
from hardwire.verify.vacuity import require_lengths, require_strings
from hardwire.verify.verdict import Interrupted, Verdict

_METHODS, _PROVING = ("auto", "enumerate", "prove", "search"), ("auto", "prove")


def verify(
    machine: Machine,
    subject: Machine | Network | Function,
    *,
    method: str = "auto",
    min_length: int = 0,
    max_length: int | None = None,
    time: float = 60,
    dtype: object = None,
    proof: PathLike | None = None,
    within: Machine | None = None,
    errors: str = "both",
    tolerance: float | None = None,
    count: int = 1,
    seed: int = 0,
    device: str = "cpu",
    workers: int | None = None,
    scheduler: str | None = None,
    resume: PathLike | None = None,
) -> Verdict:
    """Asks whether the two agree on every string from `min_length` to `max_length`.

    `subject` is a network, a second machine, or a function from a list of strings (tuples of
    symbols) to a logit each, or to one for each output. If the verdict is `proved`, the
    certificate goes to the file `proof`.
    A pdfa and a language model agree where no probability differs by more than `tolerance`.
    The last four keywords say where enumeration runs, and in which file it keeps its progress.
    """
    require_choice("method", method, _METHODS)
    if not isinstance(machine, Machine):
        raise HardwireError("expected a machine, then a network, a machine or a function")
    require_lengths(min_length, max_length)
    if count < 1 or seed < 0 or not time >= 0:
        raise HardwireError("the count must be positive, and the seed and the time not negative")
    if proof and is_network_file(proof):
        raise HardwireError("a proof cannot take a network file's name", Place(str(proof)))
    sources = [getattr(given, "source", None) for given in (machine, subject, within)]
    guard([(proof, PROOF), (resume, PROGRESS)], sources)

    candidate = candidate_for(subject, machine, dtype)
    if _is_real(candidate) and method not in _PROVING:
        raise HardwireError("no computer runs the reals", hint="use --method prove, or float64")
    if proof is not None and not candidate.network:
        raise HardwireError("a proof file is about a network's weights, and this has none")
    question = question_for(candidate, machine, within, cast(Errors, errors), tolerance)
    resources = Resources(device, workers, scheduler, resume)
    require_resources(resources, candidate)
    problem = Problem(question, candidate, min_length, 0, count, seed, resources)
    if max_length is None:
        max_length = max(min_length, _default_length(problem, method))
    if candidate.longest is not None and max_length > candidate.longest:
        cause = (
            f"this model takes strings of up to {candidate.longest:,} symbols, not {max_length:,}"
        )
        raise HardwireError(cause, hint="if it can take more, say so with the key `max_length`")
    findings = Findings(replace(problem, max_length=max_length))

    try:
        try:
            with time_limit(time):
                require_strings(question, problem.alphabet, min_length, max_length)
                _run(findings, method)
                findings.advice += filter(None, [advise(findings)])
        except OutOfTime:
            findings.notes.append(f"the {time:g} seconds ran out")
        if time and not (findings.witnesses or _is_settled(findings) or _is_real(candidate)):
            sample_late(findings, submits=method in ("auto", "search"))
    except KeyboardInterrupt:
        findings.notes.append("interrupted")
        raise Interrupted(summarise(findings)) from None
    verdict = summarise(findings)
    if proof and verdict.verdict == "proved" and findings.invariant and candidate.stored:
        write_proof(proof, findings.invariant, question, candidate.stored, str(verdict.dtype))
    return verdict


def _is_real(candidate: Candidate) -> bool:
    return bool(candidate.arithmetic and candidate.arithmetic.is_real)


def _is_settled(findings: Findings) -> bool:
    return max(findings.proved, findings.checked) >= findings.problem.max_length


def _is_decidable(problem: Problem, method: str) -> bool:
    other = problem.candidate.machine
    return bool(other and other.is_finite and problem.machine.is_finite and method in _PROVING)


def _default_length(problem: Problem, method: str) -> int:
    machines = problem.candidate.machine and method != "search"
    if method == "enumerate" or (machines and not _is_decidable(problem, method)):
        length = length_for(len(problem.alphabet))
        return min(length, problem.candidate.usual_length or length)
    return problem.candidate.usual_length or proof_length(problem.network)


def _run(findings: Findings, method: str) -> None:
    problem, schedule = findings.problem, Schedule(findings)
    stages: Iterable[Stage]
    if _is_decidable(problem, method):
        stages = [lambda: _decide(findings)] + [schedule.everything] * (problem.wanted > 1)
    else:
        stages = getattr(schedule, "prove" if _is_real(problem.candidate) else method)()
    for stage in stages:
        stage()
        if findings.satisfied or _is_settled(findings):
            return
    if method != "enumerate" and not findings.notes and not findings.obstacle:
        findings.notes.append(
            f"no counterexample was found, but not every string to length {problem.max_length:,} "
            "was run"
        )


def _decide(findings: Findings) -> None:
    """Two finite machines differ where one of their products with the question does."""
    problem = findings.problem
    key, other, question = (
        problem.machine,
        cast(Machine, problem.candidate.machine),
        problem.question,
    )
    if question.errors != "both":
        other = product(
            key, other, operator.or_ if question.errors == "false-accepts" else operator.and_
        )
    if question.within and key.outputs:
        key = restricted(key, question.within)
    elif question.within and not question.tolerance:
        key, other = (product(part, question.within, operator.and_) for part in (key, other))
    if question.tolerance:
        string = first_gap(question, other, problem.min_length)
    else:
        string = shortest_difference(key, other, problem.min_length)
    if string is None or len(string) > problem.max_length or findings.submit(string):
        findings.proved = math.inf if string is None else len(string) - 1
