"""Reads a machine's state, counters and stack out of a network, believing no name and no hint.

A probe is fitted on prefixes of short strings, and is kept only if it is right on prefixes that it
was not fitted on. It shows what can be read from the network, not that the network uses it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.render.activations import Activations, activations
from hardwire.render.configurations import Configuration, configuration, walks
from hardwire.render.text import short
from hardwire.verify.specification import Question

# How many strings, of what length. The second is for a machine that has few short prefixes.
_SAMPLES = (48, 24), (12, 120)
_FEWEST_HELD_OUT = 24
_ACCURACY = 0.98
_WIDEST_LINEAR = 512  # with more features than this, a linear fit only memorises the sample
_TWINS = 4  # units that each hold the same count
_SINGLE = {"cells": "the cell", "sums": "the number of positions times the unit"}

Reader = Callable[[Activations], list[Any]]
Fits = Iterator[tuple[str, Reader]]


@dataclass(frozen=True)
class Target:
    """One part of a configuration."""

    kind: str  # state, counter or stack
    name: str = ""  # of a counter

    def __str__(self) -> str:
        return f"{self.kind} {short(self.name, 24)}".strip()

    def of(self, config: Configuration) -> Any:
        """None where the machine has no one value for it."""
        if self.kind == "state":
            return config.states[0] if len(config.states) == 1 else None
        return config.stack if self.kind == "stack" else config.counters.get(self.name)

    def label(self, value: Any) -> Any:
        return value[:1] if self.kind == "stack" else value

    def matches(self, value: Any, reading: Any) -> bool:
        if self.kind == "counter":
            return bool(np.abs(value - reading).max() < 0.5)
        return bool(value == reading)

    def shown(self, value: Any, reading: Any) -> Any:
        """Of several readings of a counter, the furthest from its value."""
        return (
            float(reading[np.abs(value - reading).argmax()]) if self.kind == "counter" else reading
        )


@dataclass(frozen=True)
class Probe:
    target: Target
    method: str
    read: Reader
    labels: frozenset[Any]  # those that it was fitted on
    accuracy: float  # on held-out prefixes, averaged over their labels
    held_out: int
    length: int  # of the longest prefixes in the sample

    def covers(self, config: Configuration) -> bool:
        """A probe cannot name a state or a stack symbol that it has never seen."""
        if (value := self.target.of(config)) is None:
            return False
        if self.target.kind == "stack":
            return all((symbol,) in self.labels for symbol in value)
        return self.target.kind == "counter" or value in self.labels

    def __str__(self) -> str:
        outcome = f"{int(100 * self.accuracy)}% right on {self.held_out:,} held-out prefixes"
        return f"{self.target}: {self.method} ({outcome} of up to {self.length} symbols)"


def targets(question: Question) -> list[Target]:
    machine = question.machine
    found = [Target("state")] * (len(machine.states) > 1)
    found += [Target("counter", name) for name in machine.counters]
    return found + [Target("stack")] * (machine.kind == "pda")


def fit_probes(question: Question, network: Network) -> list[Probe]:
    for count, length in _SAMPLES:
        strings = walks(question, count, length)
        rows, steps, configs = distinct_prefixes(question, strings)
        # The first steps are like no others, so they cannot be held out.
        fitted = (np.random.default_rng(0).random(len(rows)) < 2 / 3) | (steps < 3)
        alive = np.array([bool(config.states) for config in configs])
        if (alive & ~fitted).sum() >= _FEWEST_HELD_OUT:
            break
    order = np.array([network.alphabet.index(symbol) for symbol in question.machine.alphabet])
    seen = activations(network, order[strings], range(length + 1))
    seen = probed(network, {name: array[rows, steps] for name, array in seen.items()}, steps)
    probes = []
    for target in targets(question):
        values = [target.of(config) for config in configs]
        known = np.array([value is not None for value in values])
        train, test = np.flatnonzero(known & fitted), np.flatnonzero(known & ~fitted)
        labels = [target.label(values[n]) for n in train]
        if len(set(labels)) < 2 or len(test) < _FEWEST_HELD_OUT:
            continue
        for method, read in _FITS[target.kind](_rows(seen, train), labels, network):
            readings = read(seen)
            fit, accuracy = (_accuracy(target, values, readings, part) for part in (train, test))
            if min(fit, accuracy) >= _ACCURACY:
                known_labels = frozenset(labels)
                probes.append(
                    Probe(target, method, read, known_labels, accuracy, len(test), length)
                )
                break
    return probes


def distinct_prefixes(
    question: Question, strings: Array
) -> tuple[Array, Array, list[Configuration]]:
    """For each distinct prefix: a string that has it, its length, and its configuration."""
    distinct: dict[bytes, tuple[int, int, Configuration]] = {}
    for row, string in enumerate(strings):
        symbols = (question.machine.alphabet[symbol] for symbol in string)
        for step, position in enumerate(accumulate(symbols, question.step, initial=question.start)):
            distinct[string[:step].tobytes()] = row, step, configuration(question, position)
    rows, steps, configs = zip(*distinct.values(), strict=True)
    return np.array(rows), np.array(steps), list(configs)


def probed(network: Network, seen: Activations, steps: Array) -> Activations:
    """What probes are given. Attention averages, so a Transformer's counts are in its sums."""
    finite = {name: np.nan_to_num(a, posinf=0, neginf=0) for name, a in seen.items()}
    if network.metadata.attention:
        finite["sums"] = finite["summary"] * (steps[:, None] + 1)
    return finite


def _rows(seen: Activations, rows: Array) -> Activations:
    return {name: array[rows] for name, array in seen.items()}


def _accuracy(target: Target, values: list[Any], readings: list[Any], rows: Array) -> float:
    """Each label weighs the same, so that naming the commonest earns nothing."""
    outcomes: dict[Any, list[bool]] = {}
    for n in rows:
        right = target.matches(values[n], readings[n])
        outcomes.setdefault(target.label(values[n]), []).append(right)
    return float(np.mean([np.mean(each) for each in outcomes.values()]))


def _features(seen: Activations) -> Array:
    """Every unit's value, then a constant."""
    parts = [array for array in seen.values() if array.ndim == 2]
    return np.hstack([*parts, np.ones((len(parts[0]), 1))])


def _nearest(known: Array, labels: Sequence[Any], points: Array) -> list[Any]:
    return [labels[n] for n in cdist(points, known, "sqeuclidean").argmin(1)]


def _state_fits(train: Activations, labels: list[str], network: Network) -> Fits:
    features, states = _features(train), sorted(set(labels))
    if features.shape[1] <= _WIDEST_LINEAR:
        weights = np.linalg.lstsq(features, np.equal.outer(labels, states).astype(float))[0]
        yield (
            "a linear function of all units",
            lambda seen: [states[n] for n in (_features(seen) @ weights).argmax(1)],
        )
    yield "the nearest sampled activations", lambda s: _nearest(features, labels, _features(s))


def _counter_fits(train: Activations, labels: list[int], network: Network) -> Fits:
    """A reading is an array, since several units may each hold the count, and any may lose it."""
    features, counts = _features(train), np.array(labels, float)
    centred = (features - features.mean(0))[:, :-1]
    likeness = np.abs(counts @ centred) / (np.linalg.norm(centred, axis=0) + 1e-9)
    best = int(likeness.argmax())
    places = [(p, n) for p, a in train.items() if a.ndim == 2 for n in range(a.shape[1])]

    def fitted(*choices: list[int]) -> Reader:
        fits = [(columns, np.linalg.lstsq(features[:, columns], counts)[0]) for columns in choices]
        return lambda seen: list(np.transpose([_features(seen)[:, c] @ w for c, w in fits]))

    def named(column: int) -> str:
        part, unit = places[column]
        name = short(network.units[unit - train[part].shape[1]], 40)
        return f'{_SINGLE.get(part, "the unit")} "{name}"'

    twins = np.flatnonzero(likeness >= likeness[best] * (1 - 1e-9)).tolist()[:_TWINS]
    if len(twins) > 1:
        method = f"{' or '.join(map(named, twins))}, scaled and shifted, whichever is further off"
        yield method, fitted(*([twin, -1] for twin in twins))
    yield f"{named(best)}, scaled and shifted", fitted([best, -1])
    if features.shape[1] <= _WIDEST_LINEAR:
        yield "a linear function of all units", fitted(list(range(features.shape[1])))


def _stack_fits(train: Activations, labels: list[tuple[str, ...]], network: Network) -> Fits:
    """Fitted on the top cell alone, and applied to every cell down to one that looks empty."""

    def read(seen: Activations) -> list[Any]:
        cells = seen["stack"]
        tops = _nearest(train["stack"][:, 0], labels, cells.reshape(-1, cells.shape[2]))
        stacks = (tops[at : at + cells.shape[1]] for at in range(0, len(tops), cells.shape[1]))
        return [tuple(top[0] for top in takewhile(bool, stack)) for stack in stacks]

    if "stack" in train:
        yield "each cell named by the nearest sampled top cell", read


_FITS: dict[str, Callable[[Activations, list[Any], Network], Fits]] = {
    "state": _state_fits,
    "counter": _counter_fits,
    "stack": _stack_fits,
}
