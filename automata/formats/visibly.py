"""AALpy's single-entry pushdown automata, whose calls are implied, in files and objects alike."""

from collections.abc import Iterable
from itertools import product

from hardwire.automata.formats.drawing import Drawing
from hardwire.base.names import quote


def frame(state: str, call: str) -> str:
    """The stack symbol that `call` pushes in `state`."""
    return f"{quote(state)} {quote(call)}"


def add_implicit_calls(drawing: Drawing, calls: Iterable[str]) -> None:
    """In any state, a call pushes that state and itself, and goes back to the start."""
    starts = drawing.starts or drawing.reading.starts
    for call, state, start in product(calls, drawing.states, starts):
        drawing.arrow(state, start, [call], push=[frame(state, call)])
