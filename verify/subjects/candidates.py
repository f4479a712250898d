"""What `verify` may be given to judge. This is the one place that tells the kinds apart."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from hardwire.automata.machine import END, Machine
from hardwire.automata.semantics.engines import engine
from hardwire.base.errors import HardwireError
from hardwire.networks.dtypes import Arithmetic, arithmetic_named
from hardwire.networks.heads import require_suited
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.verify.specification import Question
from hardwire.verify.subjects.binding import bind, file_assumptions, outputs_used, require_logits
from hardwire.verify.subjects.closeness import Closeness, probabilities
from hardwire.verify.subjects.function import Function, FunctionSubject
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import MachineSubject
from hardwire.verify.subjects.onnx import OnnxSubject, acceptor_assumptions
from hardwire.verify.verdict import proof_assumptions

Outputs = tuple[str, ...] | None


class Candidate(ABC):
    """Something to judge, fitted to a machine's alphabet. Making one runs nothing."""

    name = "the network"  # in a verdict
    symbols: tuple[str, ...] = ()  # any that it has beyond the machine's
    arithmetic: Arithmetic | None = None
    stored: Network | None = None  # its weights as they were given
    network: Network | None = None  # and in that arithmetic, for proofs and the kernels
    machine: Machine | None = None  # if it is one, which may be compared exactly

    @property
    def is_data(self) -> bool:
        """Whether it holds no code, so that a cluster can be sent it, and a digest can name it."""
        return bool(self.network or self.machine)

    def head(self, machine: Machine) -> tuple[str, Outputs]:
        """The head by which it is compared with the machine, and what its scores stand for."""
        return ("class", machine.outputs) if machine.outputs else ("accept", None)

    @abstractmethod
    def subject(self, question: Question, alphabet: Sequence[str], min_length: int) -> Subject:
        """The means to run it."""

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        """What a verdict rests on. Unless some strings `ran`, it rests on a proof alone."""
        return {}


class _Network(Candidate):
    network: Network
    arithmetic: Arithmetic

    def __init__(self, network: Network, machine: Machine, dtype: object) -> None:
        self.arithmetic, self.stored = network.arithmetic(dtype), bind(network, machine)
        self.network = self.stored.cast(self.arithmetic)

    def head(self, machine: Machine) -> tuple[str, Outputs]:
        network, outputs = self.network, tuple(self.network.outputs) or None
        if network.head_type.is_model and machine.kind != "pdfa":
            network.require_threshold()
            return "next", outputs
        return network.head, outputs

    def subject(self, question: Question, alphabet: Sequence[str], min_length: int) -> Subject:
        from hardwire.verify.subjects.network import NetworkSubject  # it imports torch

        if not question.tolerance:
            return NetworkSubject(self.network, alphabet)
        model = NetworkSubject(self.network.rewired(threshold=None), alphabet)
        return Closeness(probabilities(question.machine, question, alphabet), model, question)

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        # What was run holds for this runtime alone, and what was proved for any.
        runtime = "stock torch" if self.network.runtime == "torch" else self.network.runtime
        here = {"runtime": f"{runtime} on this CPU{remarks}"}
        return file_assumptions(self.network) | (
            here if ran else proof_assumptions(self.arithmetic)
        )


class _Machine(Candidate):
    machine: Machine

    def __init__(self, machine: Machine) -> None:
        self.machine, self.name, self.symbols = machine, machine.source, machine.alphabet

    def head(self, machine: Machine) -> tuple[str, Outputs]:
        if self.machine.kind == machine.kind == "pdfa":
            return "lm", (*dict.fromkeys(machine.alphabet + self.symbols), END)
        if bool(machine.outputs) != bool(self.machine.outputs):
            cause = "one of these machines has outputs, and the other accepts or rejects"
            raise HardwireError(cause, machine.place(), self.machine.place())
        if machine.outputs:
            return "class", tuple(dict.fromkeys(machine.outputs + self.machine.outputs))
        return super().head(machine)

    def subject(self, question: Question, alphabet: Sequence[str], min_length: int) -> Subject:
        if not question.tolerance:
            theirs = Question(
                self.machine, outputs=question.outputs, head=question.head, runner=engine
            )
            return MachineSubject(theirs, alphabet)
        key, model = (
            probabilities(m, question, alphabet) for m in (question.machine, self.machine)
        )
        return Closeness(key, model, question)

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        return {"enumeration": remarks.removeprefix("; ")} if "resumed" in remarks else {}


class _Onnx(Candidate):
    def __init__(self, acceptor: OnnxAcceptor, machine: Machine, dtype: object) -> None:
        acceptor = acceptor.giving(machine.outputs) if machine.outputs else acceptor
        self._acceptor = acceptor = acceptor.over(machine.alphabet)
        require_suited(acceptor.description.head, machine)
        if machine.outputs:
            require_logits(acceptor.outputs, outputs_used(machine), machine.source, acceptor.source)
        self.arithmetic = arithmetic_named(dtype or acceptor.dtype, True)
        if self.arithmetic.name != acceptor.dtype:
            cause = f"this file runs in {acceptor.dtype}, not in {self.arithmetic.name}"
            raise acceptor.error(cause)

    def head(self, machine: Machine) -> tuple[str, Outputs]:
        return self._acceptor.description.head, self._acceptor.outputs or None

    def subject(self, question: Question, alphabet: Sequence[str], min_length: int) -> Subject:
        return OnnxSubject(self._acceptor, alphabet, min_length)

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        return acceptor_assumptions(self._acceptor) | {
            "runtime": f"onnxruntime on this CPU{remarks}"
        }


class _Function(Candidate):
    def __init__(self, function: Function) -> None:
        self._function = function

    def subject(self, question: Question, alphabet: Sequence[str], min_length: int) -> Subject:
        return FunctionSubject(self._function, alphabet, len(question.outputs or ()))


def candidate_for(given: object, machine: Machine, dtype: object = None) -> Candidate:
    if isinstance(given, Network):
        return _Network(given, machine, dtype)
    if isinstance(given, OnnxAcceptor):
        return _Onnx(given, machine, dtype)
    if hasattr(given, "state_dict"):
        raise HardwireError("this is a torch module", hint="give its parts to hardwire.from_torch")
    if dtype is not None:
        raise HardwireError("only a network's weights can be judged in another dtype")
    if isinstance(given, Machine):
        return _Machine(given)
    if callable(given):
        return _Function(given)
    raise HardwireError("expected a machine, then a network, a machine or a function")
