"""How each head's scores are shown: as an answer, as a dataset's label, and in a sentence.

No verdict depends on this file. What a head decides, and what a machine demands, is in `heads.py`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from hardwire.base.names import quote
from hardwire.networks.dtypes import Array
from hardwire.networks.heads import Outputs


class Answers(ABC):
    judged: ClassVar[str] = "{} string"  # completes "they agree on", with "every" or "any"
    verb: ClassVar[str] = "says"  # completes "the network", above a column of its answers
    caption: ClassVar[str] = "answer so far"  # of the answer after a prefix
    duty: ClassVar[str]  # completes "the network should"

    @abstractmethod
    def answer(self, outputs: Outputs, scores: Array) -> Any:
        """What a network's scores say, or the signs that a machine demands of them."""

    def label(self, outputs: Outputs, demand: Array) -> Any:
        """The right answer, as a dataset holds it."""
        return self.answer(outputs, demand)

    def logit_name(self, output: str) -> str:
        return quote(output)

    @abstractmethod
    def difference(self, output: str, yes: bool, score: float, given: Any) -> str:
        """In words: the machine demands `yes` of this output, but `score` answers `given`."""


class _Accept(Answers):
    duty = "accept exactly those that the machine accepts"

    def answer(self, outputs: Outputs, scores: Array) -> Any:
        return "accept" if scores[0] > 0 else "reject"

    def label(self, outputs: Outputs, demand: Array) -> Any:
        return bool(demand[0] > 0)

    def difference(self, output: str, yes: bool, score: float, given: Any) -> str:
        right, wrong = ("accepts", "rejects") if yes else ("rejects", "accepts")
        return f"the machine {right} it; the network {wrong} it, with logit {score:.6g}"


class _Class(Answers):
    judged = "the output of {} string"
    verb, caption = "outputs", "output"
    duty = "give the machine's output, wherever that has one"

    def answer(self, outputs: Outputs, scores: Array) -> Any:
        for winner in np.flatnonzero(np.asarray(scores) > 0).tolist():
            return outputs[winner] if outputs else str(winner)
        return None

    def difference(self, output: str, yes: bool, score: float, given: Any) -> str:
        theirs = "gives none: no output's logit is strictly the largest"
        if given is not None:
            theirs = f"outputs {quote(given)}, by a margin of {-score:.6g}"
        return f"the machine outputs {quote(output)}; the network {theirs}"


class _Next(Answers):
    judged = "what may follow {} prefix of an accepted string,"
    verb, caption = "allows", "allows next"
    duty = "allow exactly the symbols that may come next"

    def answer(self, outputs: Outputs, scores: Array) -> Any:
        return [output for output, score in zip(outputs, scores, strict=True) if score > 0]

    def label(self, outputs: Outputs, demand: Array) -> Any:
        return {s: y > 0 for s, y in zip(outputs, demand.tolist(), strict=True) if abs(y) == 1}

    def logit_name(self, output: str) -> str:
        return f"next {quote(output)}" if output else "end"

    def difference(self, output: str, yes: bool, score: float, given: Any) -> str:
        right, wrong = ("allows", "forbids") if yes else ("forbids", "allows")
        what = quote(output) if output else "the end of the string"
        return f"the machine {right} {what} next; the network {wrong} it, with score {score:.6g}"


class _LanguageModel(_Next):
    verb, caption = "predicts", "predicts next"
    duty = "give each next symbol the machine's probability"


# By the name of the head.
ANSWERS: dict[str, Answers] = {
    "accept": _Accept(),
    "class": _Class(),
    "next": _Next(),
    "lm": _LanguageModel(),
}
