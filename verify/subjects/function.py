"""A model from any framework, given as a function from a list of strings to a logit each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hardwire.base.errors import HardwireError
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.networks.heads import best_of_others
from hardwire.verify.subjects.interface import Subject

Function = Callable[[list[String]], Any]


class FunctionSubject(Subject):
    block = 2**8

    def __init__(self, function: Function, alphabet: Sequence[str], classes: int = 0) -> None:
        """With `classes`, the function gives that many logits for a string."""
        self._classes = classes
        self._function, self._alphabet = function, np.array(alphabet, object)

    def whole(self, symbols: Array) -> Array:
        return self._scores(list(map(tuple, self._alphabet[symbols])))

    def replay(self, string: String) -> Array:
        return self._scores([string])[0, :]

    def _scores(self, strings: list[String]) -> Array:
        tick()
        result = self._function(strings)
        try:
            logits = np.array(result.tolist() if hasattr(result, "tolist") else result, np.float64)
            logits = logits.reshape(len(strings), self._classes or 1)
        except (TypeError, ValueError):
            what = f"{self._classes} logits" if self._classes else "one logit"
            cause = f"the function must give {what} for each of {len(strings):,} strings"
            raise HardwireError(cause) from None
        return logits - best_of_others(logits) if self._classes else logits
