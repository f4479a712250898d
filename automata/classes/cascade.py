"""A finite machine as a cascade of permutation-reset machines (Krohn and Rhodes, 1965).

Each *level* is a Mealy machine. It holds a value, reads the letter that the level before it writes,
and either permutes its values or resets to one. If the language is star-free, no level permutes.

Three shortcuts keep it small. A sink is left out, and one last level watches for it. Only what can
occur from the start is told apart. Letters that have the same effect on all later levels are one.
"""

from typing import NamedTuple

from hardwire.automata.classes.holonomy import Action, Holonomy, Stage
from hardwire.automata.classes.table import Table
from hardwire.automata.machine import END

START = 0  # every level reads this letter once, before any other, and passes it on


class Letter(NamedTuple):
    action: Action
    writes: tuple[int | None, ...]  # by the value before the action; None if that cannot occur


class Level(NamedTuple):
    size: int  # its values are 0 to size - 1
    letters: tuple[Letter, ...]

    def cases(self, letter: int) -> list[tuple[int, int]]:
        """Each value that the letter can meet, and the letter that is then written."""
        writes = enumerate(self.letters[letter].writes)
        return [(value, written) for value, written in writes if written is not None]

    @property
    def permutations(self) -> set[tuple[int, ...]]:
        """Those that move a value."""
        actions = (action for action, _ in self.letters if not isinstance(action, int))
        return set(actions) - {tuple(range(self.size))}


class Cascade(NamedTuple):
    symbols: dict[str, int]  # the letter that each is to the first level
    levels: tuple[Level, ...]
    # For each letter that the last level writes: the output, or END to accept, or else None.
    answers: tuple[str | None, ...]


def decompose(table: Table) -> Cascade:
    dfa, sink = table.machine, _sink(table)
    holonomy = Holonomy(table, sink)
    stages = list(holonomy.stages())
    states = [min(block, default=sink) for block in holonomy.cover.blocks]
    delta = list(map(list, holonomy.cover.delta))
    # Nothing is asked of a machine with outputs once it has died.
    if not stages or (sink is not None and (table.live[sink] or not dfa.outputs)):
        stages.append(_watch(table, states, sink))
        enters = ([isinstance(action, int) for action in row] for row in stages[-1].actions)
        delta = [
            [
                len(states) if entered else target
                for entered, target in zip(row, targets, strict=True)
            ]
            for row, targets in zip(enters, delta, strict=True)
        ] + [[len(states)] * len(table.letters)]
        states.append(sink)

    given = {accept.state: accept.output or END for accept in dfa.accepting}
    by_state: dict[int | None, str | None] = dict(enumerate(map(given.get, dfa.states)))
    said = [by_state.get(state) for state in states]
    answers = {answer: n for n, answer in enumerate(dict.fromkeys(said), START + 1)}
    letters = [[answers[said[target]] for target in row] for row in delta]
    levels: list[Level] = []
    for stage in reversed(stages):
        level, letters = _level(stage, letters)
        levels.insert(0, level)
    symbols = {s: n for n, alike in zip(letters[0], table.letters, strict=True) for s in alike}
    return Cascade(symbols, tuple(levels), (said[0], *answers))


def _sink(table: Table) -> int | None:
    """A state other than the start that is never left. The dead one is the last."""
    return max((q for q, row in enumerate(table.rows) if q and set(row) == {q}), default=None)


def _watch(table: Table, states: list[int | None], sink: int | None) -> Stage:
    """Its value is 1 from when the machine enters the sink, which is one more node."""
    actions: list[list[Action]] = [
        [1 if state is not None and after == sink else (0, 1) for after in table.rows[state or 0]]
        for state in states
    ]
    nodes = {(node, 0): node for node in range(len(states))}
    return Stage(2, 0, actions, nodes | {(node, 1): len(states) for node in range(len(states))})


def _level(stage: Stage, later: list[list[int]]) -> tuple[Level, list[list[int]]]:
    """From the next level's letter for each node and symbol: this level, and its own letters."""
    numbers: dict[Letter, int] = {}
    letters: list[list[int]] = []
    for node, actions in enumerate(stage.actions):
        finer = [stage.nodes.get((node, value)) for value in range(stage.size)]
        row = (
            Letter(action, tuple(None if n is None else later[n][a] for n in finer))
            for a, action in enumerate(actions)
        )
        letters.append([numbers.setdefault(letter, len(numbers) + 1) for letter in row])
    return Level(stage.size, (Letter(stage.start, (START,) * stage.size), *numbers)), letters
