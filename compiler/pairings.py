"""Every target: what builds it, which machines it takes, and why it does not take the others."""

from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, suggestion
from hardwire.compiler.targets.deltanet import compile_deltanet
from hardwire.compiler.targets.feedforward import compile_feedforward
from hardwire.compiler.targets.gru import lower_gru
from hardwire.compiler.targets.linear import compile_linear
from hardwire.compiler.targets.lstm import lower_lstm
from hardwire.compiler.targets.mamba import compile_mamba
from hardwire.compiler.targets.relu import lower_relu
from hardwire.compiler.targets.srnn import lower_srnn
from hardwire.compiler.targets.stack_rnn import lower_stack_rnn

# These are lowered from a circuit.
LOWERINGS = {
    "srnn": lower_srnn,
    "relu": lower_relu,
    "gru": lower_gru,
    "lstm": lower_lstm,
    "stack-rnn": lower_stack_rnn,
}
# These start from the machine itself, and end in a table of its answers.
TABLES = {"feedforward": compile_feedforward, "linear": compile_linear}
# These start from a finite machine's cascade, and are written as folders.
CASCADES = {"mamba": compile_mamba, "deltanet": compile_deltanet}
# The targets that take each kind of memory, the default first.
TARGETS: dict[str, tuple[str, ...]] = {
    "finite memory": ("srnn", "relu", "gru", "lstm", "stack-rnn", "linear", "cnn", "feedforward"),
    "one counter": ("lstm", "relu", "stack-rnn"),
    "several counters": ("lstm", "relu"),
    "a stack": ("stack-rnn",),
}
# Every value of these lies between -1 and 1, so a fixed precision leaves them finitely many states.
BOUNDED = ("srnn", "gru", "cnn", "feedforward")
OVERLAPPING = ("srnn", "gru", "lstm")  # several of an NFA's units may be on together
TWO_WAY = ("srnn", "relu", "gru", "lstm")
# These take some languages of each kind, and say themselves why they cannot take another.
BY_LANGUAGE: tuple[str, ...] = ("transformer",)


def choose_target(machine: Machine, to: str | None) -> str:
    memory = "finite memory" if machine.is_finite else "a stack"
    if machine.counters:
        memory = "several counters" if machine.counters[1:] else "one counter"
    for target in (*TARGETS[memory], *BY_LANGUAGE, *(CASCADES if machine.is_finite else ())):
        if to in (None, target):
            return target
    if to not in (known := (*TARGETS["finite memory"], *BY_LANGUAGE, *CASCADES)):
        raise HardwireError(f"unknown target {to}", hint=suggestion(str(to), known, "targets"))
    reason = "that is not implemented, though such a network may exist"
    if to in BOUNDED:
        reason = (
            "unless its language is regular, that is impossible at finite precision, "
            "where bounded units have finitely many states"
        )
    hint = f"use --to {' or '.join(TARGETS[memory])}"
    if memory == "a stack":
        hint += "; with a `depth` line, every recurrent target takes it"
    cause = f"{to} cannot take a machine with {memory}: {reason}"
    raise HardwireError(cause, machine.place(), hint=hint)
