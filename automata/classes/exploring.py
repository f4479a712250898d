"""Short searches among the configurations of a counter machine or a PDA, on one budget of work."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Configs, Interpreter, OutOfSight
from hardwire.base.limits import Limit
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.walks import walk

STEPS = Limit(60_000, "steps in a search for a witness")
_NEARBY, _VISITED = 48, 600


class Explorer:
    def __init__(self, machine: Machine) -> None:
        self.machine = trim(machine)
        self.interpreter = Interpreter(self.machine)
        self.nearby = cache(self._nearby)
        self._steps = 0

    def run(self, configs: Iterable[Config], word: String) -> Configs:
        configs = frozenset(configs)
        for symbol in word:
            tick("looking for a witness")
            self._steps += 1 + len(list(self.interpreter.closure(configs)))
            STEPS.check(self._steps, self.machine.place())
            configs = self.interpreter.step(configs, symbol)
        return configs

    def _nearby(self, start: Configs) -> dict[Config, String]:
        """The nearest configurations that a word surely leads to, without looking out of sight."""
        words: dict[Configs, String] = {start: ()}

        def successors(configs: Configs) -> Iterator[Configs]:
            for symbol in self.machine.alphabet if len(words) < _NEARBY else ():
                with suppress(OutOfSight):
                    if after := self.run(configs, (symbol,)):
                        words.setdefault(after, (*words[configs], symbol))
                        yield after

        return {next(iter(c)): words[c] for c in walk([start], successors) if len(c) == 1}

    def search(self, start: tuple[Configs, ...], goal: Callable[..., bool]) -> String | None:
        """A word after which the answers of some runs meet `goal`. Small memories come first."""
        queue: list[tuple[int, int, tuple[Configs, ...], String]] = [(0, 0, start, ())]
        seen = {start}
        for _ in range(_VISITED):
            if not queue:
                break
            _, _, runs, word = heapq.heappop(queue)
            if goal(*map(self.interpreter.accepting, runs)):
                return word
            for symbol in self.machine.alphabet:
                after = tuple(self.run(configs, (symbol,)) for configs in runs)
                if any(after) and after not in seen:
                    seen.add(after)
                    heapq.heappush(
                        queue, (max(map(_size, after)), len(seen), after, (*word, symbol))
                    )
        return None


def _size(configs: Configs) -> int:
    return min((sum(map(abs, c.counters)) + c.stack.depth for c in configs), default=0)
