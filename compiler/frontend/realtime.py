"""A deterministic PDA -> one that pushes or pops exactly one cell for each symbol.

A cell is a block of `block` machine symbols, and the control holds a few more "in hand":

    machine's stack = the cells, bottom first, then the hand

A step runs the machine on what is in sight, the top cell and the hand. If the top cell is
untouched and a whole block lies above it, that block is pushed. Otherwise the top cell is popped
and everything in sight stays in hand. So a machine that pushes or pops one symbol at every move
never uses its hand, and one that leaves its stack alone pops into the hand and pushes back.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Push
from hardwire.automata.semantics.interpreter import EMPTY, HIDDEN, Config, OutOfSight
from hardwire.base import limits
from hardwire.base.limits import LimitError
from hardwire.base.progress import tick
from hardwire.compiler.frontend.epsilon_removal import EmptyRuns, Run, TooDeep, loop_error

Word = tuple[str, ...]  # as a top cell, () is the empty stack


class Holding(NamedTuple):
    state: str
    hand: Word

    def on(self, top: Word) -> Config:
        return Config(self.state, (), (HIDDEN if top else EMPTY).extended(top + self.hand))


class Step(NamedTuple):
    source: Holding
    top: Word
    symbol: str
    target: Holding
    push: Word  # () pops


@dataclass
class RealTime:
    """Every step that may be taken, as far as the top cell and the cell under it can tell."""

    block: int
    start: Holding
    steps: list[Step] = field(default_factory=list)
    answers: dict[tuple[Holding, Word], bool | str] = field(default_factory=dict)
    under: dict[Word, dict[Word, None]] = field(default_factory=lambda: defaultdict(dict))
    popped_into: dict[Word, dict[Holding, None]] = field(default_factory=lambda: defaultdict(dict))


def real_time(machine: Machine) -> RealTime:
    """Uses the smallest block that keeps all that a step touches in sight."""
    machine = trim(machine)  # a choice or a loop is harmless where it cannot lead to acceptance
    loop: Run = ()  # what popped out of sight of the last block that was tried
    for block in range(1, limits.BLOCK.most + 1):
        try:
            return _explore(machine, block)
        except OutOfSight as error:
            loop = error.loop if isinstance(error, TooDeep) else ()
        except LimitError:
            if not loop:
                raise
            block -= 1
            break
    if loop:
        raise loop_error(machine, loop, f"can go on popping: more than {block} for one symbol read")
    longest = max(machine.moves, key=lambda move: len(move.actions))
    cause = f"one input symbol can push or pop more than {block} stack symbols, which is the limit"
    raise LimitError(cause, machine.place(longest))


def _explore(machine: Machine, block: int) -> RealTime:
    empty_runs = EmptyRuns(machine)
    pushes = [(m.symbol, sum(isinstance(a, Push) for a in m.actions)) for m in machine.moves]
    most_in_hand = 2 * block + max([0, *(n for _, n in pushes)])
    most_in_hand += sum(n for symbol, n in pushes if symbol is None)
    form = RealTime(block, Holding(machine.starts[0], ()))
    form.under[()][()] = None
    # Depth first, so that a hand that grows without bound shows soon.
    pending: list[tuple[Holding, Word]] = [(form.start, ())]
    while pending:
        source, top = pending.pop()
        if (source, top) in form.answers:
            continue
        tick(f"exploring the stack: {len(form.steps):,} steps")
        limits.PUSHDOWN_STEPS.check(len(form.steps), machine.place())
        if len(source.hand) > most_in_hand:
            raise OutOfSight
        form.answers[source, top], successors = empty_runs.outcome(source.on(top))
        for symbol, after in successors.items():
            word = after.stack.word()
            if word[: len(top)] == top and len(word) >= len(top) + block:
                push = word[len(top) : len(top) + block]
                target = Holding(after.state, word[len(top) + block :])
                pending.append((target, push))
                if top not in form.under[push]:
                    form.under[push][top] = None
                    pending += [(holding, top) for holding in form.popped_into[push]]
            else:
                push, target = (), Holding(after.state, word)
                form.popped_into[top][target] = None
                pending += [(target, below) for below in form.under[top]]
            form.steps.append(Step(source, top, symbol, target, push))
    return form
