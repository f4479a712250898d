"""Learns a DFA or a Moore machine from a network: Kearns and Vazirani's algorithm, on `verify`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from hardwire.automata.analysis.regular import minimize
from hardwire.automata.formats.libraries import from_automaton
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError
from hardwire.base.extras import needing
from hardwire.base.progress import OutOfTime, seconds_left, tick, time_limit
from hardwire.base.strings import String
from hardwire.networks.network import Network
from hardwire.networks.runtime import Runtime
from hardwire.verify import Interrupted, Verdict, verify


@dataclass(frozen=True)
class Extraction:
    machine: Machine
    verdict: Verdict  # of the network against this machine
    hypotheses: int
    stopped: str = ""  # why learning ended with a counterexample still standing


class _Stop(Exception):
    """Ends AALpy's loop from inside."""


def extract(
    network: Network, max_states: int = 100, time: float = 60, **question: Any
) -> Extraction:
    """`question` holds keywords of `verify`. If every hypothesis is refuted, this gives the first
    of those whose counterexample is longest, since the later ones only add the network's drift.
    """
    if not isinstance(network, Network):
        raise HardwireError(f"expected a Network, not {type(network).__name__}")
    if network.head_type.predicts:
        raise network.error(f"`extract` takes the head `accept` or `class`, not `{network.head}`")
    if network.head_type.classifies and not network.outputs:
        network = network.rewired(outputs=tuple(map(str, range(network.logit_count))))
    with needing("aalpy"):
        from aalpy.learning_algs import run_KV

    teacher = _Teacher(network, max_states, question)
    stopped = "the time ran out"
    try:
        with suppress(OutOfTime), time_limit(time):
            alphabet, kind = list(network.alphabet), "moore" if network.outputs else "dfa"
            run_KV(alphabet, teacher, teacher, kind, cache_and_non_det_check=False, print_level=0)
            stopped = ""
    except _Stop as stop:
        stopped = str(stop)
    except KeyboardInterrupt:
        if not teacher.judged:
            raise
        stopped = "interrupted"
    if not teacher.judged:
        raise network.error(f"no hypothesis was made: {stopped}", "raise --time")
    machine, verdict = teacher.judged[-1]
    if stopped:
        machine, verdict = max(teacher.judged, key=lambda pair: len(pair[1].counterexample or ()))
    return Extraction(machine, verdict, len(teacher.judged), stopped)


class _Teacher:
    """Both AALpy's system under learning and its equivalence oracle."""

    num_queries = num_steps = num_cached_queries = 0  # AALpy reads these for its statistics

    def __init__(self, network: Network, max_states: int, question: dict[str, Any]) -> None:
        self._network, self._max_states, self._question = network, max_states, question
        # The very call that replays the oracle's counterexamples, so that the two never disagree.
        self._replay = cache(Runtime(network).replay)
        self.judged: list[tuple[Machine, Verdict]] = []

    def query(self, word: Any) -> list[bool | str]:
        """The algorithm reads only the last output. Of a tie, it is told the first."""
        tick()
        outputs = list(self._network.outputs)
        try:
            scores = self._replay(tuple(word))
        except HardwireError:  # a model need not take the strings that nothing is asked of
            if len(word) >= self._question.get("min_length", 0):
                raise
            return [outputs[0] if outputs else False]
        return [outputs[scores.argmax()] if outputs else bool(scores[0] > 0)]

    def find_cex(self, hypothesis: Any) -> String | None:
        machine = minimize(from_automaton(hypothesis))
        if len(machine.states) > self._max_states:
            raise _Stop(f"the next hypothesis has more than {self._max_states:,} states")
        name = Path(self._network.source).stem
        outputs = tuple(self._network.outputs)
        machine = replace(machine, name=name, alphabet=self._network.alphabet, outputs=outputs)
        if self.judged:
            tick(f"hypothesis {len(self.judged) + 1:,}: {len(machine.states):,} states")
        try:
            verdict = verify(machine, self._network, time=max(0, seconds_left()), **self._question)
        except Interrupted as stop:
            verdict = stop.verdict
            if verdict.counterexample is not None:
                self.judged.append((machine, verdict))
                raise
        self.judged.append((machine, verdict))
        string = verdict.counterexample
        if outputs and string is not None and self.query(string) == [machine.output(string)]:
            raise _Stop("no logit is strictly the largest on a string, which no machine can match")
        return string
