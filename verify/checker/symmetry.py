"""Symbols and boxes that act alike, so that one step settles them all.

A runtime may add the terms of a sum in any order. So if a step uses two of its inputs only in sums,
and there with equal weights, exchanging their values changes nothing that the step could give.
Nor does it matter what a cell held, if a gate that is always exactly 0 forgets it.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.sparse import coo_array, vstack

from hardwire.automata.machine import Machine
from hardwire.networks import graph
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.domains.stages import Program, is_steady

_Key = TypeVar("_Key", bound=Hashable)


def first_alike(keys: Iterable[_Key]) -> list[int]:
    """For each key, the place of the first that equals it."""
    first: dict[_Key, int] = {}
    return [first.setdefault(key, place) for place, key in enumerate(keys)]


def forgets(node: graph.Node, kernel: Intervals) -> bool:
    """Whether it is a fused gate whose result never depends on the old value, its second argument.

    A blend may subtract the new value from the old, which cannot overflow if the new is at most 1.
    """
    if node.op not in ("accumulate", "blend") or not node.args[2].is_squashed:
        return False
    if not is_steady(total := node.args[0].args[0]):
        return False
    inputs = [x for x in total.args if x.op != "constant"]
    program, zero = Program(inputs, [node.args[0]]), np.zeros(sum(x.size for x in inputs))
    results = program.run(kernel, Batch.repeated(Box(zero, zero), 1))
    return not results.dense(program.spans[node.args[0]]).size.any()


def alike_coordinates(
    step: graph.Graph, x: graph.Node, forgetting: Collection[graph.Node] = ()
) -> list[int]:
    """For each coordinate of `x`, an input of the step, the first that it may be exchanged with.

    `forgetting` are operations that `forgets` holds of. Their other arguments are never inputs.
    """
    nexts, matrices = [part.next for part in step.state], [coo_array((0, x.size))]
    users = [n for n in graph.in_order(nexts, []) if x in n.args and n not in forgetting]
    if x in nexts or any(node.op not in ("sum", "lookup") for node in users):
        return list(range(x.size))
    for node in users:
        for weight, argument in zip(node.data["weights"], node.args, strict=True):
            if argument is x:
                rows, columns, values = weight.entries(x.size)
                entries = values.astype(np.float64), (rows, columns)
                matrices.append(coo_array(entries, shape=(node.size, x.size)))
    weights = vstack(matrices).tocsc()
    return first_alike(
        (weights.indices[start:stop].tobytes(), weights.data[start:stop].tobytes())
        for start, stop in pairwise(weights.indptr.tolist())
    )


def alike_moves(machine: Machine, alphabet: Iterable[str]) -> list[int]:
    """For each symbol, the place of the first on which the machine has the very same moves."""
    moves = defaultdict(list)
    for move in machine.moore.moves:
        moves[move.symbol].append((move.source, move.target, move.guards, move.actions))
    return first_alike(tuple(moves[symbol]) for symbol in alphabet)
