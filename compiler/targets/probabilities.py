"""The head `lm`: each control unit looks up the logarithms of its state's probabilities.

At most one control unit is on, so where the others are exactly 0 a logit is a single product, and
its error does not grow with the machine. That is so in `relu` and `lstm`. A tanh unit that is off
is -1 instead, and the logarithms of all other states would have to cancel, losing a few bits to
each. So there a first layer, whose sums are of small integers and exact, turns units into a 1 for
the distribution in force and 0 for the rest.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hardwire.automata.machine import END, Machine
from hardwire.base import limits
from hardwire.compiler.ir.circuit import Circuit, one_of
from hardwire.compiler.ir.expressions import Weights, power_of_two
from hardwire.compiler.targets.lowered import Lowered
from hardwire.compiler.targets.srnn import holds
from hardwire.networks.heads import head_named
from hardwire.networks.metadata import Wiring
from hardwire.networks.sparse import held

Distribution = Mapping[str, float]


def write_predictions(circuit: Circuit, lowered: Lowered, weights: Weights) -> None:
    units = lowered.units
    if lowered.on:
        columns = [circuit.predictions[unit] for unit in units]
        write_table("readout", columns, circuit.alphabet, weights, lowered.on)
        return
    sharing: dict[frozenset[tuple[str, float]], list[str]] = defaultdict(list)
    for unit, distribution in circuit.predictions.items():
        sharing[frozenset(distribution.items())].append(unit)
    rows = [holds(one_of(group), 1, weights) for group in sharing.values()]
    weights.linear("readout.0", rows, "unit", units)
    write_table("readout.2", list(map(dict, sharing)), circuit.alphabet, weights)


def state_answers(dfa: Machine, head: str) -> dict[str, dict[str, float]]:
    """For each state, all that says yes there: with its probability, or else with 1."""
    answers: dict[str, dict[str, float]] = {state: {} for state in dfa.states}
    for accept in dfa.accepting:
        answers[accept.state][accept.output or END] = float(accept.probability or 1)
    for move in dfa.moves if head_named(head).predicts else ():
        answers[move.source][str(move.symbol)] = float(move.probability or 1)
    return answers


def write_answers(
    answers: Sequence[Distribution], machine: Machine, head: str, weights: Weights
) -> None:
    """The readout of units that are 1 or 0, at most one being 1, from their `state_answers`."""
    if head == "lm":
        write_table("readout", answers, machine.alphabet, weights)
    else:
        outputs = (*machine.alphabet, END) if head == "next" else machine.outputs or (END,)
        weights.vector("readout.weight", [[2 * (s in a) for a in answers] for s in outputs])
        weights.vector("readout.bias", [-1] * len(outputs))


def write_table(
    name: str,
    columns: Sequence[Distribution],
    alphabet: Sequence[str],
    weights: Weights,
    on: float = 1,
) -> None:
    """A layer that gives a distribution's logarithms, where its input is `on` and the others 0."""
    outputs = {symbol: row for row, symbol in enumerate((*alphabet, END))}
    size = len(outputs) * len(columns) * weights.arithmetic.storage.itemsize
    limits.NETWORK_BYTES.check(
        size + sum(t.nbytes for t in held(weights.tensors).values()), weights.place
    )
    # No weight may be infinite, but softmax takes what is this far below the rest to exactly 0.
    never = -power_of_two(weights.arithmetic.activations.softmax_gap - math.log(_least(columns)))
    table = np.full((len(outputs), len(columns)), never)
    for column, distribution in enumerate(columns):
        table[[outputs[s] for s in distribution], column] = [*map(math.log, distribution.values())]
    weights.vector(f"{name}.weight", table / on)
    weights.vector(f"{name}.bias", [0] * len(outputs))


def head_wiring(machine: Machine, head: str) -> Wiring:
    """An `lm` gets a threshold that parts the possible symbols from the others."""
    if head != "lm":
        return Wiring(outputs=machine.outputs or None)
    return Wiring(threshold=max(_least(machine.distributions.values()) / 2, math.ulp(0)))


def _least(distributions: Iterable[Distribution]) -> float:
    return min(min(distribution.values()) for distribution in distributions)
