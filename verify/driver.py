"""`verify`: runs the methods within the time given, and states what they established."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from hardwire.automata.analysis.regular import product, shortest_difference
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike
from hardwire.base.outputs import PROGRESS, PROOF, guard
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.networks.dtypes import arithmetic_named
from hardwire.networks.io.storage import is_network_file
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.verify.advice import advise
from hardwire.verify.enumerate.driver import enumerate_strings, is_feasible, length_for
from hardwire.verify.enumerate.record import Resources
from hardwire.verify.findings import Inquiry
from hardwire.verify.proofs import proof_length, write_proof
from hardwire.verify.search.schedule import Search
from hardwire.verify.specification import Errors
from hardwire.verify.subjects.binding import bind, question_for, require_choice
from hardwire.verify.subjects.closeness import first_gap
from hardwire.verify.subjects.function import Function
from hardwire.verify.summary import summarise
from hardwire.verify.vacuity import require_lengths, require_strings
from hardwire.verify.verdict import Interrupted, Verdict

_METHODS = ("auto", "enumerate", "prove", "search")
_FIRST_STRINGS = 2**14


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
    symbols) to a logit each. If the verdict is `proved`, the certificate goes to the file `proof`.
    A pdfa and a language model agree where no probability differs by more than `tolerance`.
    The last four keywords say where enumeration runs, and in which file it keeps its progress.
    """
    require_choice("method", method, _METHODS)
    if not isinstance(machine, Machine) or not (
        callable(subject) or isinstance(subject, Machine | Network)
    ):
        raise HardwireError("expected a machine, then a network, a machine or a function")
    if hasattr(subject, "state_dict"):
        raise HardwireError("this is a torch module", hint="give its parts to hardwire.from_torch")
    require_lengths(min_length, max_length)
    if count < 1 or seed < 0 or not time >= 0:
        raise HardwireError("the count must be positive, and the seed and the time not negative")
    if proof and is_network_file(proof):
        raise HardwireError("a proof cannot take a network file's name", Place(str(proof)))
    sources = [getattr(given, "source", None) for given in (machine, subject, within)]
    guard([(proof, PROOF), (resume, PROGRESS)], sources)

    if isinstance(subject, Network):
        arithmetic, subject = subject.arithmetic(dtype), bind(subject, machine)
        if arithmetic.is_real and method not in ("auto", "prove"):
            raise HardwireError("no computer runs the reals", hint="use --method prove, or float64")
        question = question_for(
            subject, machine, within, cast(Errors, errors), tolerance, arithmetic
        )
        inquiry = Inquiry(question, subject.cast(arithmetic), arithmetic, min_length)
    elif proof is not None:
        raise HardwireError("a proof file is about a network's weights, and this has none")
    elif isinstance(subject, OnnxAcceptor):
        subject = subject.over(machine.alphabet)
        if (arithmetic := arithmetic_named(dtype or subject.dtype, True)).name != subject.dtype:
            raise subject.error(f"this file runs in {subject.dtype}, not in {arithmetic.name}")
        question = question_for(subject, machine, within, cast(Errors, errors), tolerance)
        inquiry = Inquiry(question, subject, arithmetic, min_length)
    else:
        question = question_for(subject, machine, within, cast(Errors, errors), tolerance)
        inquiry = Inquiry(question, subject, None, min_length)
    default = max(min_length, _default_length(inquiry, method))
    inquiry.max_length = default if max_length is None else max_length
    inquiry.wanted, inquiry.seed = count, seed
    inquiry.resources = Resources(device, workers, scheduler, resume).checked(subject)

    try:
        with time_limit(time):
            require_strings(inquiry.question, inquiry.alphabet, min_length, inquiry.max_length)
            _run(inquiry, method)
            inquiry.advice += filter(None, [advise(inquiry)])
    except OutOfTime:
        inquiry.notes.append(f"the {time:g} seconds ran out")
    except KeyboardInterrupt:
        inquiry.notes.append("interrupted")
        raise Interrupted(summarise(inquiry)) from None
    verdict = summarise(inquiry)
    if proof and verdict.verdict == "proved" and inquiry.invariant and isinstance(subject, Network):
        write_proof(proof, inquiry.invariant, inquiry.question, subject, str(verdict.dtype))
    return verdict


def _is_decidable(inquiry: Inquiry, method: str) -> bool:
    finite = isinstance(inquiry.other, Machine) and inquiry.other.is_finite
    return finite and inquiry.machine.is_finite and method in ("auto", "prove")


def _default_length(inquiry: Inquiry, method: str) -> int:
    machines = isinstance(inquiry.other, Machine) and method != "search"
    if method == "enumerate" or (machines and not _is_decidable(inquiry, method)):
        return length_for(len(inquiry.alphabet))
    return proof_length(inquiry.other)


def _run(inquiry: Inquiry, method: str) -> None:
    """Each stage has a budget of work, never of time, so that a verdict is repeatable."""
    symbols = len(inquiry.alphabet)

    def enumerate_to(length: float, proved: Callable[[], float] | None = None) -> None:
        enumerate_strings(inquiry, int(min(length, inquiry.sought, inquiry.max_length)), proved)

    def everything() -> None:
        feasible = is_feasible(symbols, inquiry.max_length) or method == "enumerate"
        enumerate_to(inquiry.max_length if feasible else length_for(symbols), proved)

    def short_strings() -> None:
        enumerate_to(length_for(symbols, _FIRST_STRINGS))

    def proved() -> float:
        """Enumeration leans on a proof only to rule out rounding, and does not report it."""
        if method != "enumerate":
            return inquiry.proved
        from hardwire.verify.prover.driver import Proving

        Proving(aside := replace(inquiry)).prove()
        return aside.proved

    if method == "enumerate":
        everything()
        return
    from hardwire.verify.prover.driver import Proving  # SciPy is slow to import

    prover, search = Proving(inquiry), Search(inquiry)
    near, far = search.near, search.far
    stages: list[Callable[[], None]]
    if _is_decidable(inquiry, method):
        stages = [lambda: _decide(inquiry)] + [everything] * (inquiry.wanted > 1)
    elif method == "prove" or (inquiry.arithmetic and inquiry.arithmetic.is_real):
        stages = [prover.prove, prover.refine]
    elif method == "search":
        stages = [prover.scout, short_strings, near, far]
    elif isinstance(inquiry.other, Machine) and is_feasible(symbols, inquiry.max_length):
        stages = [everything]
    else:
        stages = [prover.prove, short_strings, near, prover.refine, far, everything]
    for stage in stages:
        stage()
        if inquiry.satisfied or max(inquiry.proved, inquiry.checked) >= inquiry.max_length:
            return
    if not inquiry.notes and not inquiry.obstacle:
        inquiry.notes.append(
            f"no counterexample was found, but not every string to length {inquiry.max_length:,} "
            "was run"
        )


def _decide(inquiry: Inquiry) -> None:
    """Two finite machines differ where one of their products with the question does."""
    key, other, question = inquiry.machine, cast(Machine, inquiry.other), inquiry.question
    if question.errors != "both":
        other = product(
            key, other, operator.or_ if question.errors == "false-accepts" else operator.and_
        )
    if question.within and not question.tolerance:
        key, other = (product(part, question.within, operator.and_) for part in (key, other))
    if question.tolerance:
        string = first_gap(question, other, inquiry.min_length)
    else:
        string = shortest_difference(key, other, inquiry.min_length)
    if string is None or len(string) > inquiry.max_length or inquiry.submit(string):
        inquiry.proved = math.inf if string is None else len(string) - 1
