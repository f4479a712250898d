"""A deterministic PDA -> a circuit, by way of its push-or-pop form.

The readout sees the units only, never the cell that a pop uncovers. So where the answer after a
pop depends on that cell, the popped cell comes in variants that record what lies under it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from hardwire.automata.machine import END, Machine
from hardwire.automata.semantics.interpreter import Config
from hardwire.base.names import quote
from hardwire.compiler.frontend.cover import Control, Label, cover, merge_equal_rows
from hardwire.compiler.frontend.realtime import Holding, RealTime, Word, real_time
from hardwire.compiler.ir.circuit import START, Circuit, Clause, one_of
from hardwire.compiler.ir.expressions import Linear, total


def pushdown_circuit(
    machine: Machine, height: int, legal: Callable[[Config], frozenset[str]] | None = None
) -> Circuit:
    """`legal` gives the symbols that may follow a configuration, for the head `next`."""
    form = real_time(machine)
    answers = {
        (holding, top): _saying_yes(answer).union(legal(holding.on(top)) if legal else ())
        for (holding, top), answer in form.answers.items()
    }
    cells = _cells(form, answers)
    names = {cell: None for variants in cells.values() for cell in variants.values() if cell}
    seen: dict[Holding, set[str | None]] = defaultdict(set)
    for holding, top in form.answers:
        seen[holding].update(cells[top].values())

    tops: dict[tuple[Holding, str, Label], dict[str | None, None]] = defaultdict(dict)
    for source, top, symbol, target, push in form.steps:
        for below, cell in cells[top].items():
            answer = answers[target, push or below]
            label = Label(_name(target), push=cells[push][top] if push else None)
            tops[source, symbol, label._replace(answer=answer)][cell] = None
    arrows: dict[Label, list[tuple[str, str]]] = defaultdict(list)
    for (source, symbol, label), tested in tops.items():
        if tested.keys() != seen[source]:
            label = label._replace(tops=tuple(sorted(tested, key=lambda cell: cell or "")))
        label = label._replace(note=_stack_text(label, names))
        arrows[label].append((_name(source), symbol))
    control = cover(arrows, [_name(form.start)], height, machine.place())
    units, pushes = stack_units(control, names)

    said = {START: answers[form.start, ()]} | {
        u: label.answer for u, label in control.labels.items()
    }
    logits = tuple(
        (one_of(unit for unit, answer in said.items() if output in answer),)
        for output in machine.outputs or (*(machine.alphabet if legal else ()), END)
    )
    return Circuit(
        machine.alphabet, units, logits, cells=tuple(names), pushes=pushes, block=form.block
    )


def _saying_yes(answer: bool | str) -> frozenset[str]:
    return frozenset([answer] if isinstance(answer, str) else [END] * answer)


def stack_units(
    control: Control, cells: Collection[str]
) -> tuple[dict[str, Clause], dict[str, str]]:
    """The units with their tests of the top, and the cell that each pushes."""
    labels = control.labels
    units = {unit: _on_top(c, labels[unit].tops, cells) for unit, c in control.units.items()}
    return units, {unit: label.push for unit, label in labels.items() if label.push}


def _on_top(clause: Clause, tops: tuple[str | None, ...] | None, cells: Collection[str]) -> Clause:
    if tops is None:
        return clause
    if None in tops:
        return clause.also(Linear(constant=1) - total("top", (c for c in cells if c not in tops)))
    return clause.also(total("top", filter(None, tops)))


def _cells(
    form: RealTime, answers: Mapping[tuple[Holding, Word], frozenset[str]]
) -> dict[Word, dict[Word, str | None]]:
    """For each block, and each block that may lie under it, the name of the cell to push."""
    cells: dict[Word, dict[Word, str | None]] = {(): {(): None}}
    for word in filter(None, form.under):
        variants = merge_equal_rows(
            (below, (holding, holding and answers[holding, below]))
            for below in form.under[word]
            for holding in (None, *form.popped_into[word])
        )
        cells[word], commonest = {}, max((belows for belows, _ in variants), key=_rank)
        for belows, _ in variants:
            name = _spell(word)
            if belows is not commonest:
                name += f" (over {', '.join(_spell(below) or 'empty' for below in belows)})"
            cells[word] |= dict.fromkeys(belows, name)
    return cells


def _rank(belows: tuple[Word, ...]) -> tuple[bool, int]:
    return () not in belows, len(belows)


def _stack_text(label: Label, cells: Collection[str]) -> str:
    action = f" do push {label.push}" if label.push else " do pop"
    if label.tops is None:
        return action
    if None not in label.tops and len(label.tops) == len(cells):
        return " if not empty" + action
    return " if " + " or ".join(f"top == {top}" if top else "empty" for top in label.tops) + action


def _spell(word: Word) -> str:
    return " ".join(map(quote, word))


def _name(holding: Holding) -> str:
    return quote(holding.state) + (f"[{_spell(holding.hand)}]" if holding.hand else "")
