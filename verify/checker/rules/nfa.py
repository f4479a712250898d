"""The rule for NFAs, whose sets of states are too many to list.

The claim: after any non-empty string some flags are *raised*. Each of those has its coordinate in
its own interval, every other coordinate is in `off`, and the machine's states, doomed ones aside,
are exactly those of the raised flags.

A symbol keeps it. A raised flag raises all that its `raises` lists, whatever the others are, and a
flag is off if all that could raise it are. So the flags raised next are the union of the raised
flags' lists. An NFA's step is the union of its steps from each state, so it is enough that each
list has the states that the flag's own state leads to. Acceptance is a union too, as is
the legality of a symbol.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Configs, Interpreter
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.verify.checker.answers import are_right
from hardwire.verify.checker.certificate import Flags, Rejected, require
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals, MayOverflow
from hardwire.verify.checker.equations import Equations
from hardwire.verify.checker.rules.interface import Checker
from hardwire.verify.checker.rules.wellformed import check_doomed
from hardwire.verify.checker.setting import Setting
from hardwire.verify.specification import Question

_UNIONS = ("accept", "next")  # the heads that say yes to a set of states where one of them does


class Kept(NamedTuple):
    """The input `token` takes all of `source` into `target`."""

    where: str
    source: Box
    token: int
    target: Box


class Answered(NamedTuple):
    where: str
    source: Box
    expected: tuple[float, ...]  # for each score: 1 yes, -1 no, 0 either


def takes_flags(machine: Machine, equations: Equations) -> bool:
    network, graph = equations.network, equations.graph
    plain = not (equations.stack or graph.before or graph.after)
    return machine.kind in ("dfa", "nfa") and plain and network.head in _UNIONS


def stacked(boxes: Iterable[Box]) -> Box:
    return Box(*map(np.array, zip(*boxes, strict=True)))


def stepped(equations: Equations, kernel: Intervals, boxes: Box, tokens: Sequence[int]) -> Box:
    one_hot = np.equal.outer(tokens, range(equations.graph.token.size)) * 1.0
    results = equations.step.run(kernel, Batch.of(boxes) + Batch.of(Box(one_hot, one_hot)))
    return results.dense(equations.next)


class FlagChecker(Checker[Flags]):
    def __init__(self, proof: Flags, setting: Setting) -> None:
        super().__init__(proof, setting)
        machine, equations = self.machine, setting.equations
        require(takes_flags(machine, equations), "flags are for an NFA and a plain network")
        check_doomed(proof.doomed, machine)
        flags, width = proof.flags, len(equations.initial)
        require(all(len(end) == width for end in proof.off), "its boxes have the wrong size")
        places = [flag.at for flag in flags]
        require(len(set(places)) == len(places), "two flags share a coordinate")
        require(all(at < width for at in places), "a flag names no coordinate")
        for lists in (proof.start, *(flag.raises for flag in flags)):
            require(len(lists) == len(machine.alphabet), "a symbol is missing")
            require(all(n < len(flags) for row in lists for n in row), "a flag is missing")
        self.equations, self.kernel = equations, Intervals(self.arithmetic)
        self.interpreter, self.at = Interpreter(machine), np.array(places, np.int64)
        self.off = Box(*(np.array(end, np.float64) for end in proof.off))
        self.on = Box(self.off.lo.copy(), self.off.hi.copy())
        self.on.lo[self.at], self.on.hi[self.at] = [f.lo for f in flags], [f.hi for f in flags]
        require(all((box.lo <= box.hi).all() for box in (self.on, self.off)), "a box is empty")
        self.free = Box(np.minimum(self.on.lo, self.off.lo), np.maximum(self.on.hi, self.off.hi))
        self.initial = self.kernel.rounded(Box(equations.initial, equations.initial))

    def check(self) -> None:
        equations, outputs, steps = self.equations, self.outputs(), self.steps()
        try:
            while answers := list(islice(outputs, 256)):
                tick("checking the proof")
                boxes = Batch.of(stacked(claim.source for claim in answers))
                logits = equations.readout.run(self.kernel, boxes).dense(equations.logits)
                expected = np.array([claim.expected for claim in answers])
                for claim, right in zip(
                    answers, are_right(equations.network, logits, expected), strict=True
                ):
                    require(right, f"the output may be wrong {claim.where}")
            while block := list(islice(steps, 256)):
                tick("checking the proof")
                sources, tokens = stacked(step.source for step in block), [s.token for s in block]
                results = stepped(equations, self.kernel, sources, tokens)
                kept = results.within(stacked(step.target for step in block)).all(1)
                for step, holds in zip(block, np.ravel(kept), strict=True):
                    require(holds, f"the network may leave the invariant {step.where}")
        except MayOverflow:
            raise Rejected(f"a sum may overflow {self.arithmetic.name}") from None

    def outputs(self) -> Iterator[Answered]:
        network, flags = self.equations.network, self.proof.flags
        question = Question(self.machine, outputs=tuple(network.outputs) or None, head=network.head)
        yield Answered("at the start", self.initial, start := question.expected(question.start))
        says = [question.expected((self._states([n]), True)) for n in range(len(flags))]
        for n, row in enumerate(says):
            if 1 in row:
                yes = tuple(max(0, answer) for answer in row)
                yield Answered(f"in state {quote(flags[n].state)}", self.box(on=[n]), yes)
        for score in range(len(start)):
            saying = [n for n, row in enumerate(says) if row[score] == 1]
            no = tuple(-(other == score) for other in range(len(start)))
            yield Answered("where no state says yes", self.box(off=saying), no)

    def steps(self) -> Iterator[Kept]:
        """Every step that the network must make, once the machine's side of it has been checked."""
        network, flags = self.equations.network, self.proof.flags
        tokens = dict(zip(network.alphabet, network.tokens, strict=True))
        for a, symbol in enumerate(self.machine.alphabet):
            token, on = tokens[symbol], f"on {quote(symbol)}"
            first = self.proof.start[a]
            self._follows(self.interpreter.start, symbol, first, f"from the start {on}")
            others = sorted(set(range(len(flags))).difference(first))
            yield Kept(f"from the start {on}", self.initial, token, self.box(first, others))
            yield Kept(on, self.free, token, self.free)
            raisers: list[list[int]] = [[] for _ in flags]
            for n, flag in enumerate(flags):
                where = f"from state {quote(flag.state)} {on}"
                self._follows(self._states([n]), symbol, flag.raises[a], where)
                yield Kept(where, self.box(on=[n]), token, self.box(on=flag.raises[a]))
                for raised in flag.raises[a]:
                    raisers[raised].append(n)
            for n, flag in enumerate(flags):
                where = f"where nothing leads to state {quote(flag.state)} {on}"
                yield Kept(where, self.box(off=raisers[n]), token, self.box(off=[n]))

    def box(self, on: Sequence[int] = (), off: Sequence[int] = ()) -> Box:
        """All that the claim allows, given that some flags are raised and some are not."""
        box = Box(self.free.lo.copy(), self.free.hi.copy())
        for chosen, known in ((on, self.on), (off, self.off)):
            at = self.at[list(chosen)]
            box.lo[at], box.hi[at] = known.at(at)
        return box

    def _states(self, raised: Iterable[int]) -> Configs:
        return frozenset(Config(self.proof.flags[n].state) for n in raised)

    def _follows(self, configs: Configs, symbol: str, raised: list[int], where: str) -> None:
        differing = self.interpreter.step(configs, symbol) ^ self._states(raised)
        holds = all(config.state in self.proof.doomed for config in differing)
        require(holds, f"the flags do not follow the machine {where}")
