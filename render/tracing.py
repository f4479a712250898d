"""Runs a machine and a network side by side on one string."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.engines import engine
from hardwire.base import limits
from hardwire.base.display import Drawn
from hardwire.base.errors import HardwireError
from hardwire.base.files import PathLike
from hardwire.base.strings import String, as_string
from hardwire.networks.answers import ANSWERS
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.render.activations import SLOW_STEPS, activations
from hardwire.render.configurations import Configuration, MachineRun, configuration
from hardwire.render.probes import Probe, Target, fit_probes, probed
from hardwire.verify.findings import margins, mistakes
from hardwire.verify.problem import Problem, question_for
from hardwire.verify.specification import Errors, Question
from hardwire.verify.subjects.candidates import candidate_for

_FEWEST_ROWS = 8
_CLOSER = 256  # the rows of one closer look between two others
_RERUN_SYMBOLS = 2**17  # in all the prefixes that are run one by one


class Pair:
    """A network, what is asked of it, and the probes that all of its traces share."""

    def __init__(
        self,
        machine: Machine,
        network: Network,
        min_length: int = 0,
        within: Machine | None = None,
        errors: Errors = "both",
        tolerance: float | None = None,
    ) -> None:
        if not isinstance(machine, Machine) or not isinstance(network, Network):
            raise HardwireError("expected a machine, then a network")
        candidate = candidate_for(network, machine)
        self.machine, self.network = machine.moore, candidate.stored or network
        self.min_length = max(min_length, candidate.shortest)
        self.is_open = candidate.network is not None  # whether its units can be seen
        self.question = question_for(candidate, machine, within, errors, tolerance)
        self.inputs = np.array([*map(self.network.alphabet.index, machine.alphabet)])  # by symbol
        self.problem = Problem(self.question, candidate, self.min_length)

    @property
    def units(self) -> tuple[str, ...]:
        """Of a black box, only the scores can be shown."""
        answers, outputs = ANSWERS[self.network.head], self.network.outputs
        return self.network.units or tuple(map(answers.logit_name, outputs)) or ("accept",)

    @property
    def affordable(self) -> int | None:
        """How much of a string to run, if a million symbols would take minutes or hours."""
        if (candidate := self.problem.candidate).usual_length:
            return min(candidate.usual_length, SLOW_STEPS)
        network, attention = self.network, self.network.metadata.attention
        quadratic = attention and (attention.causal or network.layers > 1)
        stepped = network.stack_width or network.wiring.after  # by a Python call for each symbol
        return SLOW_STEPS if quadratic or stepped or network.bidirectional else None

    @cached_property
    def probes(self) -> list[Probe]:
        if not self.is_open:
            return []
        outputs = self.machine.outputs or None
        head = "class" if outputs else "accept"
        return fit_probes(
            Question(self.machine, outputs=outputs, head=head, runner=engine), self.network
        )


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Drawn):
    """A machine and a network after each prefix of a string. Get one from `hardwire.trace`.

    Row n of `configurations`, `activations`, `scores` and `margins` is the prefix of length
    `steps[n]`. Those, `units`, `first_error`, `to_json` and `save` are public.
    """

    pair: Pair
    string: String  # as far as it was run
    length: int  # of the whole string
    run: MachineRun
    steps: Array
    configurations: tuple[Configuration, ...]
    activations: dict[str, Array]
    expected: Array  # 1 where a score must say yes, -1 where no, and else nothing is asked
    scores: Array
    probabilities: tuple[Array, Array] | None  # a pdfa's and a language model's, if compared
    dips: Array  # the least margin from each kept prefix back to the one before
    judged: int  # how many prefixes were run, kept or not
    errors: int  # on how many of those the answers differ
    first_error: int | None  # the length of the shortest such

    @property
    def units(self) -> tuple[str, ...]:
        return self.pair.units

    @property
    def margins(self) -> Array:
        """How far each answer is from being wrong; infinite where nothing is asked."""
        return margins(self.expected, self.scores)

    @cached_property
    def readings(self) -> dict[Target, list[Any]]:
        """What each probe reads at each step, or None where it has nothing to say."""
        finite = probed(self.pair.network, self.activations, self.steps)
        followed = np.ones(len(self.steps), bool)
        for array in self.activations.values():
            followed &= np.isfinite(array).reshape(len(array), -1).all(1)
        return {
            probe.target: [
                probe.target.shown(probe.target.of(config), value)
                if known and probe.covers(config)
                else None
                for value, known, config in zip(
                    probe.read(finite), followed, self.configurations, strict=True
                )
            ]
            for probe in self.pair.probes
        }

    @cached_property
    def parting(self) -> tuple[int, list[Target]] | None:
        """The first row in which a decoded part is not the machine's, and those parts."""
        for row, config in enumerate(self.configurations):
            decoded = (
                (t, values[row]) for t, values in self.readings.items() if values[row] is not None
            )
            if parts := [t for t, value in decoded if not t.matches(t.of(config), value)]:
                return row, parts
        return None

    def to_json(self) -> dict[str, Any]:
        """The object that `hardwire trace --json` prints."""
        from hardwire.render.steps import to_json

        return to_json(self)

    def save(self, path: PathLike) -> None:
        """Writes a plot, as .svg or .png."""
        from hardwire.render.pictures import save_picture

        save_picture(self, path)

    def __str__(self) -> str:
        from hardwire.render.table import table

        return table(self)

    def __repr__(self) -> str:
        return f"<trace: {self.length:,} symbols, first_error={self.first_error}>"


def trace(
    pair: Pair, string: str | Iterable[str], rows: int | None = None, max_length: int | None = None
) -> Trace:
    """Judges each prefix to `max_length` and keeps at most `rows` of them.

    Where each prefix needs a run of its own, only those that are kept are judged.
    """
    whole = as_string(string, pair.machine.alphabet)
    string, question = whole[:max_length], pair.question
    if rows is not None and rows < _FEWEST_ROWS:
        raise HardwireError(f"a trace keeps at least {_FEWEST_ROWS} rows")
    limits.TRACE_VALUES.check(len(string) * len(question.outputs or [""]))
    subject, symbols = pair.problem.subject, pair.problem.encode(string)[None]
    judged = np.arange(len(string) + 1)
    if rows and not subject.unrolls:
        rows = min(rows, max(_FEWEST_ROWS, _RERUN_SYMBOLS // (len(string) + 1)))
        judged = _kept(len(string), [], rows)
    scores, run = subject.along(symbols, judged)[0], MachineRun(question, string)
    expected = run.expected[judged] * (judged >= pair.min_length)[:, None]
    wrong = judged[mistakes(expected, scores)]
    first_error = int(wrong[0]) if len(wrong) else None

    def keeping(steps: Array) -> Trace:
        kept, positions = np.searchsorted(judged, steps), list(run.positions(steps.tolist()))
        seen = {"summary": scores[None, kept]}
        if pair.is_open:
            seen = activations(pair.network, pair.inputs[symbols], steps.tolist())
        probabilities = None
        if question.tolerance:
            model = Runtime(pair.network.rewired(threshold=None))
            given = np.exp(model.prefixes(pair.inputs[symbols], steps)[0])
            probabilities = np.array(list(map(question.probabilities, positions))), given
        return Trace(
            pair=pair,
            string=string,
            length=len(whole),
            run=run,
            steps=steps,
            configurations=tuple(configuration(question, position) for position in positions),
            activations={name: array[0] for name, array in seen.items()},
            expected=expected[kept],
            scores=scores[kept],
            probabilities=probabilities,
            dips=np.minimum.reduceat(margins(expected, scores), np.append(0, kept[:-1] + 1)),
            judged=len(judged),
            errors=len(wrong),
            first_error=first_error,
        )

    if not subject.unrolls:
        return keeping(judged)
    errs = [] if first_error is None else [first_error]
    traced = keeping(_kept(len(string), errs, rows))
    if rows and rows <= len(string) and (step := _parting_step(traced, keeping)) is not None:
        return keeping(_kept(len(string), [step, *errs], rows))
    return traced


def _parting_step(traced: Trace, keeping: Callable[[Array], Trace]) -> int | None:
    """Looks ever more closely between the last row that decodes rightly and the next."""
    while parted := traced.parting:
        before, step = traced.steps[max(0, parted[0] - 1)], int(traced.steps[parted[0]])
        if step - before <= 1:
            return step
        traced = keeping(np.union1d(0, np.linspace(before, step, _CLOSER).round().astype(int)))
    return None


def _kept(length: int, events: list[int], rows: int | None) -> Array:
    """Both ends, the way into each of a few steps, and the rest at even distances."""
    if rows is None or length < rows:
        return np.arange(length + 1)
    near = rows // _FEWEST_ROWS
    steps = {*range(near), *range(length + 1 - near, length + 1)}
    for step in events:
        steps.update(range(max(0, step + 1 - near), step + 1))
    return np.union1d([*steps], np.linspace(0, length, rows - len(steps) + 2).round().astype(int))
