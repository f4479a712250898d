"""Families of strings, such as a^n b^n, read off the machine and off where proofs failed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, pairwise, product

import numpy as np

from hardwire.automata.semantics.engines import engine
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.walks import walk
from hardwire.networks.dtypes import Array
from hardwire.verify.findings import Findings
from hardwire.verify.specification import Position

_MOST = 2048


@dataclass(frozen=True)
class Family:
    """Blocks of symbols. One with an `extra` stands n + extra times, and one with None once."""

    parts: tuple[tuple[tuple[int, ...], int | None], ...]

    def string(self, n: int) -> Array:
        blocks = [
            np.tile(np.array(b, np.int64), 1 if extra is None else max(0, n + extra))
            for b, extra in self.parts
        ]
        return np.concatenate(blocks)

    def n_for(self, length: int) -> int:
        """The greatest n, but at least 1, whose string is no longer than `length`."""
        base = len(self.string(1))
        return max(1, 1 + (length - base) // (len(self.string(2)) - base))

    def text(self, findings: Findings) -> str:
        words = []
        for block, extra in self.parts:
            word = " ".join(map(quote, findings.problem.spell(np.array(block, np.int64))))
            power = "" if extra is None else f"^(n{extra:+})" if extra else "^n"
            words += [f"({word}){power}" if power and len(block) > 1 else word + power] * bool(
                block
            )
        return " ".join(words)


def families(findings: Findings) -> list[Family]:
    """Simplest first within each sort, and the sorts in turn."""
    sorts = [list(islice(sort(findings), _MOST)) for sort in (_matched, _cycles, _from_leads)]
    ranked = sorted(
        (rank, n, family) for n, sort in enumerate(sorts) for rank, family in enumerate(sort)
    )
    distinct = {family.string(3).tobytes(): family for *_, family in reversed(ranked)}
    kept = set(distinct.values())
    return list(dict.fromkeys(family for *_, family in ranked if family in kept))[:_MOST]


def _words(symbols: int, lengths: range) -> Iterator[tuple[int, ...]]:
    return (word for length in lengths for word in product(range(symbols), repeat=length))


def _access(findings: Findings, most: int) -> list[tuple[int, ...]]:
    """A shortest string to each of the first few positions of the machine."""
    question = findings.problem.question
    words: dict[Position, tuple[int, ...]] = {question.start: ()}

    def successors(position: Position) -> Iterator[Position]:
        for n, symbol in enumerate(findings.problem.alphabet):
            if question.matters(after := question.step(position, symbol)):
                words.setdefault(after, (*words[position], n))
                yield after

    return [words[p] for p in islice(walk([question.start], successors), most)]


def _cycles(findings: Findings) -> Iterator[Family]:
    """u v^n w. Any v runs round a cycle of a finite machine in the end."""
    symbols = len(findings.problem.alphabet)
    starts = _access(findings, 24)
    loops = [v for v in islice(_words(symbols, range(1, 7)), 96) if _is_primitive(v)]
    ends = list(islice(_words(symbols, range(4)), 16))
    triples = product(enumerate(starts), enumerate(loops), enumerate(ends))
    for (_, u), (_, v), (_, w) in sorted(
        triples, key=lambda t: (t[0][0] + 1) * (t[1][0] + 1) * (t[2][0] + 1)
    ):
        yield Family(((u, None), (v, 0), (w, None)))


def _is_primitive(word: tuple[int, ...]) -> bool:
    return all(word != word[k:] + word[:k] for k in range(1, len(word)))


def _matched(findings: Findings) -> Iterator[Family]:
    """Accepted strings in which two or three blocks pump together, and their near misses."""
    problem = findings.problem
    if problem.machine.kind in ("dfa", "nfa", "moore"):
        return
    accepts = engine(problem.machine).accepts
    for string in _accepted(findings):
        spans = [(i, j) for i in range(len(string)) for j in (i + 1, i + 2) if j <= len(string)]
        for chosen in (*combinations(spans, 2), *combinations(spans, 3)):
            cuts = [0, *(cut for span in chosen for cut in span), len(string)]
            if cuts != sorted(cuts):
                continue
            tick()
            blocks = [string[a:b] for a, b in pairwise(cuts)]

            def family(*extras: int, blocks: list[tuple[int, ...]] = blocks) -> Family:
                return Family(
                    tuple((b, extras[k // 2] if k % 2 else None) for k, b in enumerate(blocks))
                )

            if all(accepts(problem.spell(family(0, 0, 0).string(n))) for n in (2, 5)):
                # Prefixes are judged too, so one block more at the end covers three cases.
                last = (0, 1) if len(chosen) == 2 else (0, 0, 1)
                yield family(*last) if not blocks[-1] else family(0, 0, 0)
                yield from (family(*extras) for extras in ((1, 0, 0), (0, 1, 0)))


def _accepted(findings: Findings) -> Iterator[tuple[int, ...]]:
    machine, found = engine(findings.problem.machine), 0
    queue = [(tuple[int, ...](), machine.start)]
    for word, state in queue:
        if machine.accepting(state) and word and (found := found + 1) <= 24:
            yield word
        if len(queue) < 20_000 and len(word) < 9 and found < 24:
            steps = (
                (n, machine.step(state, symbol))
                for n, symbol in enumerate(findings.problem.alphabet)
            )
            queue += [((*word, n), after) for n, after in steps if after]


def _from_leads(findings: Findings) -> Iterator[Family]:
    """Where a proof lost its grip, some part of the way there is likely to be what wears."""
    lead: String
    for size, lead in product((1, 2, 3), findings.leads):
        word = tuple(findings.problem.encode(lead).tolist())
        for begin in range(len(word) - size, max(-1, len(word) - 64), -1):
            block = word[begin : begin + size]
            yield Family(((word[:begin], None), (block, 0), (word[begin + size :], None)))
