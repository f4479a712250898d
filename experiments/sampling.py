"""Strings from any source: labelled ones from a machine, or text from a language model."""

import warnings
from functools import cached_property
from typing import cast

from hardwire.automata.machine import END, Machine
from hardwire.automata.sampling.sampler import sample
from hardwire.base.errors import HardwireError, HardwireWarning
from hardwire.base.files import PathLike
from hardwire.base.names import quote
from hardwire.base.outputs import guard
from hardwire.base.strings import String, format_string
from hardwire.experiments.generating import generate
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

UNLABELLED = -100  # the label that torch's cross-entropy ignores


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
