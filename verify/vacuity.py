"""Refuses a question that asks nothing of any string, since any network would pass it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from hardwire.automata.analysis.coreachability import viability
from hardwire.automata.analysis.restriction import restricted
from hardwire.automata.semantics.interpreter import Interpreter
from hardwire.base.errors import HardwireError
from hardwire.base.limits import LimitError
from hardwire.base.progress import tick
from hardwire.verify.specification import Position, Question

_STEPS = 20_000  # and more for a large machine


def require_lengths(first: int, last: int | None) -> None:
    if max(first, last or 0) >= 2**53:
        raise HardwireError("a length must be below 2^53")
    if first < 0 or (last is not None and last < first):
        raise HardwireError(f"there are no lengths from {first} to {last}")


def require_strings(question: Question, alphabet: Sequence[str], first: int, last: float) -> None:
    """Raises if it is certain that no string from length `first` to `last` would be judged.

    With counters or a stack that is undecidable, so the walk has a budget, and a question that
    outlasts it stands.
    """
    lengths = f"of length {first:,} " + (f"to {last:,}" if last < 2**53 else "or more")
    machine, within = question.machine, question.within

    def refuse(why: str) -> None:
        raise HardwireError(f"the question is about no string: {why}")

    if first and not alphabet:
        refuse(f"the alphabet is empty, so there is none {lengths}")
    # Alone, `within` has finitely many positions, so that this walk can skip to any length.
    if within and _is_vacuous(Question(within, errors="false-rejects"), alphabet, first, last):
        refuse(f"--within leaves none {lengths}")
    lengths += " that --within allows" * bool(within)
    if question.errors == "false-rejects" and question.head == "accept" and not machine.is_finite:
        # As one machine, the two show when no string can still be accepted by both.
        with suppress(LimitError):
            both = restricted(machine, within) if within else machine
            question = replace(question, machine=both, within=None, runner=Interpreter)
    depends_on_machine = question.head != "accept" or question.errors != "both"
    if depends_on_machine and _is_vacuous(question, alphabet, first, last):
        if question.errors != "both":
            refuse(f"by {machine.source}, none {lengths} could be a {question.errors[:-1]}")
        refuse(f"{machine.source} has an answer after none {lengths}")


def _is_vacuous(question: Question, alphabet: Sequence[str], first: int, last: float) -> bool:
    step, matters = cache(question.step), cache(question.matters)
    budget = _STEPS + 4 * sum(len(m.moves) for m in (question.machine, question.within) if m)

    def after(layer: Iterable[Position]) -> frozenset[Position]:
        nonlocal budget
        found: set[Position] = set()
        for position in layer:
            tick("looking for a string to judge")
            if (budget := budget - len(alphabet)) < 0:
                raise LimitError("the walk is too long")
            found.update(filter(matters, (step(position, symbol) for symbol in alphabet)))
        return frozenset(found)

    with suppress(LimitError):
        layer, length, lengths = frozenset([question.start]), 0, dict[frozenset[Position], int]()
        while layer and length < first:
            if layer in lengths:  # from here on the layers repeat, so whole periods are skipped
                length = first - (first - length) % (length - lengths[layer])
                lengths.clear()
            else:
                lengths[layer] = length
                layer, length = after(layer), length + 1
        if not question.machine.is_finite and not _may_accept(question, layer):
            return True
        seen = set(layer)
        while layer and length <= last:
            if any(any(question.expected(position)) for position in layer):
                return False
            layer, length = after(layer) - seen, length + 1
            seen |= layer
        return True
    return False


def _may_accept(question: Question, layer: Iterable[Position]) -> bool:
    """False if only accepted strings are judged, and none passes through `layer`."""
    if question.errors != "false-rejects" or not isinstance(question.engine, Interpreter):
        return True
    is_viable = viability(question.machine)
    return any(is_viable(config) is not False for configs, _ in layer for config in configs)
