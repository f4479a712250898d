"""What `run` says of each string, for anything that `hardwire.load` gives."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, islice
from typing import Any, cast

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.engines import engine
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.base.errors import HardwireError
from hardwire.base.files import PathLike
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.experiments.likelihood import is_scored, score_lines
from hardwire.networks.answers import ANSWERS
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor

_BATCH = 4096


def run_lines(
    subject: Machine | Network | OnnxAcceptor,
    strings: Iterable[String],
    text: PathLike | None,
    end: bool,
    steps: bool = False,
) -> list[str]:
    """An answer for each string, or a score. Only a score takes `text`, or can leave out `end`."""
    asks_scores = text is not None or not end
    if steps and (asks_scores or isinstance(subject, OnnxAcceptor) or _predicts(subject)):
        raise HardwireError("--steps takes a machine, or the head `accept` or `class`")
    if isinstance(subject, OnnxAcceptor):
        if asks_scores:
            raise subject.error("an acceptor gives no probabilities")
        if subject.classifies:
            answer = partial(ANSWERS["class"].answer, subject.outputs)
            return [_spelled(answer(scores), False) for scores in subject(list(strings))]
    elif asks_scores or (is_scored(subject) and not steps):
        return score_lines(subject, strings, text, end)
    elif steps or _has_outputs(subject):
        rows = _along(subject, iter(strings), steps)
        return [" ".join(_spelled(answer, steps) for answer in row) for row in rows]
    return ["accept" if yes else "reject" for yes in _answers(subject, iter(strings))]


def _predicts(subject: Machine | Network) -> bool:
    return isinstance(subject, Network) and subject.head_type.predicts


def _has_outputs(subject: Machine | Network) -> bool:
    return bool(subject.outputs if isinstance(subject, Machine) else subject.head_type.classifies)


def _spelled(answer: str | None, among_others: bool) -> str:
    """In quotes only where it could be misread."""
    if answer is None:
        return "-"
    odd = answer == "-" or '"' in answer or (among_others and " " in answer)
    return quote(answer) if odd or not answer.isprintable() else answer


def _along(
    subject: Machine | Network, strings: Iterator[String], steps: bool
) -> Iterator[list[str | None]]:
    """The answer after each string; with `steps`, after each of its prefixes."""
    if isinstance(subject, Network):
        from hardwire.verify.enumerate.running import BulkRuntime

        runtime = BulkRuntime(subject)
        while batch := list(islice(strings, _BATCH)):
            yield from runtime.answers(batch, steps)
        return
    runner = engine(subject)

    def answer(state: Any) -> str | None:
        tick("running the machine")
        if subject.outputs:
            return cast(Interpreter, runner).output(state)
        return "accept" if runner.accepting(state) else "reject"

    for string in strings:
        if steps:
            yield list(map(answer, accumulate(string, runner.step, initial=runner.start)))
        else:
            yield [answer(cast(Interpreter, runner).run(string))]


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
