"""Untrained networks: each architecture's own module, as torch initialises it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial

import torch
from torch import nn

from hardwire.base import limits
from hardwire.base.errors import HardwireError, suggestion
from hardwire.networks.assembly import Undrawn
from hardwire.networks.convolution import Convolutional
from hardwire.networks.feedforward import Feedforward
from hardwire.networks.io.checkpoints import to_array
from hardwire.networks.layouts import Layout
from hardwire.networks.metadata import Architecture, Attention, Head, Metadata
from hardwire.networks.network import Network
from hardwire.networks.other_stacks import GrefenstetteStack, JoulinStack
from hardwire.networks.recognizer import Recognizer
from hardwire.networks.stack_rnn import StackRNN
from hardwire.networks.transformer import Transformer

_STACK_WIDTH, _WINDOW = 5, 3


@dataclass(frozen=True)
class Design:
    """The sizes that are None take a default, if the architecture has them at all."""

    architecture: Architecture
    head: Head = "accept"
    hidden: int = 16
    layers: int | None = None
    bidirectional: bool | None = None
    stack_width: int | None = None
    window: int | None = None
    attention_heads: int | None = None


def fresh_network(design: Design, alphabet: tuple[str, ...], seed: int) -> Network:
    build = _builder(design)
    logits = 1 if design.head == "accept" else len(alphabet) + 1
    limits.UNITS.check(design.hidden * (design.layers or 1))
    limits.WINDOW.check(design.window or 0)
    with torch.device("meta"), Undrawn():
        size = sum(tensor.nbytes for tensor in build(design, len(alphabet), logits).parameters())
    limits.NETWORK_BYTES.check(size)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        module = build(design, len(alphabet), logits)
        if isinstance(module, Recognizer):  # a start state to learn, which begins as zero
            for name, state in zip(("h0", "c0"), module._rest(1), strict=False):
                setattr(module, name, state[:, 0])
    tensors = {name: to_array(tensor) for name, tensor in module.state_dict().items()}
    attention = None
    if isinstance(module, Transformer):
        attention = Attention(design.attention_heads or 1, module.causal)
    metadata = partial(Metadata, design.architecture, alphabet, design.head, attention=attention)
    units = Layout(metadata(()), tensors, "<network>").units
    return Network(metadata(tuple(f"unit {n}" for n in range(units))), tensors)


_Builder = Callable[[Design, int, int], nn.Module]  # from the design, the inputs and the logits


def _builder(design: Design) -> _Builder:
    if design.architecture not in _ARCHITECTURES:
        hint = suggestion(design.architecture, _ARCHITECTURES, "architectures")
        raise HardwireError(f"unknown architecture {design.architecture}", hint=hint)
    build, sizes = _ARCHITECTURES[design.architecture]
    for name in (field.name for field in fields(design) if field.default is None):
        if getattr(design, name) is not None and name not in sizes:
            takers = [other for other, (_, its) in _ARCHITECTURES.items() if name in its]
            cause = f"{design.architecture} takes no --{name.replace('_', '-')}"
            raise HardwireError(cause, hint=f"these do: {', '.join(takers)}")
    return build


def _recurrent(
    stock: Callable[..., nn.RNNBase], design: Design, inputs: int, logits: int
) -> nn.Module:
    both = bool(design.bidirectional)
    rnn = stock(inputs, design.hidden, design.layers or 1, bidirectional=both)
    # Le, Jaitly and Hinton (2015): a ReLU network starts by keeping its state.
    if design.architecture == "relu" and not next(rnn.parameters()).is_meta:
        for name, parameter in rnn.named_parameters():
            if name.startswith("weight_hh"):
                nn.init.eye_(parameter)
            elif name.startswith("bias"):
                nn.init.zeros_(parameter)
            else:
                nn.init.normal_(parameter, std=0.01)
    return Recognizer(rnn, nn.Linear(design.hidden * (1 + both), logits))


def _stack(kind: Callable[..., Recognizer], design: Design, inputs: int, logits: int) -> nn.Module:
    module = kind(inputs, design.hidden, design.stack_width or _STACK_WIDTH)
    module.readout = nn.Linear(design.hidden, logits)
    return module


def _cnn(design: Design, inputs: int, logits: int) -> nn.Module:
    readout = nn.Linear(design.hidden, logits)
    return Convolutional(inputs, design.hidden, design.window or _WINDOW, readout)


def _feedforward(design: Design, inputs: int, logits: int) -> nn.Module:
    width, window = design.hidden, design.window or _WINDOW
    return Feedforward(inputs, width, window, width, design.layers or 1, nn.Linear(width, logits))


def _transformer(design: Design, inputs: int, logits: int) -> nn.Module:
    width, heads, causal = design.hidden, design.attention_heads or 1, not design.bidirectional
    if width % heads:
        raise HardwireError(f"{heads} attention heads cannot share --hidden {width} equally")
    readout = nn.Linear(width, logits)
    return Transformer(inputs, width, heads, design.layers or 1, causal=causal, readout=readout)


_ARCHITECTURES: dict[str, tuple[_Builder, set[str]]] = {
    "srnn": (partial(_recurrent, nn.RNN), {"layers", "bidirectional"}),
    "relu": (partial(_recurrent, nn.RNN), {"layers", "bidirectional"}),
    "gru": (partial(_recurrent, nn.GRU), {"layers", "bidirectional"}),
    "lstm": (partial(_recurrent, nn.LSTM), {"layers", "bidirectional"}),
    "stack-rnn": (partial(_stack, StackRNN), {"stack_width"}),
    "joulin-stack": (partial(_stack, JoulinStack), {"stack_width"}),
    "grefenstette-stack": (partial(_stack, GrefenstetteStack), {"stack_width"}),
    "cnn": (_cnn, {"window"}),
    "feedforward": (_feedforward, {"layers", "window"}),
    "transformer": (_transformer, {"layers", "bidirectional", "attention_heads"}),
}
