"""What `verify` may be given to judge. This is the one place that tells the kinds apart."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

from hardwire.automata.machine import END, Machine
from hardwire.automata.semantics.engines import engine
from hardwire.base.errors import HardwireError
from hardwire.networks.dtypes import Arithmetic, arithmetic_named
from hardwire.networks.external.network import External
from hardwire.networks.heads import require_suited
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.verify.specification import Question
from hardwire.verify.subjects.binding import (
    bind,
    code_assumptions,
    file_assumptions,
    outputs_used,
    require_logits,
)
from hardwire.verify.subjects.closeness import Closeness, probabilities
from hardwire.verify.subjects.function import Function, FunctionSubject
from hardwire.verify.subjects.interface import Subject
from hardwire.verify.subjects.machine import MachineSubject
from hardwire.verify.subjects.onnx import OnnxSubject, acceptor_assumptions
from hardwire.verify.verdict import proof_assumptions

Outputs = tuple[str, ...] | None
_MODULE_LENGTH = 2**12  # attention may take memory by the square of the length


class Candidate(ABC):
    """Something to judge, fitted to a machine's alphabet. Making one runs no stored network."""

    name = "the network"  # in a verdict
    symbols: tuple[str, ...] = ()  # any that it has beyond the machine's
    arithmetic: Arithmetic | None = None
    stored: Network | None = None  # as it was given
    network: Network | None = None  # and in that arithmetic, if proofs can see into it
    machine: Machine | None = None  # if it is one, which may be compared exactly
    longest: int | None = None  # the greatest length that it can take
    usual_length: int | None = None  # how far to look by default, if not as far as proofs go

    @property
    def shortest(self) -> int:
        """The least length for which it has an answer."""
        return 0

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
    stored: Network
    arithmetic: Arithmetic

    def __init__(self, network: Network, machine: Machine, dtype: object) -> None:
        self.stored = bind(network, machine)
        self.arithmetic = self.stored.arithmetic(dtype)
        self.network = self._run = self.stored.cast(self.arithmetic)
        if self.stored.metadata.foreign:
            self.longest = self.usual_length = self.stored.metadata.max_length

    def head(self, machine: Machine) -> tuple[str, Outputs]:
        network, outputs = self._run, tuple(self._run.outputs) or None
        if network.head_type.is_model and machine.kind != "pdfa":
            network.require_threshold()
            return "next", outputs
        return network.head, outputs

    def subject(self, question: Question, alphabet: Sequence[str], min_length: int) -> Subject:
        if not question.tolerance:
            return self._running(self._run, alphabet, min_length)
        model = self._running(self._run.rewired(threshold=None), alphabet, min_length)
        return Closeness(probabilities(question.machine, question, alphabet), model, question)

    def _running(self, network: Network, alphabet: Sequence[str], min_length: int) -> Subject:
        from hardwire.verify.subjects.network import NetworkSubject  # it imports torch

        return NetworkSubject(network, alphabet)

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        # What was run holds for this runtime alone, and what was proved for any.
        runtime = "stock torch" if self._run.runtime == "torch" else self._run.runtime
        here = {"runtime": f"{runtime} on this CPU{remarks}"}
        return file_assumptions(self._run) | (here if ran else proof_assumptions(self.arithmetic))


class _Module(_Network):
    def __init__(self, network: External, machine: Machine, dtype: object) -> None:
        super().__init__(network, machine, dtype)
        self.network, self.usual_length = None, self.longest or _MODULE_LENGTH

    @property
    def shortest(self) -> int:
        return cast(External, self._run).bound.shortest

    def _running(self, network: Network, alphabet: Sequence[str], min_length: int) -> Subject:
        from hardwire.verify.subjects.module import ModuleSubject

        return ModuleSubject(cast(External, network), alphabet, min_length)

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        return code_assumptions(self._run) | {"runtime": f"its own code, here{remarks}"}


class _Cell(_Network):
    @property
    def is_data(self) -> bool:
        return False

    def _running(self, network: Network, alphabet: Sequence[str], min_length: int) -> Subject:
        from hardwire.verify.subjects.cell import CellSubject

        return CellSubject(network, alphabet)

    def assumptions(self, ran: bool, remarks: str) -> dict[str, Any]:
        traced = {"cell": "as torch.export traces it"} | proof_assumptions(self.arithmetic)
        here = {"runtime": f"its own code, here{remarks}"}
        return code_assumptions(self._run) | (here if ran else traced)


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
    if isinstance(given, External):
        return (_Cell if given.code.has_graph else _Module)(given, machine, dtype)
    if isinstance(given, Network):
        return _Network(given, machine, dtype)
    if isinstance(given, OnnxAcceptor):
        return _Onnx(given, machine, dtype)
    if hasattr(given, "state_dict"):
        hint = "give it to hardwire.from_module, or its stock parts to hardwire.from_torch"
        raise HardwireError("this is a torch module", hint=hint)
    if dtype is not None:
        raise HardwireError("only a network's weights can be judged in another dtype")
    if isinstance(given, Machine):
        return _Machine(given)
    if callable(given):
        return _Function(given)
    raise HardwireError("expected a machine, then a network, a machine or a function")
