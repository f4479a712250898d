"""`compile_machine`: machine -> circuit -> weights."""

from hardwire.automata.machine import Machine
from hardwire.automata.regular import determinize
from hardwire.base.errors import HardwireError, suggestion
from hardwire.compiler.circuit import Circuit
from hardwire.compiler.counting import counting_circuit
from hardwire.compiler.linear import Weights
from hardwire.compiler.pushdown import pushdown_circuit
from hardwire.compiler.targets.lstm import lower_lstm
from hardwire.compiler.targets.srnn import lower_srnn
from hardwire.compiler.targets.stack_rnn import lower_stack_rnn
from hardwire.networks.dtypes import arithmetic_named
from hardwire.networks.metadata import Architecture, Metadata
from hardwire.networks.network import Network

_LOWERINGS = {"srnn": lower_srnn, "lstm": lower_lstm, "stack-rnn": lower_stack_rnn}
# The targets that take each kind of memory, the default first.
_TARGETS: dict[str, tuple[Architecture, ...]] = {
    "finite memory": ("srnn", "lstm", "stack-rnn"),
    "counters": ("lstm",),
    "a stack": ("stack-rnn",),
}


def compile_machine(machine: Machine, to: str | None = None, dtype: object = "float32") -> Network:
    target = _target(machine, to)
    weights = Weights(arithmetic_named(dtype), machine.place())
    lowered = _LOWERINGS[target](_circuit(machine), weights)
    metadata = Metadata(
        architecture=target,
        alphabet=machine.alphabet,
        head="accept",
        units=lowered.units,
        machine=machine.name,
        max_length=lowered.max_length,
        hints=lowered.hints,
    )
    return Network(metadata, weights.tensors)


def _circuit(machine: Machine) -> Circuit:
    if not machine.alphabet:
        raise HardwireError("the alphabet is empty, so a network has no input", machine.place())
    if machine.is_finite:
        return counting_circuit(determinize(machine))
    return counting_circuit(machine) if machine.counters else pushdown_circuit(machine)


def _target(machine: Machine, to: str | None) -> Architecture:
    memory = "finite memory" if machine.is_finite else "counters" if machine.counters else "a stack"
    for target in _TARGETS[memory]:
        if to in (None, target):
            return target
    if to not in _LOWERINGS:
        raise HardwireError(f"unknown target {to}", hint=suggestion(str(to), _LOWERINGS, "targets"))
    reason = "Hardwire has no construction for that"
    if to == "srnn":
        reason = "saturated tanh units hold only finitely many states"
    cause = f"{to} cannot take a machine with {memory}: {reason}"
    raise HardwireError(cause, machine.place(), hint=f"use --to {' or '.join(_TARGETS[memory])}")
