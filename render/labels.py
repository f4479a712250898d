"""What the rows and columns of a network's tensors stand for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hardwire.base.names import quote
from hardwire.networks.answers import ANSWERS
from hardwire.networks.architectures.interface import Axes, Names, numbered
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network


@dataclass(frozen=True)
class Part:
    values: Array  # (rows, columns)
    columns: Names


@dataclass(frozen=True)
class Layer:
    """Tensors that share their rows, such as a Linear's weight and bias."""

    title: str
    rows: Names
    parts: list[Part]
    gates: Names = ()  # if there are any, each has all the rows in turn


def is_named(network: Network) -> bool:
    """Whether the units' names say anything: a checkpoint's and a scrambled network's do not."""
    return not all(re.fullmatch(r"(.* )?unit \d+", unit) for unit in network.units)


def layers(network: Network) -> list[Layer]:
    """Every tensor, from the input to the readout."""
    groups: dict[str, list[str]] = {}
    for name in sorted(network.tensors, key=_rank):
        title = re.sub(r"[._](weight|bias)(_[ih]h)?", "", name).replace("rnn_l", "rnn, layer ")
        groups.setdefault("initial state" if name in ("h0", "c0") else title, []).append(name)
    axes = {**network.definition.labels(network, _inputs(network)), **_readout(network)}
    return [_layer(network, title, names, axes) for title, names in groups.items()]


def _rank(name: str) -> tuple[int, bool, bool]:
    stages = ("embedding", "rnn", "transition", "h0", "c0", "", "readout")
    stage = max((n for n, s in enumerate(stages) if s and name.startswith(s)), default=5)
    return stage, "bias" in name, "_hh" in name


def _layer(network: Network, title: str, names: list[str], axes: Mapping[str, Axes]) -> Layer:
    rows: Names = network.units
    gates: Names = ()
    parts = []
    for name in names:
        tensor = network.tensors[name]
        if tensor.ndim == 1 or name in ("h0", "c0"):
            columns: Names = [re.sub(r".*(\.|proj_)|_l\d.*", "", name)]
            if len(rows) * max(1, len(gates)) != tensor.size:
                rows = numbered("row", tensor.size)
        else:
            numbers = numbered("row", len(tensor)), numbered("column", tensor[0].size)
            rows, columns, gates = axes.get(name, Axes(*numbers))
        parts.append(Part(tensor.reshape(-1, len(columns)), columns))
    return Layer(title, rows, parts, gates if any(gates) else ())


def _readout(network: Network) -> dict[str, Axes]:
    if (weight := network.tensors.get("readout.weight")) is not None:
        return {"readout.weight": Axes(_outputs(network), network.units[-weight.shape[1] :])}
    if "readout.0.weight" not in network.tensors:
        return {}
    inner, width = network.tensors["readout.0.weight"].shape
    return {
        "readout.0.weight": Axes(numbered("relu", inner), network.units[-width:]),
        "readout.2.weight": Axes(_outputs(network), numbered("relu", inner)),
    }


def _inputs(network: Network) -> list[str]:
    names = numbered("input", network.token_count)
    if not network.metadata.foreign or network.wiring.inputs:
        for token, symbol in zip(network.tokens, network.alphabet, strict=True):
            names[token] = f"symbol {quote(symbol)}"
    return names


def _outputs(network: Network) -> list[str]:
    names = numbered("logit", network.logit_count)
    for output, logit in network.outputs.items():
        names[logit] = ANSWERS[network.head].logit_name(output)
    return ["accept"] if len(names) == 1 and not network.outputs else names
