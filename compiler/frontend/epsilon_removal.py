"""Folds a PDA's runs of empty moves into the move that reads a symbol, or says what prevents it.

The symbol that follows may settle a choice among empty moves, so the machine need only be
deterministic in this sense: from a configuration, a symbol leads to at most one other.
"""

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move, Push
from hardwire.automata.semantics.interpreter import Config, Interpreter, OutOfSight
from hardwire.base import limits
from hardwire.base.errors import HardwireError

Run = tuple[Move, ...]
_Parents = dict[Config, tuple[Config, Move] | None]


class TooDeep(OutOfSight):
    """A run looked below the stack in sight. `loop` is the cycle that took it there, if one did."""

    def __init__(self, loop: Run) -> None:
        self.loop = loop


def loop_error(machine: Machine, loop: Run, does: str) -> HardwireError:
    hint = "a Stack-RNN makes one stack operation for each symbol; `run` and `verify` take this PDA"
    places = map(machine.place, dict.fromkeys(loop))
    return HardwireError(f"this loop of empty moves {does}", *places, hint=hint)


class EmptyRuns:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._interpreter = machine, Interpreter(machine)
        # A run that grows the stack by more than this has gained past the limit in loops alone.
        gains = (max(0, _gain(move)) for move in machine.moves if move.symbol is None)
        self._most_growth = sum(gains) + limits.BLOCK.most

    def outcome(self, start: Config) -> tuple[bool | str, dict[str, Config]]:
        """The output of `start` or whether it accepts, and where each symbol leads, in order."""
        parents: _Parents = {start: None}
        answer: bool | str = False
        pending = [start]
        reached: dict[str, tuple[Config, Config, Move]] = {}
        while pending:  # depth first, so that a growing stack shows soon
            config = pending.pop()
            if config.stack.depth - start.stack.depth > self._most_growth:
                loop = _loop(_run(parents, config), 1)
                does = f"can go on pushing: more than {limits.BLOCK.most} for one symbol read"
                raise loop_error(self._machine, loop, does)
            try:
                answer = self._interpreter.answer(config) or answer
                moves = [
                    found
                    for symbol in (None, *self._machine.alphabet)
                    for found in self._interpreter.moves(config, symbol)
                ]
            except OutOfSight:
                raise TooDeep(_loop(_run(parents, config), -1)) from None
            for move, after in moves:
                if move.symbol is not None:
                    known, before, rival = reached.setdefault(move.symbol, (after, config, move))
                    if known != after:
                        runs = (*_run(parents, before), rival), (*_run(parents, config), move)
                        raise self._fork(*runs)
                elif after not in parents:
                    parents[after] = config, move
                    pending.append(after)
            limits.CONFIGURATIONS.check(len(parents), self._machine.place())
        return answer, {s: reached[s][0] for s in self._machine.alphabet if s in reached}

    def _fork(self, first: Run, second: Run) -> HardwireError:
        """Names the moves at which two runs on the same symbol part."""
        moves = next(pair for pair in zip(first, second, strict=False) if pair[0] != pair[1])
        hint = "only a deterministic PDA compiles; `run` and `verify` take this one"
        earlier, later = sorted(moves, key=lambda move: move.line)
        return self._machine.conflict(earlier, later, hint)


def _gain(move: Move) -> int:
    return sum(1 if isinstance(action, Push) else -1 for action in move.actions)


def _run(parents: _Parents, config: Config) -> Run:
    moves = []
    while parent := parents[config]:
        config, move = parent
        moves.append(move)
    return tuple(reversed(moves))


def _loop(run: Run, sign: int) -> Run:
    """The last simple cycle of `run` that moves the stack's depth towards `sign`, or nothing."""
    path: list[Move] = []
    found: Run = ()
    for move in run:
        path.append(move)
        sources = [step.source for step in path]
        if move.target in sources:
            at = sources.index(move.target)
            if sign * sum(map(_gain, path[at:])) > 0:
                found = tuple(path[at:])
            del path[at:]
    return found
