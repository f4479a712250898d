"""A sample as a torch `Dataset`. The command needs only `sampling.py`, and so loads no torch."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from hardwire.experiments.sampling import UNLABELLED, Strings

Item = tuple[Tensor, Tensor]


class Sample(Strings, Dataset[Item]):
    """Item n is `strings[n]` as int64 symbols (length), and a label for each prefix (1 + length).

    A symbol is an index into `alphabet`, and a label one into `classes`, or else -100, which
    torch's cross-entropy ignores. Those three and `save` are public.
    """

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, index: int) -> Item:
        symbols = [self._numbers[symbol] for symbol in self.strings[index]]
        return torch.tensor(symbols, dtype=torch.long), torch.tensor(self.prefix_labels(index))

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        """A `DataLoader` fetches a batch by this. Padding here spares users a `collate_fn`."""
        symbols, labels = map(list, zip(*map(self.__getitem__, indices), strict=True))
        padded = pad_sequence(symbols, True), pad_sequence(labels, True, UNLABELLED)
        return list(zip(*padded, strict=True))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.alphabet)}
