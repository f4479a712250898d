"""n-gram models with back-off: estimated from sentences, and spelled out as a pdfa."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hardwire.automata.machine import END, Machine
from hardwire.automata.moves import Accept, Move
from hardwire.automata.ngrams.sentences import SPACE, START, UNKNOWN, sentences
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.progress import tick
from hardwire.base.strings import String

SMOOTHINGS = ("kneser-ney", "witten-bell", "none")
_DISCOUNT = 0.75
_ROUNDING = 1e-3  # how far from 1 the few digits of a file's logarithms may leave a sum
_SMALLER = "a pdfa lists every context and symbol: use a lower order or a smaller vocabulary"


@dataclass(frozen=True)
class Ngrams:
    """After a context, a symbol has its listed probability if it has one. Otherwise it has its
    probability after all but the context's first symbol, times the context's weight.
    """

    name: str
    alphabet: tuple[str, ...]
    listed: Mapping[String, Mapping[str, float]]  # a context may begin with START
    weights: Mapping[String, float]  # 1 if missing
    source: str

    def machine(self, rescale: bool = True) -> Machine:
        """Its states are the contexts: each history is in the longest one that it ends with.

        Without `rescale`, it scores by these very numbers, whatever they sum to.
        """
        place = Place(self.source)
        telling = [*self.listed, *(c for c, weight in self.weights.items() if weight != 1)]
        contexts = {(), *(context[: n + 1] for context in telling for n in range(len(context)))}
        limits.SYMBOLS.check(len(self.alphabet), place, hint=_SMALLER)
        limits.STATES.check(len(contexts), place, hint=_SMALLER)
        dense = sum(self.weights.get(context, 1) > 0 for context in contexts)
        limits.MOVES.check(dense * len(self.alphabet), place, hint=_SMALLER)

        def shortened(history: String) -> String:
            return next(history[n:] for n in range(len(history) + 1) if history[n:] in contexts)

        found = [shortened((START,))]
        names, rank = {found[0]: " ".join(found[0])}, {s: n for n, s in enumerate(self.alphabet)}
        moves, stops, scores = [], [], {}
        for context in found:
            tick(f"listing contexts: {len(found):,}")
            name = names[context]
            row = scores[name] = self._after(context)
            total = math.fsum(row.values())
            scale = total if rescale or abs(total - 1) <= _ROUNDING else 1
            if END in row:
                stops.append(Accept(name, probability=row[END] / scale))
            for symbol in sorted(row.keys() - {END}, key=rank.__getitem__):
                if (target := shortened((*context, symbol))) not in names:
                    names[target] = " ".join(target)
                    found.append(target)
                moves.append(Move(name, names[target], symbol, probability=row[symbol] / scale))
        parts = self.name, self.alphabet, (names[found[0]],), tuple(stops), tuple(moves)
        return Machine("pdfa", *parts, source=self.source, scores=None if rescale else scores)

    def _after(self, context: String) -> dict[str, float]:
        weight = self.weights.get(context, 1)
        shorter = self._after(context[1:]) if context and weight else {}
        row = {symbol: weight * p for symbol, p in shorter.items()}
        row.update(self.listed.get(context, {}))
        return {symbol: p for symbol, p in row.items() if p}


def estimate(
    text: str,
    source: str,
    order: int = 3,
    smoothing: str = "kneser-ney",
    vocabulary: int | None = None,
    characters: bool = False,
) -> Ngrams:
    """Both smoothings are interpolated, down to a uniform distribution that includes UNKNOWN."""
    if smoothing not in SMOOTHINGS:
        hint = f"choose from: {', '.join(SMOOTHINGS)}"
        raise HardwireError(f"unknown smoothing: {smoothing}", hint=hint)
    if order < 1 or (vocabulary is not None and vocabulary < 1):
        raise HardwireError("the order and the vocabulary must be at least 1")
    limits.CONTEXT.check(order - 1, Place(source))
    frequencies = Counter(token for _, line in sentences(text, characters) for token in line)
    if not frequencies:
        raise HardwireError("there is no text in this file", Place(source))
    known = {token for token, _ in frequencies.most_common(vocabulary)}
    known |= {SPACE} if characters else set()
    known |= {UNKNOWN} if smoothing != "none" or frequencies.keys() - known else set()
    limits.SYMBOLS.check(len(known), Place(source), hint=_SMALLER)
    lines = (line for _, line in sentences(text, characters))
    tokens = ((START, *(t if t in known else UNKNOWN for t in line), END) for line in lines)
    counts = _counts(tokens, order, smoothing == "kneser-ney", Place(source))

    listed: dict[String, dict[str, float]] = {}
    weights: dict[String, float] = {}
    uniform = dict.fromkeys([*sorted(known), END], 1 / (len(known) + 1))
    for context in sorted(counts, key=len):
        row, lower = counts[context], listed[context[1:]] if context else uniform
        discount = _DISCOUNT if smoothing == "kneser-ney" else 0
        added = len(row) if smoothing == "witten-bell" else 0
        total = row.total() + added
        weight = weights[context] = (discount * len(row) + added) / total
        listed[context] = {
            symbol: max(row[symbol] - discount, 0) / total + weight * lower[symbol]
            for symbol in (row if context else uniform)
        }
    return Ngrams(f"{order}gram", tuple(sorted(known)), listed, weights, source)


def _counts(
    lines: Iterable[String], order: int, by_type: bool, place: Place
) -> dict[String, Counter[str]]:
    """What follows each context. With `by_type`, a short one counts the contexts that extend it."""
    counts: dict[String, Counter[str]] = defaultdict(Counter)
    for number, sentence in enumerate(lines):
        tick(f"counting n-grams: line {number:,}")
        for at in range(1, len(sentence)):
            for begin in range(max(0, at - order + 1), at + 1):
                row = counts[sentence[begin:at]]
                row[sentence[at]] += 1
                if by_type and row[sentence[at]] > 1:
                    break
            limits.STATES.check(len(counts), place, hint=_SMALLER)
    return counts
