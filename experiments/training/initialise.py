"""Untrained networks: each architecture's own module, as torch initialises it."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import torch
from torch import nn

from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.networks.architectures.registry import ARCHITECTURES, PRETRAINED, architecture_named
from hardwire.networks.assembly import Undrawn
from hardwire.networks.heads import head_named
from hardwire.networks.io.checkpoints import to_array
from hardwire.networks.layouts import Layout, Sizes
from hardwire.networks.metadata import Attention, Metadata, Wiring
from hardwire.networks.network import Network


@dataclass(frozen=True)
class Design:
    """The sizes that are None take a default, if the architecture has them at all."""

    architecture: str
    head: str = "accept"
    hidden: int = 16
    layers: int | None = None
    bidirectional: bool | None = None
    stack_width: int | None = None
    window: int | None = None
    attention_heads: int | None = None


def fresh_network(
    design: Design, alphabet: tuple[str, ...], seed: int, outputs: tuple[str, ...] = ()
) -> Network:
    if design.architecture in PRETRAINED:
        cause = f"{design.architecture} is a model of `transformers`, and is not trained here"
        raise HardwireError(cause, hint="train it with that library, and `verify` its folder")
    architecture, sizes = architecture_named(design.architecture), _sizes(design, len(alphabet))
    head = head_named(design.head)
    wiring = Wiring(outputs=outputs if head.classifies else None)
    logits = len(wiring.outputs or head.outputs(alphabet)) or 1
    build = partial(architecture.module, sizes, lambda inputs: nn.Linear(inputs, logits))
    limits.UNITS.check(sizes.hidden * sizes.layers)
    limits.WINDOW.check(sizes.window)
    with torch.device("meta"), Undrawn():
        limits.NETWORK_BYTES.check(sum(tensor.nbytes for tensor in build().parameters()))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        module = build()
    module.store_start()
    tensors = {name: to_array(tensor) for name, tensor in module.state_dict().items()}
    architecture.layout(layout := Layout(tensors, "<network>", sizes.attention))
    units = tuple(f"unit {n}" for n in range(layout.units))
    metadata = Metadata(
        design.architecture, alphabet, design.head, units, wiring=wiring, attention=sizes.attention
    )
    return Network(metadata, tensors)


def _sizes(design: Design, tokens: int) -> Sizes:
    options: dict[str, Any] = dict(ARCHITECTURES[design.architecture].options)
    for name in (field.name for field in fields(design) if field.default is None):
        if (value := getattr(design, name)) is None:
            continue
        if name not in options:
            takers = [other for other, its in ARCHITECTURES.items() if name in its.options]
            cause = f"{design.architecture} takes no --{name.replace('_', '-')}"
            raise HardwireError(cause, hint=f"these do: {', '.join(takers)}")
        options[name] = value
    if heads := options.pop("attention_heads", None):
        if design.hidden % heads:
            raise HardwireError(
                f"{heads} attention heads cannot share --hidden {design.hidden} equally"
            )
        options["attention"] = Attention(heads, causal=not options.pop("bidirectional"))
    return Sizes(tokens, hidden=design.hidden, **options)
