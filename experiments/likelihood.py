"""How probable a language model, a pdfa or a network, finds some strings."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from hardwire.automata.machine import Machine
from hardwire.automata.ngrams.sentences import read_sentences
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.network import Network


class Likelihood(NamedTuple):
    log_probability: float  # the natural logarithm
    predictions: int  # one for each symbol, and for each end that counts

    @property
    def perplexity(self) -> float:
        entropy = -self.log_probability / max(1, self.predictions)
        return math.inf if entropy > 709 else math.exp(entropy)  # exp would raise

    def __str__(self) -> str:
        return f"log-probability {self.log_probability:.8g} perplexity {self.perplexity:.7g}"


def is_language_model(model: Machine | Network) -> bool:
    return model.kind == "pdfa" if isinstance(model, Machine) else model.head_type.is_model


def is_scored(model: Machine | Network) -> bool:
    """Whether `run` gives probabilities. A checkpoint that is given a threshold is an acceptor."""
    accepts = isinstance(model, Network) and model.metadata.foreign and model.wiring.threshold
    return is_language_model(model) and not accepts


def likelihoods(
    model: Machine | Network, strings: Iterable[String], end: bool = True
) -> list[Likelihood]:
    """Without `end`, each string is taken as a prefix."""
    found: list[Likelihood] = []
    if isinstance(model, Machine):
        for string in strings:
            tick(f"running the machine: string {len(found):,}")
            found.append(Likelihood(model.log_probability(string, end), len(string) + end))
        return found
    from hardwire.networks.predicting import Predictor

    predictor, pending = Predictor(model), iter(strings)
    while batch := list(islice(pending, 2**14)):
        sizes = (len(string) + end for string in batch)
        found += map(Likelihood, predictor.log_probabilities(batch, end), sizes)
    return found


def joint(parts: list[Likelihood]) -> Likelihood:
    size = sum(part.predictions for part in parts)
    return Likelihood(math.fsum(part.log_probability for part in parts), size)


def score_lines(
    model: Machine | Network, strings: Iterable[String], text: PathLike | None, end: bool
) -> list[str]:
    """A line for each string, and their total if they are several. A text gets its total alone."""
    if not is_language_model(model):
        cause = "only a pdfa, or a network with the head `lm`, gives probabilities"
        raise HardwireError(cause, Place(model.source))
    if text is not None:
        strings = read_sentences(text, model.alphabet)
    parts = likelihoods(model, strings, end)
    if text and not parts:
        raise HardwireError("there is no text in this file", Place(str(text)))
    total = joint(parts)
    summary = f"total of {len(parts):,} strings and {total.predictions:,} predictions: {total}"
    return [summary] if text else [*map(str, parts), *[summary] * (len(parts) > 1)]
