"""Strings from any source: labelled ones from a machine, or text from a language model."""

import random
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate
from typing import cast

import numpy as np

from hardwire.automata.machine import END, Machine
from hardwire.automata.sampling.sampler import sample
from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import PathLike
from hardwire.base.names import quote
from hardwire.base.outputs import guard
from hardwire.base.progress import tick
from hardwire.base.strings import String, format_string
from hardwire.experiments.likelihood import is_language_model
from hardwire.networks.heads import default_head
from hardwire.networks.network import Network
from hardwire.verify.dataset import (
    Answers,
    Dataset,
    Example,
    Label,
    dataset_files,
    require_new_folder,
    write_dataset,
)

# A string, and whether the model ended it there. Otherwise it was cut at the greatest length.
Generated = tuple[String, bool]

UNLABELLED = -100  # the label that torch's cross-entropy ignores
_PATIENCE = 10_000  # draws in a row that are too short
_BATCH = 64


class Strings:
    """What `sample` draws. The command prints or saves it, and `Sample` hands it to torch."""

    def __init__(
        self, source: Machine | Network, count: int, min_length: int, max_length: int, seed: int
    ) -> None:
        if count < 1 or seed < 0:
            raise HardwireError("the count must be positive, and the seed not negative")
        self.alphabet, self.min_length, self._source = source.alphabet, min_length, source.source
        # None for a language model, whose strings are their own labels.
        self.machine = None if is_language_model(source) else cast(Machine, source)
        self._labelled = draw(source, count, min_length, max_length, seed)
        self.strings = [string for string, _ in self._labelled]
        self.classes = (*self.alphabet, END)
        if self.machine:
            self.classes = self.machine.outputs or ("reject", "accept")

    def prefix_labels(self, index: int) -> list[int]:
        """For each prefix of a string, from the empty one, an index into `classes`."""
        string, label = self._labelled[index]
        if self.machine is None:
            end = len(self.alphabet) if label is True else UNLABELLED
            return [*map(self.alphabet.index, string), end]
        if self.machine.outputs:
            return [row.index(1) if 1 in row else UNLABELLED for row in self._answers.along(string)]
        return [int(answer > 0) for (answer,) in self._answers.along(string)]

    @cached_property
    def _answers(self) -> Answers:
        machine = cast(Machine, self.machine)
        return Answers(machine, default_head(machine), machine.outputs or None)

    def __getstate__(self) -> dict[str, object]:
        """A DataLoader's workers may get a pickled copy, and a cache of functions has none."""
        return {name: value for name, value in vars(self).items() if name != "_answers"}

    def dataset(self) -> Dataset:
        return Dataset(self._source, self.alphabet, [Example(*row) for row in self._labelled])

    def save(self, folder: PathLike, force: bool = False) -> None:
        """Writes a folder in FLaRe's layout. Only with `force` may it hold anything already."""
        if not force:
            require_new_folder(folder, "name a new one, or add --force")
        guard(dataset_files(folder), [self._source])
        write_dataset(folder, self._labelled, self.machine)

    def summary(self) -> str:
        accepted = f", {sum(label is True for _, label in self._labelled):,} accepted"
        accepts = self.machine is not None and not self.machine.outputs
        return f"{len(self.strings):,} strings{accepted * accepts}"

    def __str__(self) -> str:
        rows = ((_column(y) if self.machine else "", string) for string, y in self._labelled)
        return "\n".join(label + format_string(string, self.alphabet) for label, string in rows)

    def __repr__(self) -> str:
        return f"<sample: {self.summary()}>"


def _column(label: Label) -> str:
    return f"{quote(label) if isinstance(label, str) else int(label is True)} "


def draw(
    source: Machine | Network, count: int, min_length: int, max_length: int, seed: int
) -> list[tuple[String, Label]]:
    """A string that was cut short is neither accepted nor rejected, so its label says nothing."""
    if not is_language_model(source):
        if isinstance(source, Network):
            raise source.error("this is not a language model", "sample from its machine")
        strings = sample(source, count, min_length, max_length, seed)
        if not source.outputs:
            return list(strings)
        answers = Answers(source, "class", source.outputs)
        return [(string, str(answers.outputs(string)[-1])) for string, _ in strings]
    drawn = generate(source, count, max_length, seed, min_length)
    if cut := sum(not ends for _, ends in drawn):
        cause = f"{source.source}: {cut:,} of {count:,} strings were cut at {max_length:,} symbols"
        warnings.warn(cause, HardwireWarning, stacklevel=2)
    return [(string, ends or {}) for string, ends in drawn]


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
