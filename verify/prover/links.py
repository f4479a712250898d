"""Guesses which gated cells mirror which counters, by watching short runs."""

import random
from collections.abc import Sequence
from functools import reduce

import numpy as np

from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.networks.dtypes import REAL, Array
from hardwire.networks.metadata import Link
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.prover.plan import Goal

_WALKS, _STEPS = 256, 8


def observed_links(goal: Goal) -> tuple[Link, ...]:
    machine, equations = goal.machine, goal.equations
    interpreter, rng, network = Interpreter(machine), random.Random(0), equations.network
    configs = [*interpreter.start] * _WALKS

    def step(states: Array, tokens: Sequence[int]) -> Array:
        inputs = np.hstack([states, np.eye(equations.graph.token.size)[list(tokens)]])
        results = equations.step.run(Intervals(REAL), Batch.of(Box(inputs, inputs)))
        return results.dense(equations.next).lo

    start = reduce(step, ([token] for token in equations.graph.before), equations.initial[None])
    states = np.tile(start, (_WALKS, 1))
    counters, cells = [], []
    for _ in range(_STEPS):
        walks = []
        for row, config in enumerate(configs):
            moves = [
                move for symbol in machine.alphabet for move in interpreter.moves(config, symbol)
            ]
            if moves:
                move, after = rng.choice(moves)
                walks.append((row, network.tokens[network.alphabet.index(str(move.symbol))], after))
        if not walks:
            break
        rows, symbols, configs = map(list, zip(*walks, strict=True))
        states = step(states[rows], symbols)
        counters += [config.counters for config in configs]
        cells.append(states[:, equations.cells])
    if not cells:
        return ()

    offsets = start[0, equations.cells]
    if equations.graph.before:  # a saturated gate gives a round number in floats, but not here
        offsets = np.round(offsets * 8) / 8
    counts, moved = np.array(counters, np.float64), np.vstack(cells) - offsets
    links = []
    for cell, values in enumerate(moved.T):
        slopes = values @ counts / np.maximum(1, np.square(counts).sum(0))
        misfits = np.abs(values[:, None] - slopes * counts).max(0) / np.maximum(
            np.abs(slopes), 1e-9
        )
        best = int(misfits.argmin())
        if abs(slope := float(slopes[best])) > 2**-8 and misfits[best] < 0.4:
            # A leak pulls the fit a little off the round number that the network's author meant.
            meant = round(slope * 8) / 8
            slope = meant if abs(meant - slope) < abs(slope) / 32 else slope
            links.append(Link(cell, machine.counters[best], slope, float(offsets[cell])))
    return tuple(links)
