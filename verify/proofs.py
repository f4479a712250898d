"""Proof files: writing one, and checking one with no search."""

import hashlib
import math
import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import msgspec

from hardwire.automata.analysis.regular import product, shortest_difference
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move
from hardwire.automata.spec.parser import parse_machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, read_text
from hardwire.base.outputs import SMT_LIB, guard
from hardwire.base.progress import OutOfTime, tick, time_limit
from hardwire.base.strings import format_string
from hardwire.base.writing import all_or_nothing, replacing
from hardwire.networks.network import Network
from hardwire.networks.sparse import held, pieces
from hardwire.verify.checker.certificate import FORMAT, Certificate, Proof, Rejected, require
from hardwire.verify.problem import question_for
from hardwire.verify.specification import Errors, Question
from hardwire.verify.subjects.binding import bind
from hardwire.verify.subjects.candidates import candidate_for
from hardwire.verify.vacuity import require_lengths, require_strings
from hardwire.verify.verdict import Interrupted, Verdict

if TYPE_CHECKING:
    from hardwire.verify.checker.rules.registry import Checked

_FOLDER_LENGTH = 2**12
_PROOF_LENGTH = 1_000_000


class _Version(msgspec.Struct):
    hardwire_proof: int


def machine_digest(machine: Machine) -> str:
    """Of the machine's parts, so that comments, layout and the order of lines do not matter."""
    machine = machine.moore
    parts = [machine.alphabet, machine.counters, machine.depth, sorted(machine.starts)]
    lines = sorted({a.text() for a in machine.accepting} | {m.text() for m in machine.moves})
    return hashlib.sha256(msgspec.json.encode([parts, lines])).hexdigest()


def network_digest(network: Network) -> str:
    """Of the weights, so that the file's format and the units' names do not matter."""
    digest = hashlib.sha256(msgspec.json.encode([network.architecture, network.alphabet]))
    if network.metadata.foreign or network.head != "accept":
        digest.update(msgspec.json.encode([network.head, network.wiring], order="sorted"))
    if network.metadata.attention:
        digest.update(msgspec.json.encode(network.metadata.attention))
    for name, tensor in held(network.tensors).items():
        digest.update(msgspec.json.encode([name, tensor.dtype.name, tensor.shape]))
        for piece in pieces(tensor):
            digest.update(piece)
    return digest.hexdigest()


def proof_length(network: Network | None) -> int:
    """The length that a proof must reach, unless the user gives one."""
    if network and network.layout.folder:  # one pass cannot be stopped, and may be quadratic
        return _FOLDER_LENGTH
    compiled_for = network.metadata.max_length if network else None
    return min(_PROOF_LENGTH, compiled_for or _PROOF_LENGTH)


def write_proof(
    path: PathLike, invariant: Proof, question: Question, network: Network, dtype: str
) -> None:
    digests = machine_digest(question.machine), network_digest(network)
    within = str(question.within) if question.within else None
    certificate = Certificate(
        FORMAT, *digests, dtype, invariant, within, question.errors, question.tolerance
    )
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(certificate) + b"\n")


@all_or_nothing()
def check_proof(
    proof: PathLike,
    machine: Machine,
    network: Network,
    *,
    min_length: int = 0,
    max_length: int | None = None,
    dtype: object = None,
    within: Machine | None = None,
    errors: str = "both",
    tolerance: float | None = None,
    z3: bool = False,
    smt_lib: PathLike | None = None,
    time: float = math.inf,
) -> Verdict:
    """Checks a proof file, and raises HardwireError with the cause unless it holds.

    The first six keywords put the question, as they do to `verify`. The verdict states what the
    proof establishes, and is `unknown` if that is less than was asked. With `z3` the solver must
    agree too. `smt_lib` is a file to write its obligations to.
    """
    from hardwire.verify.checker.rules.registry import check
    from hardwire.verify.checker.setting import setting_for

    if not isinstance(machine, Machine) or not isinstance(network, Network):
        raise HardwireError("a proof is checked against a machine and a network")
    guard(
        [(smt_lib, SMT_LIB)],
        [proof, machine.source, network.source, within.source if within else None],
    )
    require_lengths(min_length, max_length)
    network = bind(network, machine)
    last = max(min_length, proof_length(network)) if max_length is None else max_length
    wanted = network.arithmetic(dtype)
    candidate = candidate_for(network, machine, dtype)
    asked = question_for(candidate, machine, within, cast(Errors, errors), tolerance)

    def unknown(why: str) -> Verdict:
        return Verdict(
            verdict="unknown",
            min_length=min_length,
            max_length=min_length - 1,
            dtype=wanted.name,
            detail=why,
        )

    try:
        with _naming(proof), time_limit(time):
            require_strings(asked, machine.alphabet, min_length, last)
            certificate = _read(proof)
            arithmetic, invariant = network.arithmetic(certificate.dtype), certificate.invariant
            question = _question_of(certificate, proof, machine, network)
            setting = setting_for(question, network.cast(arithmetic), arithmetic)
            checked = check(invariant, setting)
            gaps = _shortfalls(question, invariant, asked, min_length, last)
            gaps += [f"it is not for {wanted.name}"] * (arithmetic != wanted)
            if smt_lib is not None:
                _export(smt_lib, checked)
            details = [_second_opinion(checked)] if z3 else []
    except OutOfTime:
        return unknown("the time ran out, or z3 gave up")
    except KeyboardInterrupt:
        raise Interrupted(unknown("interrupted")) from None
    if gaps:
        details.insert(0, f"the proof is valid, but of less than was asked: {'; '.join(gaps)}")
    if question.within:
        details.append(f"it keeps to the strings of:\n{question.within}")
    return Verdict(
        verdict="unknown" if gaps else "proved",
        min_length=invariant.min_length,
        max_length=invariant.max_length,
        dtype=arithmetic.name,
        assumed=candidate_for(network, machine, arithmetic.name).assumptions(False, ""),
        within=question.within.source if question.within else None,
        errors=question.errors,
        tolerance=question.tolerance,
        head=question.head,
        detail="\n".join(details),
    )


def _question_of(
    certificate: Certificate, path: PathLike, machine: Machine, network: Network
) -> Question:
    """What a proof claims to answer."""
    require(certificate.machine == machine_digest(machine), "it is for another machine")
    require(
        certificate.network == network_digest(network),
        "it is for other weights, or another description of them",
    )
    text, candidate = certificate.within, candidate_for(network, machine, certificate.dtype)
    within = parse_machine(text, f"the machine in {path}") if text else None
    question = question_for(candidate, machine, within, certificate.errors, certificate.tolerance)
    # A file's machine accepts all that the proof judges, so it is not closed under prefixes here.
    if within and question.within and shortest_difference(within, question.within) is not None:
        within = replace(within, source=f"{within.source}, but not at every prefix of them")
    question = replace(question, within=within)
    first, last = certificate.invariant.min_length, certificate.invariant.max_length
    require(last is None or first <= last, "it covers no length")
    try:
        require_strings(question, machine.alphabet, first, math.inf if last is None else last)
    except HardwireError as error:
        raise Rejected(error.cause) from None
    return question


def _shortfalls(
    proved: Question, proof: Proof, asked: Question, first: int, last: int
) -> list[str]:
    """Each way in which a valid proof falls short of `asked`, from length `first` to `last`."""
    gaps = []
    if proof.min_length > first or (proof.max_length is not None and proof.max_length < last):
        gaps.append(f"it does not cover lengths {first:,} to {last:,}")
    if proved.errors not in ("both", asked.errors):
        gaps.append(f"it rules out only {proved.errors}")
    if (proved.tolerance or 0) > (asked.tolerance or 0):
        gaps.append(f"its tolerance is over {asked.tolerance:g}")
    if proved.within:
        alphabet = asked.machine.alphabet
        loops = tuple(Move("q", "q", symbol) for symbol in alphabet)
        wanted = asked.within or Machine("dfa", "all", alphabet, ("q",), (Accept("q"),), loops)
        covered = product(wanted, proved.within, operator.and_)
        missed = shortest_difference(wanted, covered, first)
        if missed is not None and len(missed) <= last:
            gaps.append(f"it leaves out {format_string(missed)}")
    return gaps


@contextmanager
def _naming(proof: PathLike) -> Iterator[None]:
    try:
        yield
    except Rejected as rejection:
        raise HardwireError(
            f"the proof is rejected: {rejection}", Place(os.fspath(proof))
        ) from None


def _read(proof: PathLike) -> Certificate:
    text = read_text(proof, limits.PROOF_BYTES)
    require(text.strip(), "the file is empty")
    try:
        version = msgspec.json.decode(text, type=_Version).hardwire_proof
        require(version == FORMAT, f"it has format {version}, and this release reads {FORMAT}")
        return msgspec.json.decode(text, type=Certificate)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Rejected(f"it is not a whole proof file ({error})") from None


def _export(path: PathLike, checked: "Checked") -> None:
    from hardwire.verify.smt.obligations import obligations

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("; Each query below must be unsat.\n(set-logic ALL)\n")
        for count, obligation in enumerate(obligations(checked)):
            tick(f"writing obligations: {count:,}")
            file.write(obligation.script())


def _second_opinion(checked: "Checked") -> str:
    from hardwire.verify.smt.obligations import obligations

    count = 0
    for count, obligation in enumerate(obligations(checked), 1):
        tick(f"asking z3: obligation {count:,}")
        require(obligation.holds(), f"z3 denies that {obligation.title}")
    return f"z3 agrees on all {count:,} obligations"
