"""Every architecture, by the name that files and commands give it."""

from typing import Any

from hardwire.base.errors import HardwireError, Place, suggestion
from hardwire.networks.architectures import (
    cnn,
    deltanet,
    feedforward,
    linear,
    mamba,
    recurrent,
    stacks,
    transformer,
)
from hardwire.networks.architectures.interface import Architecture
from hardwire.networks.architectures.pretrained import Pretrained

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
# Models of `transformers`. They come from a folder, which gives their sizes.
PRETRAINED: dict[str, Pretrained[Any]] = {"mamba": mamba.Mamba(), "deltanet": deltanet.DeltaNet()}
# The stock layers, by how many blocks of rows their tensors have.
BY_GATES = {1: "srnn", 3: "gru", 4: "lstm"}


def architecture_named(name: str, place: Place | None = None) -> Architecture:
    if name not in (known := ARCHITECTURES | PRETRAINED):
        hint = suggestion(name, known, "architectures")
        raise HardwireError(f"unknown architecture {name}", *filter(None, [place]), hint=hint)
    return known[name]
