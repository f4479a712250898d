"""Hides a compiled network's readable basis, and changes none of its answers.

Units are permuted, and negated at random where the activation is odd. A *distractor* copies a real
unit's incoming weights and has no outgoing ones: it carries information that nothing uses.
"""

import random
from typing import Any

import numpy as np
from msgspec.structs import replace

from hardwire.base import limits
from hardwire.base.errors import Place
from hardwire.networks.dtypes import Array
from hardwire.networks.metadata import Link, Member
from hardwire.networks.network import Network

_UNITS_PER_DISTRACTOR = 4
_READERS = (
    "rnn.weight_hh_l0",
    "readout.weight",
    "readout.0.weight",
    "stack.action.weight",
    "stack.value.weight",
)


def scramble(network: Network, seed: int) -> tuple[Network, dict[str, Any]]:
    if network.layers > 1 or not network.is_recurrent:
        raise network.error("only one recurrent layer that runs forwards can be scrambled")
    if network.metadata.foreign:
        raise network.error("only a network that Hardwire compiled can be scrambled")
    rng, size = random.Random(seed), network.hidden
    gates = len(network.tensors["rnn.bias_hh_l0"]) // size
    decoys = rng.choices(range(size), k=-(-size // _UNITS_PER_DISTRACTOR))
    limits.UNITS.check(size + len(decoys), Place(network.source))
    units = [(n, True) for n in range(size)] + [(n, False) for n in decoys]
    rng.shuffle(units)
    sources, real = (np.array(column) for column in zip(*units, strict=True))
    signs = np.array([1 if network.architecture == "relu" else rng.choice((1, -1)) for _ in units])

    # Of a gated unit's sums only the third, its candidate, changes sign with it.
    rows = np.concatenate([gate * size + sources for gate in range(gates)])
    flips = np.concatenate(
        [signs if gate == min(2, gates - 1) else signs**2 for gate in range(gates)]
    )
    tensors = {}
    for name, tensor in network.tensors.items():
        if name in _READERS or name in ("h0", "c0"):
            tensor = _times(tensor[:, sources], signs * real if name in _READERS else signs)
        if name.startswith(("rnn.", "stack.read.")):
            tensor = _times(tensor[rows].T, flips).T
        tensors[name] = np.ascontiguousarray(tensor)

    placed = list(enumerate(zip(units, signs.tolist(), strict=True)))
    hints = network.metadata.hints
    linked, members = {link.cell: link for link in hints.links}, {m.unit: m for m in hints.members}
    hints = replace(
        hints,
        links=tuple(
            Link(at, linked[n].counter, linked[n].slope * sign, linked[n].offset * sign)
            for at, ((n, _), sign) in placed
            if n in linked
        ),
        members=tuple(
            Member(at, members[n].state, 1 if members[n].sign == sign else -1)
            for at, ((n, used), sign) in placed
            if used and n in members
        ),
    )
    names = tuple(f"unit {at}" for at in range(len(units)))
    key = [
        {"name": network.units[n], "sign": sign, "distractor": not used}
        for _, ((n, used), sign) in placed
    ]
    scrambled = Network(replace(network.metadata, units=names, hints=hints), tensors)
    return scrambled, {"format": 1, "seed": seed, "units": key}


def _times(tensor: Array, factors: Array) -> Array:
    zero = np.zeros((), tensor.dtype)  # adding it turns -0, which would tell the sign, into 0
    return np.asarray(tensor * factors.astype(tensor.dtype) + zero)
