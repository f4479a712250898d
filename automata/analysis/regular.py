"""Minimising, combining and comparing machines with finitely many configurations."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from hardwire.automata.analysis.determinization import determinize, explore
from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine
from hardwire.automata.moves import Move
from hardwire.automata.semantics.subsets import DEAD, Subsets
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.walks import shortest_path

_Pair = tuple[int, int]


def minimize(machine: Machine) -> Machine:
    """The smallest partial dfa or Moore machine. A state takes the first name of those merged."""
    dfa = trim(determinize(machine))
    answers: dict[str, bool | str] = dict.fromkeys(dfa.states, False)
    answers |= {accept.state: accept.output or True for accept in dfa.accepting}
    block_of = _equivalence(dfa, answers)
    first = {block_of[state]: state for state in reversed(dfa.states)}
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for move in dfa.moves:
        rows[move.source][str(move.symbol)] = first[block_of[move.target]]
    return explore(dfa, dfa.starts[0], rows.__getitem__, answers.__getitem__, str, dfa.outputs)


def _equivalence(dfa: Machine, answers: dict[str, bool | str]) -> dict[str, int]:
    """Hopcroft's refinement. All first blocks are splitters, since moves may be missing."""
    into: dict[str, list[Move]] = defaultdict(list)
    for move in dfa.moves:
        into[move.target].append(move)
    alike: dict[bool | str, set[str]] = defaultdict(set)
    for state, answer in answers.items():
        alike[answer].add(state)
    blocks = list(alike.values())
    block_of = {state: index for index, block in enumerate(blocks) for state in block}
    pending = list(range(len(blocks)))
    while pending:
        tick(f"minimising: {len(blocks):,} classes")
        sources: dict[str | None, list[str]] = defaultdict(list)
        for state in blocks[pending.pop()]:
            for move in into[state]:
                sources[move.symbol].append(move.source)
        for states in sources.values():
            touched: dict[int, set[str]] = defaultdict(set)
            for state in states:
                touched[block_of[state]].add(state)
            for index, part in touched.items():
                if len(part) < len(blocks[index]):
                    smaller = part if 2 * len(part) <= len(blocks[index]) else blocks[index] - part
                    blocks[index] -= smaller
                    block_of.update(dict.fromkeys(smaller, len(blocks)))
                    pending.append(len(blocks))
                    blocks.append(smaller)
    return block_of


class _Pairs:
    """Two machines in step, over the union of their alphabets."""

    def __init__(self, first: Machine, second: Machine) -> None:
        self.left, self.right = Subsets(first), Subsets(second)
        self.alphabet = tuple(dict.fromkeys(first.alphabet + second.alphabet))
        self._rank = {symbol: index for index, symbol in enumerate(self.alphabet)}
        self.start = self.left.start, self.right.start

    def answers(self, pair: _Pair) -> tuple[bool, bool]:
        return self.left.accepting(pair[0]), self.right.accepting(pair[1])

    def successors(self, pair: _Pair) -> Iterator[tuple[str, _Pair]]:
        """In alphabet order, leaving out the symbols on which both machines die."""
        left, right = self.left.successors(pair[0]), self.right.successors(pair[1])
        for symbol in sorted(left.keys() | right.keys(), key=self._rank.__getitem__):
            yield symbol, (left.get(symbol, DEAD), right.get(symbol, DEAD))


def product(first: Machine, second: Machine, combine: Callable[[bool, bool], bool]) -> Machine:
    """A dfa that accepts where `combine` holds of the two answers: `operator.and_` intersects."""
    pairs = _Pairs(first, second)
    otherwise = dict.fromkeys(pairs.alphabet if combine(False, False) else (), (DEAD, DEAD))
    return explore(
        replace(first, alphabet=pairs.alphabet),
        pairs.start,
        lambda pair: otherwise | dict(pairs.successors(pair)),
        lambda pair: combine(*pairs.answers(pair)),
        lambda pair: f"({pairs.left.name(pair[0])}) ({pairs.right.name(pair[1])})",
    )


def shortest_difference(first: Machine, second: Machine, min_length: int = 0) -> String | None:
    """A shortest string of at least `min_length` symbols that just one of the two accepts.

    Where `first` has outputs, it is one on which `first` has an output and `second` not the same.
    """
    pairs = _Pairs(first, second)

    # A node is a pair of states and how many symbols are still owed.
    def moves(node: tuple[_Pair, int]) -> Iterator[tuple[str, tuple[_Pair, int]]]:
        return ((s, (after, max(node[1] - 1, 0))) for s, after in pairs.successors(node[0]))

    def differs(node: tuple[_Pair, int]) -> bool:
        (left, right), owed = node
        expected = pairs.left.answer(left)
        judged = not owed and bool(expected or not first.outputs)
        return judged and expected != pairs.right.answer(right)

    def search(least: int) -> String | None:
        bounds = limits.PAIRS, first.place(), second.place()
        progress = "comparing: {:,} pairs of states"
        return shortest_path((pairs.start, least), moves, differs, *bounds, progress=progress)

    # Counting symbols multiplies the pairs, so it is done only where it changes the answer.
    witness = search(0)
    return witness if witness is None or len(witness) >= min_length else search(min_length)
