"""Witnesses about the languages of counter machines and PDAs. Finding none shows nothing."""

import operator
from collections.abc import Iterator
from itertools import combinations, count, product

from hardwire.automata.classes.algebraic import REORDERED
from hardwire.automata.classes.exploring import Explorer
from hardwire.automata.classes.symbolic import answer
from hardwire.automata.classes.witness import Family, Nesting, Part, Witness, family
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import HIDDEN, Config, Interpreter, OutOfSight
from hardwire.base.strings import String

_LAPS = 12  # of the sample from which a family is guessed
_LONGEST_PERIOD = 6


def not_regular(machine: Machine) -> Witness | None:
    """Infinitely many prefixes u x^k, each told from all later ones by its own ending."""
    explorer = Explorer(machine)
    for strings in _guesses(explorer):
        longer = strings.with_powers([("k", "m")])
        first = answer(explorer.interpreter, strings)
        if first is not None and answer(explorer.interpreter, longer) == (not first):
            accepted, rejected = (strings, longer) if first else (longer, strings)
            return Witness((accepted,), (rejected,), "each k needs a state of its own")
    return None


def not_context_free(machine: Machine, strings: Family) -> Witness | None:
    """Shows that three exponents of `strings` must be equal, as in a^k b^k c^k."""
    interpreter = Interpreter(machine)
    if sum(bool(part.power) for part in strings.parts) != 3:
        return None
    for ranks in product(range(3), repeat=3):
        if set(ranks) == set(range(max(ranks) + 1)):  # each way to order three numbers, once
            ordered = strings.with_powers([("k", "m", "n")[: rank + 1] for rank in ranks])
            if answer(interpreter, ordered) != (not any(ranks)):
                return None
    free = strings.with_powers([("k",), ("m",), ("n",)])
    reason = "no context-free language matches three counts"
    return Witness((strings,), (free,), reason, unless_equal=True)


def _guesses(explorer: Explorer) -> Iterator[Family]:
    """Takes a loop many times, finds an ending that notices one lap more, and reads its pattern."""
    reached = explorer.nearby(explorer.interpreter.start)
    tried = set()
    for most in (1, 4, None):  # each place's first loops before any place's last
        for config, before in reached.items():
            words = explorer.nearby(frozenset({config})).items()
            loops = [word for after, word in words if word and after.state == config.state]
            for loop, power in product(loops[:most], (1, 2, 3)):
                if (before, loop := loop * power) in tried:
                    continue
                tried.add((before, loop))
                far = explorer.run({config}, loop * _LAPS)
                if (farther := explorer.run(far, loop)) != far:
                    for goal in (operator.gt, operator.lt):
                        if ending := explorer.search((far, farther), goal):
                            yield from _generalised(before, loop, ending)


def _generalised(before: String, loop: String, ending: String) -> Iterator[Family]:
    """The long runs in `ending` become powers of k, whose first laps may be left out."""
    runs, at = [], 0
    while at < len(ending):
        block, repeats = ending[at : at + 1], 1
        for period in range(_LONGEST_PERIOD, 0, -1):
            word = ending[at : at + period]
            laps = next(n for n in count(1) if ending[at + n * period :][:period] != word)
            if laps >= _LAPS - 3:
                block, repeats = word, laps
        runs.append((block, repeats, round(repeats / _LAPS)))
        at += len(block) * repeats
    for skipped in range(4):
        parts = [Part(before + loop * skipped), Part(loop, ("k",))]
        for block, repeats, rate in runs:
            if (rest := repeats - rate * (_LAPS - skipped)) < 0:
                break
            parts += [Part(block * rate, ("k",)), Part(block * rest)]
        else:
            yield family(*parts)


def nesting(machine: Machine) -> Nesting | None:
    """Two kinds of bracket, found by runs that never look at what lies below a few cells."""
    explorer = Explorer(machine)

    def hidden(state: str, top: String) -> frozenset[Config]:
        return frozenset({Config(state, (), HIDDEN.extended(top))})

    def closers(state: str, top: String, blocks: list[String]) -> tuple[String, String] | None:
        """For each block under `top`, a word that removes it and is fatal on the other."""
        (bare,) = hidden(state, top)
        starts = [hidden(state, block + top) for block in blocks]
        first, second = (explorer.nearby(start).get(bare) for start in starts)
        try:
            if first and second and not explorer.run(starts[1], first):
                return None if explorer.run(starts[0], second) else (first, second)
        except OutOfSight:
            pass
        return None

    for config, before in explorer.nearby(explorer.interpreter.start).items():
        stack = config.stack.word()
        for top in dict.fromkeys([(), stack[-1:]]):
            reached = explorer.nearby(hidden(config.state, top))
            loops = [
                (word, pushed[:grown])
                for after, word in reached.items()
                if after.state == config.state
                and (grown := len(pushed := after.stack.word()) - len(top)) > 0
                and pushed[grown:] == top
            ]
            turns = [(c, word) for c, word in reached.items() if c.stack.depth <= len(top)]
            for (x, s), (y, t) in combinations(loops[:6], 2):
                for turn, middle in turns:
                    if closes := closers(turn.state, turn.stack.word(), [s, t]):
                        after = explorer.search((explorer.run({config}, middle),), bool)
                        if after is not None:
                            return Nesting(before, (x, y), middle, closes, after)
    return None


def reordering(machine: Machine) -> Witness | None:
    """Two neighbouring symbols that cannot be swapped."""
    explorer = Explorer(machine)
    start = explorer.interpreter.start
    for before in dict.fromkeys([(), *explorer.nearby(start).values()]):
        for pair in combinations(machine.alphabet, 2):
            words = [before + pair, before + pair[::-1]]
            runs = tuple(explorer.run(start, word) for word in words)
            if runs[0] != runs[1] and (ending := explorer.search(runs, operator.ne)) is not None:
                rejected, accepted = sorted((w + ending for w in words), key=machine.accepts)
                return Witness((family(Part(accepted)),), (family(Part(rejected)),), REORDERED)
    return None
