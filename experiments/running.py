"""What `run` says of each string, for anything that `hardwire.load` gives."""

from collections.abc import Iterable, Iterator
from itertools import islice

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.engines import engine
from hardwire.base.files import PathLike
from hardwire.base.strings import String
from hardwire.experiments.likelihood import is_scored, score_lines
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor

_BATCH = 4096


def run_lines(
    subject: Machine | Network | OnnxAcceptor,
    strings: Iterable[String],
    text: PathLike | None,
    end: bool,
) -> list[str]:
    """An answer for each string, or a score. Only a score takes `text`, or can leave out `end`."""
    asks_scores = text is not None or not end
    if isinstance(subject, OnnxAcceptor):
        if asks_scores:
            raise subject.error("an acceptor gives no probabilities")
    elif asks_scores or is_scored(subject):
        return score_lines(subject, strings, text, end)
    return ["accept" if yes else "reject" for yes in _answers(subject, iter(strings))]


def _answers(
    subject: Machine | Network | OnnxAcceptor, strings: Iterator[String]
) -> Iterator[bool]:
    if isinstance(subject, Machine):
        yield from map(engine(subject).accepts, strings)
    elif isinstance(subject, OnnxAcceptor):
        yield from subject(list(strings)) > 0
    else:
        from hardwire.verify.enumerate.running import BulkRuntime  # only now, since it loads torch

        runtime = BulkRuntime(subject)
        while batch := list(islice(strings, _BATCH)):
            yield from runtime.accepts(batch)
