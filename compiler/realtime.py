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

import networkx as nx

from hardwire.automata.graph import useful_states
from hardwire.automata.interpreter import EMPTY, HIDDEN, Config, Interpreter, OutOfSight
from hardwire.automata.machine import Machine, Move, Push
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.limits import LimitError
from hardwire.base.progress import tick

Word = tuple[str, ...]  # as a top cell, () is the empty stack


class Holding(NamedTuple):
    state: str
    hand: Word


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
    accepts: dict[tuple[Holding, Word], bool] = field(default_factory=dict)
    under: dict[Word, dict[Word, None]] = field(default_factory=lambda: defaultdict(dict))
    popped_into: dict[Word, dict[Holding, None]] = field(default_factory=lambda: defaultdict(dict))


def real_time(machine: Machine) -> RealTime:
    """Uses the smallest block that keeps all that a step touches in sight."""
    try:
        for block in range(1, limits.BLOCK.most + 1):
            try:
                return _explore(machine, block)
            except OutOfSight:
                continue
        limits.BLOCK.check(limits.BLOCK.most + 1, machine.place())
    except LimitError:
        if not (loop := _empty_loop(machine)):
            raise
    cause = "this loop of empty moves can push or pop without bound"
    hint = "a Stack-RNN makes one stack operation for each symbol; `run` and `verify` take this PDA"
    raise HardwireError(cause, *map(machine.place, loop), hint=hint)


def _explore(machine: Machine, block: int) -> RealTime:
    interpreter, live = Interpreter(machine), useful_states(machine)
    pushes = [(m.symbol, sum(isinstance(a, Push) for a in m.actions)) for m in machine.moves]
    most_in_hand = 2 * block + max([0, *(n for _, n in pushes)])
    most_in_hand += sum(n for symbol, n in pushes if symbol is None)
    form = RealTime(block, Holding(machine.starts[0], ()))
    form.under[()][()] = None
    # Depth first, so that a hand that grows without bound shows soon.
    pending: list[tuple[Holding, Word]] = [(form.start, ())]
    while pending:
        source, top = pending.pop()
        if (source, top) in form.accepts:
            continue
        tick(f"exploring the stack: {len(form.steps):,} steps")
        limits.PUSHDOWN_STEPS.check(len(form.steps), machine.place())
        if len(source.hand) > most_in_hand:
            raise OutOfSight
        config = Config(source.state, (), (HIDDEN if top else EMPTY).extended(top + source.hand))
        form.accepts[source, top] = interpreter.accepting([config])
        closure = list(interpreter.closure([config]))
        for symbol in machine.alphabet:
            after = _only_move(interpreter, closure, symbol)
            if after is None or after.state not in live:
                continue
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


def _only_move(interpreter: Interpreter, closure: list[Config], symbol: str) -> Config | None:
    moves = {after: move for config in closure for move, after in interpreter.moves(config, symbol)}
    if len(moves) > 1:
        first, second = sorted(moves.values(), key=lambda move: move.line)[:2]
        hint = "only a deterministic PDA compiles; `run` and `verify` take this one"
        raise interpreter.machine.conflict(first, second, hint)
    return next(iter(moves), None)


def _empty_loop(machine: Machine) -> list[Move]:
    """A cycle of empty moves that changes the stack, or nothing."""
    empty = {(m.source, m.target): m for m in machine.moves if m.symbol is None}
    graph = nx.DiGraph(list(empty))
    for move in machine.moves:
        if move.symbol is None and move.actions and nx.has_path(graph, move.target, move.source):
            path = nx.shortest_path(graph, move.target, move.source)
            return [move, *(empty[edge] for edge in nx.utils.pairwise(path))]
    return []
