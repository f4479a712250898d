"""The machines and networks that claims are tried on: seeded random ones, and two built by hand."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from hardwire.automata.loading import EXAMPLE, load_machine
from hardwire.automata.machine import Machine
from hardwire.automata.spec.parser import parse_machine
from hardwire.base.errors import HardwireError
from hardwire.experiments.claims.schema import CounterMachine, Finding
from hardwire.experiments.classification import network_for
from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.networks.dtypes import Array, arithmetic_named
from hardwire.networks.layouts import Sizes
from hardwire.networks.metadata import Attention, Metadata
from hardwire.networks.network import Network

SATURATING = 2.0**24  # a gain that takes all but the tiniest pre-activation to where it is exact


def named(paths: Sequence[str]) -> Iterator[tuple[str, Machine]]:
    for path in paths:
        name = path.removeprefix(EXAMPLE) if path.startswith(EXAMPLE) else Path(path).name
        yield name, load_machine(path)


def no_network(subject: str, error: HardwireError) -> Finding:
    """That the compiler refuses a machine refutes nothing."""
    return Finding(subject, None, f"there is no network to check: {error.cause}")


def networks(
    paths: Sequence[str], target: str, units: int = 0, seeds: int = 0
) -> Iterator[tuple[str, Network | Finding]]:
    """Each machine's network, or else why it has none; then seeded ones over a and b."""
    for name, machine in named(paths):
        try:
            yield name, network_for(machine, target)
        except HardwireError as error:
            yield name, no_network(f"{name} on {target}", error)
    for seed in range(seeds):
        yield f"seed {seed}", random_network(target, ("a", "b"), units, seed)


def lstms(claim: CounterMachine) -> Iterator[tuple[str, Network | Finding]]:
    yield from networks(claim.machines, "lstm", claim.units, claim.seeds)
    if claim.comparer:
        yield "comparer", comparer()


def random_machine(seed: int, counters: Sequence[str] = ()) -> Machine:
    """A complete DFA of six states, or with `counters` an SKCM of three."""
    rng, states = random.Random(seed), range(3 if counters else 6)
    lines = [f"{'counter' if counters else 'dfa'} random", "alphabet a b c", "start 0"]
    lines += [f"counters {' '.join(counters)}"] if counters else []
    lines += [f"accept {q}" for q in rng.sample(states, len(states) // 2)]
    steps = {
        name: rng.sample(["+= 1", "-= 1", rng.choice(["= 0", "+= 1"])], 3) for name in counters
    }
    for index, symbol in enumerate("abc"):
        actions = ", ".join(f"{name} {steps[name][index]}" for name in counters)
        for state in states:
            name = rng.choice(counters) if counters else ""
            tests = [f" if {name} {r} 0 do {actions}" for r in ("==", "!=")] if name else [""]
            # Each a leads on, so that every state is reached.
            onward = [(state + 1) % len(states)] if symbol == "a" else states
            lines += [f"{state} -> {rng.choice(onward)} on {symbol}{test}" for test in tests]
    return parse_machine("\n".join(lines), f"<random machine {seed}>")


def random_network(
    target: str, alphabet: tuple[str, ...], units: int, seed: int, width: int = 1
) -> Network:
    """Normal weights, with small biases. A `transformer` has two layers and no mask."""
    attention = Attention(1, False) if target == "transformer" else None
    sizes = Sizes(len(alphabet), 0, units, 2 if attention else 1, window=width, attention=attention)
    with torch.random.fork_rng([]):  # a module's constructor draws numbers
        module = ARCHITECTURES[target].module(sizes, lambda inputs: nn.Linear(inputs, 1))
    rng = np.random.default_rng(seed)
    tensors = {
        name: rng.normal(0, 0.1 if "bias" in name else 1, tensor.shape).astype(np.float32)
        for name, tensor in module.state_dict().items()
    }
    names = tuple(f"unit {n}" for n in range(units))
    return Network(Metadata(target, alphabet, "accept", names, attention=attention), tensors)


def amplified(network: Network, gain: float) -> Network:
    """With every pre-activation of the recurrent layer multiplied by `gain`."""
    tensors = {n: t * gain if n.startswith("rnn.") else t for n, t in network.tensors.items()}
    return replace(network, tensors=tensors)


def textbook_counter(gain: float, dtype: str = "float32") -> Network:
    """a^n b^n as papers build it: one counting cell, and flags for "after b" and "a after b"."""
    on = np.tanh(1)
    w_ih, w_hh, bias = np.zeros((4, 3, 2)), np.zeros((4, 3, 3)), np.ones((4, 3))  # i, f, g, o
    w_ih[2, 0], bias[2, 0] = [1, -1], 0
    bias[1, 1:] = -1
    w_ih[0, 1], bias[0, 1] = [-1, 1], 0
    w_ih[0, 2], w_hh[0, 2], bias[0, 2] = [2, 0], [0, 2 / on, 6 / on], -3
    readout = {
        "readout.0.weight": np.array([[1, 0, 0], [-1, 0, 0], [0, 0, 1]]),
        "readout.0.bias": np.zeros(3),
        "readout.2.weight": -np.ones((1, 3)),
        "readout.2.bias": np.array([np.tanh(0.5)]),
    }
    units = "count", "after b", "out of order"
    return _lstm(units, gain * w_ih, gain * w_hh, gain * bias, readout, dtype)


def comparer() -> Network:
    """Two cells count a and b, and a third takes the sign of the difference of their tanh.

    Once saturated, that sign tells which count is greater, however large both are.
    """
    w_ih, w_hh, bias = np.zeros((4, 3, 2)), np.zeros((4, 3, 3)), np.ones((4, 3))
    w_ih[0, :2], bias[0, :2] = [[1, -1], [-1, 1]], 0
    bias[1, 2], w_hh[2, 2], bias[2, 2] = -1, [1, -1, 0], 0
    readout = {"readout.weight": np.array([[0, 0, 1]]), "readout.bias": np.array([-0.5])}
    return _lstm(("count of a", "count of b", "lead"), w_ih, w_hh, bias, readout, "float32")


def _lstm(
    units: tuple[str, ...],
    w_ih: Array,
    w_hh: Array,
    bias: Array,
    readout: dict[str, Any],
    dtype: str,
) -> Network:
    tensors = readout | {
        "rnn.weight_ih_l0": w_ih.reshape(4 * len(units), -1),
        "rnn.weight_hh_l0": w_hh.reshape(4 * len(units), -1),
        "rnn.bias_ih_l0": bias.ravel(),
        "rnn.bias_hh_l0": np.zeros(bias.size),
    }
    exact = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}
    return Network(Metadata("lstm", ("a", "b"), "accept", units), exact).cast(
        arithmetic_named(dtype)
    )
