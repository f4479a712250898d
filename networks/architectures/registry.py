"""Every architecture, by the name that files and commands give it."""

from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.networks.architectures import cnn, feedforward, linear, recurrent, stacks, transformer
from hardwire.networks.architectures.interface import Architecture

ARCHITECTURES: dict[str, Architecture] = {
    "srnn": recurrent.Elman("tanh"),
    "relu": recurrent.Elman("relu"),
    "gru": recurrent.GRU(),
    "lstm": recurrent.LSTM(),
    "stack-rnn": stacks.SuzgunStack(),
    "joulin-stack": stacks.JoulinStack(),
    "grefenstette-stack": stacks.GrefenstetteStack(),
    "linear": linear.Linear(),
    "cnn": cnn.CNN(),
    "feedforward": feedforward.Feedforward(),
    "transformer": transformer.Transformer(),
}
# The stock layers, by how many blocks of rows their tensors have.
BY_GATES = {1: "srnn", 3: "gru", 4: "lstm"}


def architecture_named(name: str, place: Place | None = None) -> Architecture:
    if name not in ARCHITECTURES:
        hint = suggestion(name, ARCHITECTURES, "architectures")
        raise HardwireError(f"unknown architecture {name}", *filter(None, [place]), hint=hint)
    return ARCHITECTURES[name]
