"""Proof files: writing one, and checking one with no search."""

import hashlib
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from hardwire.automata.machine import Machine
from hardwire.automata.spec.parser import parse_machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, read_text, replacing
from hardwire.base.progress import OutOfTime, tick, time_limit
from hardwire.networks.network import Network
from hardwire.networks.sparse import held, pieces
from hardwire.verify.checker.certificate import FORMAT, Certificate, Proof, Rejected
from hardwire.verify.checker.rules.wellformed import require
from hardwire.verify.specification import Question
from hardwire.verify.subjects.binding import bind, file_assumptions, question_for
from hardwire.verify.verdict import Interrupted, Verdict, proof_assumptions

if TYPE_CHECKING:
    from hardwire.verify.checker.rules.registry import Checked


class _Version(msgspec.Struct):
    hardwire_proof: int


def machine_digest(machine: Machine) -> str:
    """Of the machine's parts, so that comments, layout and the order of lines do not matter."""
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


def check_proof(
    proof: PathLike,
    machine: Machine,
    network: Network,
    *,
    z3: bool = False,
    smt_lib: PathLike | None = None,
    time: float = math.inf,
) -> Verdict:
    """Checks a proof file, and raises HardwireError with the cause unless it holds.

    With `z3` the solver must agree too. `smt_lib` is a file to write its obligations to.
    """
    from hardwire.verify.checker.rules.registry import check
    from hardwire.verify.checker.setting import setting_for

    if not isinstance(machine, Machine) or not isinstance(network, Network):
        raise HardwireError("a proof is checked against a machine and a network")
    network = bind(network, machine)
    with _naming(proof):
        certificate = _read(proof)
        arithmetic, invariant = network.arithmetic(certificate.dtype), certificate.invariant
        require(certificate.machine == machine_digest(machine), "it is for another machine")
        require(
            certificate.network == network_digest(network),
            "it is for other weights, or another description of them",
        )
        within = (
            parse_machine(certificate.within, f"the machine in {proof}")
            if certificate.within
            else None
        )
        question = question_for(
            network, machine, within, certificate.errors, certificate.tolerance, arithmetic
        )

        def unknown(why: str) -> Verdict:
            first = invariant.min_length
            return Verdict(
                verdict="unknown",
                min_length=first,
                max_length=first - 1,
                dtype=arithmetic.name,
                detail=why,
            )

        try:
            with time_limit(time):
                setting = setting_for(question, network.cast(arithmetic), arithmetic)
                checked = check(invariant, setting)
                if smt_lib is not None:
                    _export(smt_lib, checked)
                detail = _second_opinion(checked) if z3 else ""
        except OutOfTime:
            return unknown("the time ran out, or z3 gave up")
        except KeyboardInterrupt:
            raise Interrupted(unknown("interrupted")) from None
    return Verdict(
        verdict="proved",
        min_length=invariant.min_length,
        max_length=invariant.max_length,
        dtype=arithmetic.name,
        assumed=file_assumptions(network) | proof_assumptions(arithmetic),
        within=within.source if within else None,
        errors=certificate.errors,
        tolerance=question.tolerance,
        head=question.head,
        detail="\n".join(
            filter(None, [detail, f"it keeps to the strings of:\n{within}" if within else ""])
        ),
    )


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
