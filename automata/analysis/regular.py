"""Minimising, combining and comparing machines with finitely many configurations."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from hardwire.automata.analysis.determinization import determinize, explore
from hardwire.automata.analysis.graph import trim
from hardwire.automata.machine import Machine, Move
from hardwire.automata.semantics.subsets import DEAD, Subsets
from hardwire.base import limits
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.walks import shortest_path

_Pair = tuple[int, int]


def minimize(machine: Machine) -> Machine:
    """The smallest partial dfa. A state is named after the first of those that it merges."""
    dfa = trim(determinize(machine))
    accepting = {accept.state for accept in dfa.accepting}
    block_of = _equivalence(dfa, accepting)
    first = {block_of[state]: state for state in reversed(dfa.states)}
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for move in dfa.moves:
        rows[move.source][str(move.symbol)] = first[block_of[move.target]]
    return explore(dfa, dfa.starts[0], rows.__getitem__, accepting.__contains__, str)


def _equivalence(dfa: Machine, accepting: set[str]) -> dict[str, int]:
    """Hopcroft's refinement. Both first blocks are splitters, since moves may be missing."""
    into: dict[str, list[Move]] = defaultdict(list)
    for move in dfa.moves:
        into[move.target].append(move)
    blocks = [set(dfa.states) - accepting, set(accepting)]
    block_of = {state: int(state in accepting) for state in dfa.states}
    pending = [0, 1]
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
    """A shortest string of at least `min_length` symbols that just one of the two accepts."""
    pairs = _Pairs(first, second)

    # A node is a pair of states and how many symbols are still owed.
    def moves(node: tuple[_Pair, int]) -> Iterator[tuple[str, tuple[_Pair, int]]]:
        return ((s, (after, max(node[1] - 1, 0))) for s, after in pairs.successors(node[0]))

    def differs(node: tuple[_Pair, int]) -> bool:
        return not node[1] and len(set(pairs.answers(node[0]))) == 2

    def search(least: int) -> String | None:
        bounds = limits.PAIRS, first.place(), second.place()
        progress = "comparing: {:,} pairs of states"
        return shortest_path((pairs.start, least), moves, differs, *bounds, progress=progress)

    # Counting symbols multiplies the pairs, so it is done only where it changes the answer.
    witness = search(0)
    return witness if witness is None or len(witness) >= min_length else search(min_length)
