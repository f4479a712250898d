"""Text that a language model generates: a pdfa, or a network with the head `lm`."""

import random
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

import numpy as np

from hardwire.automata.machine import END, Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.network import Network

# A string, and whether the model ended it there. Otherwise it was cut at the greatest length.
Generated = tuple[String, bool]

_PATIENCE = 10_000  # draws in a row that are too short
_BATCH = 64


def generate(
    model: Machine | Network, count: int, max_length: int, seed: int = 0, min_length: int = 0
) -> list[Generated]:
    """Draws from a pdfa or an `lm` network, and passes over strings shorter than `min_length`."""
    if not 0 <= min_length <= max_length:
        raise HardwireError(f"there are no lengths from {min_length} to {max_length}")
    limits.SAMPLE_SYMBOLS.check(count * (max_length + 1), hint="ask for fewer or shorter strings")
    if isinstance(model, Machine):
        draws = _from_machine(model, max_length, seed)
    else:
        draws = _from_network(model, max_length, seed)
    kept: list[Generated] = []
    while len(kept) < count:
        tick(f"generating: {len(kept):,} strings")
        tries = (draw for draw, _ in zip(draws, range(_PATIENCE), strict=False))
        if not (drawn := next((draw for draw in tries if len(draw[0]) >= min_length), None)):
            cause = f"{_PATIENCE:,} strings in a row were shorter than {min_length:,}"
            raise HardwireError(cause, Place(model.source), hint="lower the least length")
        kept.append(drawn)
    return kept


def _from_machine(machine: Machine, longest: int, seed: int) -> Iterator[Generated]:
    rng, rows = random.Random(seed), machine.distributions

    @cache
    def wheel(state: str) -> tuple[list[str], list[float]]:
        return list(rows[state]), list(accumulate(rows[state].values()))

    while True:
        state, string = machine.starts[0], list[str]()
        while True:
            tick()
            symbols, totals = wheel(state)
            (symbol,) = rng.choices(symbols, cum_weights=totals)
            if symbol == END or len(string) == longest:
                break
            string.append(symbol)
            state = machine.delta[state, symbol][0].target
        yield tuple(string), symbol == END


def _from_network(network: Network, longest: int, seed: int) -> Iterator[Generated]:
    from hardwire.networks.predicting import Predictor

    rng, predictor = np.random.default_rng(seed), Predictor(network)
    outputs = np.array(list(network.outputs), object)
    while True:
        strings: list[list[str]] = [[] for _ in range(_BATCH)]
        state, live = predictor.start(_BATCH), np.arange(_BATCH)
        for length in range(longest + 1):
            tick()
            scores = predictor.scores(state)
            if np.isnan(scores).any():
                raise network.error(f"a logit is not finite after {length:,} symbols")
            symbols = outputs[(scores + rng.gumbel(size=scores.shape)).argmax(1)]
            rows = np.flatnonzero(symbols != END)
            live, symbols = live[rows], symbols[rows].tolist()
            if length == longest or not len(live):
                break
            for number, symbol in zip(live.tolist(), symbols, strict=True):
                strings[number].append(symbol)
            state = predictor.step(state, rows, predictor.encode(symbols))
        yield from ((tuple(string), n not in live) for n, string in enumerate(strings))
