"""What is shown of a machine at one point of a string, and strings that keep it running."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from hardwire.automata.semantics.graph_structured_stack import Cell
from hardwire.automata.semantics.interpreter import Interpreter, Stack
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.specification import Position, Question

SIGHT = 16  # the cells that are kept from the top of a stack, a machine's or a network's
_MARKS = 2**14  # the positions that are remembered along a string
_TRIES = 8


class Configuration(NamedTuple):
    """`states` is empty once the machine is stuck.

    `stack` is top first, to `SIGHT` cells. It is None if there is no stack, or may be several.
    """

    states: tuple[str, ...]
    counters: dict[str, int]
    stack: tuple[str, ...] | None = None


class MachineRun:
    """The answers asked for after every prefix of a string, without keeping every position."""

    def __init__(self, question: Question, string: String) -> None:
        self._string, self._stride = string, 1 + len(string) // _MARKS
        step, expect = question.step, question.expected
        if question.machine.is_finite:
            step, expect = lru_cache(2**16)(step), lru_cache(2**16)(expect)
        self._step, self._marks, expected = step, [], []
        for at, position in enumerate(accumulate(string, step, initial=question.start)):
            expected.append(expect(position))
            if at % self._stride == 0:
                self._marks.append(position)
                tick(f"running the machine: symbol {at:,}")
        self.expected: Array = np.array(expected, np.float64)

    def positions(self, steps: Iterable[int]) -> Iterator[Position]:
        for step in steps:
            mark, past = divmod(step, self._stride)
            yield reduce(self._step, self._string[step - past : step], self._marks[mark])


def configuration(question: Question, position: Position, sight: int = SIGHT) -> Configuration:
    machine, engine, state = question.machine, question.engine, position[0]
    if not isinstance(engine, Interpreter):
        states = tuple(sorted({machine.states[number] for number, _ in state}))
        return Configuration(states, {}, _agreed({cell for _, cell in state}, sight))
    configs = list(engine.closure(state))
    states = tuple(sorted({config.state for config in configs}))
    counters = dict(zip(machine.counters, configs[0].counters, strict=True)) if configs else {}
    stacks = {_in_sight(config.stack, sight) for config in configs if machine.kind == "pda"}
    return Configuration(states, counters, stacks.pop() if len(stacks) == 1 else None)


def _in_sight(stack: Stack, sight: int) -> tuple[str, ...]:
    symbols: list[str] = []
    while stack.below and len(symbols) < sight:
        symbols.append(str(stack.top))
        stack = stack.below
    return tuple(symbols)


def _agreed(cells: set[Cell], sight: int) -> tuple[str, ...] | None:
    """In a graph of stacks, the cells in sight if all runs agree on them."""
    symbols: list[str] = []
    while len(symbols) < sight and len(tops := {cell.symbol for cell in cells}) == 1:
        if (top := tops.pop()) is None:
            return tuple(symbols)
        symbols.append(top)
        cells = {under for cell in cells for under in cell.below}
    return tuple(symbols) if len(symbols) == sight else None


def walks(question: Question, count: int, length: int) -> Array:
    """Seeded strings (count, length) that keep the machine from getting stuck where they can.

    Each favours some symbols, so that counters and stacks grow in some and stay low in others.
    """
    alphabet, rng = question.machine.alphabet, np.random.default_rng(0)
    step = lru_cache(2**16)(lambda position, n: question.step(position, alphabet[n]))
    strings = rng.integers(len(alphabet), size=(count, length))
    for string in strings:
        tick("sampling strings")
        odds = rng.dirichlet(np.ones(len(alphabet)))
        position, spare = question.start, rng.permutation(len(alphabet)).tolist()
        for at, tries in enumerate(rng.choice(len(alphabet), (length, _TRIES), p=odds).tolist()):
            alive = (n for n in chain(tries, spare) if all(step(position, n)))
            if (symbol := next(alive, None)) is None:
                break
            string[at], position = symbol, step(position, symbol)
    return strings
