"""Counts a finite or counter machine's strings by length, and draws them uniformly.

A node is a set of configurations, so a string has one path even where the machine may choose.
Layer t counts the strings of length t that lead to each node. A draw picks an accepting node by its
count, and walks back by the counts of the layer before. One table serves every length.
"""

from collections.abc import Iterable
from random import Random
from typing import TypeVar

from hardwire.automata.analysis.coreachability import Viability, viability
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Configs, Interpreter
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.strings import String

_T = TypeVar("_T")
_ENTRY_BYTES = 100  # what a dict spends on an entry, beside the digits of its count
_NODE_BYTES = 1000


class Census:
    def __init__(self, machine: Machine, max_length: int) -> None:
        self._machine, self._interpreter = machine, Interpreter(machine)
        self._viable: Viability | None = viability(machine)
        self._nodes: list[Configs] = []
        self._numbers: dict[Configs, int | None] = {}
        self._out: dict[int, list[int]] = {}
        self._into: dict[int, list[tuple[int, str]]] = {}
        self._accepting: set[int] = set()
        start = self._number(self._interpreter.start)
        self._layers: list[dict[int, int]] = [{} if start is None else {start: 1}]
        size = 0
        for length in range(max_length):
            tick(f"counting the strings of length {length + 1:,}")
            layer: dict[int, int] = {}
            for node, count in self._layers[-1].items():
                for after in self._successors(node):
                    layer[after] = layer.get(after, 0) + count
            self._layers.append(layer)
            size += sum(_ENTRY_BYTES + count.bit_length() // 8 for count in layer.values())
            limits.COUNTS_BYTES.check(
                size + _NODE_BYTES * len(self._numbers),
                machine.place(),
                hint=f"ask for lengths up to {length:,}",
            )
        self._ends = [
            [(node, count) for node, count in layer.items() if node in self._accepting]
            for layer in self._layers
        ]

    def has(self, length: int) -> bool:
        return bool(self._ends[length])

    def draw(self, length: int, rng: Random) -> String:
        ends = self._ends[length]
        node, rank = _locate(ends, rng.randrange(sum(count for _, count in ends)))
        symbols = []
        for layer in reversed(self._layers[:length]):
            arrows = ((arrow, layer.get(arrow[0], 0)) for arrow in self._into[node])
            (node, symbol), rank = _locate(arrows, rank)
            symbols.append(symbol)
        return tuple(reversed(symbols))

    def _successors(self, node: int) -> list[int]:
        if node not in self._out:
            self._out[node] = []
            for symbol in self._machine.alphabet:
                after = self._number(self._interpreter.step(self._nodes[node], symbol))
                if after is not None:
                    self._out[node].append(after)
                    self._into[after].append((node, symbol))
        return self._out[node]

    def _number(self, configs: Configs) -> int | None:
        """None for a node that leads nowhere: most of a sparse language's are such."""
        if configs not in self._numbers:
            self._numbers[configs] = None
            if self._may_accept(configs):
                self._numbers[configs] = node = len(self._nodes)
                self._nodes.append(configs)
                self._into[node] = []
                if self._interpreter.accepting(configs):
                    self._accepting.add(node)
        return self._numbers[configs]

    def _may_accept(self, configs: Configs) -> bool:
        answers = set(map(self._viable, configs)) if self._viable else {bool(configs)}
        if None in answers:
            self._viable = None  # an undecided search is slow, and pruning only saves time
        return bool(answers - {False})


def _locate(counted: Iterable[tuple[_T, int]], rank: int) -> tuple[_T, int]:
    """The choice that holds string number `rank`, and that string's number within it."""
    for choice, count in counted:
        if rank < count:
            return choice, rank
        rank -= count
    raise AssertionError("the counts do not add up")
