"""Trains and verifies in turn, until the network is proved.

A round that is refuted adds the counterexamples to the data. After one that is unknown, the next
trains to a lower loss, and a tanh network is also drawn towards saturation, since a proof needs
states that fall into a few separate boxes. When neither helps, it starts again from new weights.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hardwire.automata.machine import Machine
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.experiments.training.dataset import Teacher
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.experiments.training.learner import Measure
from hardwire.experiments.training.run import Run
from hardwire.networks.network import Network
from hardwire.verify import Verdict, verify

_WANTED = 32  # counterexamples a round
_LONGEST = 2**13  # of those that are trained on
_SEARCH_SECONDS, _PROOF_SECONDS = 3, 20  # at first; as much again is added for each unknown verdict
_FIRMNESS = (0, 0.1, 0.3)  # after each unknown verdict on one line of weights
_STALLED = 0.9  # a round that leaves errors must bring the loss below this share of the last one's


class Judged(NamedTuple):
    network: Network
    measure: Measure
    verdict: Verdict

    def merit(self) -> tuple[bool, bool, float]:
        witness = self.verdict.counterexample
        fits = self.measure.right == self.measure.strings
        return bool(self.verdict), fits, math.inf if witness is None else len(witness)


class Repairer:
    """Without a `design` there are no new weights to start again from."""

    def __init__(
        self, run: Run, machine: Machine, lengths: tuple[int, int | None], design: Design | None
    ) -> None:
        self._run, self._machine, self._lengths, self._design = run, machine, lengths, design
        self.best: Judged | None = None

    def repair(self, loss: float) -> bool:
        """Ends when the two agree, or with False when the counterexamples are too long."""
        run = self._run
        self._teach(run.standing.counterexamples)
        while True:
            stage = run.standing.unknowns % len(_FIRMNESS)
            run.fit(loss / 4**stage, _FIRMNESS[stage] * (run.best().architecture == "srnn"))
            judged = self._judge(run.best())
            if not judged.verdict and judged.verdict.counterexample is None:
                tick()  # a verdict that the clock cut short says nothing for this network
            self.best = max(judged, self.best or judged, key=Judged.merit)
            found = [s for s, _ in judged.verdict.counterexamples if len(s) <= _LONGEST]
            if judged.verdict or (judged.verdict.counterexamples and not found):
                return bool(judged.verdict)
            self._go_on(judged, found)

    def _judge(self, network: Network) -> Judged:
        standing, (shortest, longest) = self._run.standing, self._lengths

        def ask(method: str, time: float) -> Verdict:
            return verify(
                self._machine,
                network,
                method=method,
                min_length=shortest,
                max_length=longest,
                time=time,
                count=_WANTED,
                seed=standing.epoch,
            )

        verdict = ask("auto", _SEARCH_SECONDS * (1 + standing.unknowns))
        if verdict.verdict == "unknown":
            verdict = ask("prove", _PROOF_SECONDS * (1 + standing.unknowns)) or verdict
        return Judged(network, standing.best, verdict)

    def _go_on(self, judged: Judged, found: Sequence[String]) -> None:
        standing, (loss, right, strings) = self._run.standing, judged.measure
        unknowns, unfit = standing.unknowns + (not found), loss if right < strings else None
        stalled = unfit and standing.unfit and unfit > _STALLED * standing.unfit
        start = judged.network
        if self._design and (stalled or not (found or unknowns % len(_FIRMNESS))):
            seed = self._run.seed + standing.epoch
            start = fresh_network(self._design, start.alphabet, seed, self._machine.outputs)
            unknowns, unfit = unknowns + -unknowns % len(_FIRMNESS), None
        self._teach(found)
        counterexamples = *standing.counterexamples, *found
        self._run.new_round(start, counterexamples=counterexamples, unknowns=unknowns, unfit=unfit)

    def _teach(self, strings: Sequence[String]) -> None:
        teacher = Teacher(self._run.best())
        self._run.add(teacher.from_machine(self._machine, strings, self._run.unrolls))
