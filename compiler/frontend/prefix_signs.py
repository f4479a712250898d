"""What attention can see of each prefix, and whether that settles what the machine does.

A *glance* is the last symbol, and a range for each count term. The terms are the machine's
counters and, where those do not reveal its state, how often each class of symbols has occurred.
Following the machine with only the terms' signs gives finitely many glances, among them every real
one.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from hardwire.automata.analysis.graph import trim
from hardwire.automata.analysis.parikh import CountTerm, count_term
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Config, Configs, Interpreter
from hardwire.base import limits
from hardwire.base.errors import listing
from hardwire.base.names import quote
from hardwire.base.progress import tick

Range = tuple[float, float]
_OF_SIGN: dict[int, Range] = {-1: (-math.inf, -1), 0: (0, 0), 1: (1, math.inf)}


class Glance(NamedTuple):
    token: int  # an index into the alphabet, or its size for the start token
    ranges: tuple[Range, ...]
    outcome: str  # "accepts", "rejects" or "dies"; or what `outputting` gives
    states: tuple[str, ...]  # those that the machine is in, or dies in


class Ambiguous(Exception):
    """The two arguments are glances that look alike and call for different answers."""


def outputting(output: str) -> str:
    return f"outputs {quote(output)}"


def choices_of_terms(machine: Machine) -> Iterator[list[CountTerm]]:
    """The counters alone, then with a count of each class of symbols that have the same arrows."""
    machine = trim(machine)
    counters = [count_term(machine, counter) for counter in machine.counters]
    yield counters
    arrows: dict[str | None, set[object]] = {symbol: set() for symbol in machine.alphabet}
    for move in machine.moves:
        effect = move.stack_effect()
        arrows.setdefault(move.symbol, set()).add((move.source, move.target, move.guards, effect))
    classes: dict[frozenset[object], list[str]] = {}
    for symbol in machine.alphabet:
        classes.setdefault(frozenset(arrows[symbol]), []).append(symbol)
    yield counters + [
        CountTerm(f"#({listing(members)})", tuple(int(s in members) for s in machine.alphabet))
        for members in map(dict.fromkeys, classes.values())
    ]


def glances(machine: Machine, terms: Sequence[CountTerm], causal: bool) -> list[Glance]:
    """With a mask, a run is followed to the symbol that kills it. Without, only its end is seen."""
    seen: dict[object, Glance] = {}
    for glance in _follow(trim(machine), terms, causal):
        if machine.outputs and glance.outcome in ("rejects", "dies"):
            continue  # nothing is judged there
        if (earlier := seen.setdefault(glance[:2], glance)).outcome != glance.outcome:
            raise Ambiguous(earlier, glance)
        limits.SITUATIONS.check(len(seen), machine.place())
    return list(seen.values())


def _follow(machine: Machine, terms: Sequence[CountTerm], causal: bool) -> Iterator[Glance]:
    interpreter, start = Interpreter(machine), len(machine.alphabet)

    def states(configs: Configs) -> tuple[str, ...]:
        return tuple(sorted({config.state for config in configs}))

    def ranges(configs: Configs, signs: Sequence[int]) -> tuple[Range, ...]:
        state = min(states(configs), default="")
        shifts = (term.shifts.get(state, 0) for term in terms)
        ends = map(_OF_SIGN.__getitem__, signs)
        return tuple((lo - by, hi - by) for (lo, hi), by in zip(ends, shifts, strict=True))

    def glance(token: int, seen: tuple[Range, ...], configs: Configs) -> Glance:
        if output := interpreter.output(configs):
            return Glance(token, seen, outputting(output), states(configs))
        accepts = interpreter.accepting(configs)
        return Glance(token, seen, "accepts" if accepts else "rejects", states(configs))

    found = [(interpreter.start, (0,) * len(terms))]
    known = set(found)
    yield glance(start, ranges(*found[0]), interpreter.start)
    for configs, signs in found:
        tick(f"following the counts: {len(found):,} states")
        limits.SITUATIONS.check(len(found), machine.place())
        before = ranges(configs, signs)
        for token, symbol in enumerate(machine.alphabet):
            after = interpreter.step(configs, symbol)
            moved = tuple(
                (lo + term.steps[token], hi + term.steps[token])
                for (lo, hi), term in zip(before, terms, strict=True)
            )
            if causal and not after:
                yield Glance(token, moved, "dies", states(configs))
                continue
            pieces = zip(*(ranges(after, [sign] * len(terms)) for sign in _OF_SIGN), strict=True)
            for parts in product(*map(_split, moved, pieces)):
                new = tuple(sign for sign, _ in parts)
                counters = new[: len(machine.counters)]
                target = frozenset(Config(c.state, counters, c.stack) for c in after)
                if causal:
                    yield glance(token, tuple(part for _, part in parts), target)
                else:
                    yield glance(start, ranges(target, new), target)
                if (target, new) not in known:
                    known.add((target, new))
                    found.append((target, new))


def _split(whole: Range, pieces: Sequence[Range]) -> list[tuple[int, Range]]:
    """Each sign whose piece meets `whole`, and where they meet."""
    parts = ((max(whole[0], lo), min(whole[1], hi)) for lo, hi in pieces)
    return [(sign, part) for sign, part in zip(_OF_SIGN, parts, strict=True) if part[0] <= part[1]]
