"""A machine whose answer depends on its last few symbols, on a sliding window.

The embedding is one-hot. The windows are split by their last symbol, then by the one before, and
so on, until all the strings that end in a part's suffix have one answer. A hidden unit counts the
positions at which the window fits its part, less all but one. So at most one unit is 1 and the rest
are exactly 0, in any dtype, and the readout is a table of the answers.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from hardwire.automata.analysis.graph import reachable_states
from hardwire.automata.analysis.regular import minimize
from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.strings import format_string
from hardwire.compiler.ir.expressions import Weights, total
from hardwire.compiler.targets.probabilities import head_wiring, state_answers, write_answers
from hardwire.networks.dtypes import Arithmetic, Array
from hardwire.networks.metadata import Metadata
from hardwire.networks.network import Network

_Answer = Mapping[str, float]  # what may come next: with its probability, or else with 1
_Part = tuple[tuple[int, ...], ...]  # the tokens that fit at each position, the last first
_UNJUDGED = -1


def compile_feedforward(machine: Machine, head: str, arithmetic: Arithmetic) -> Network:
    table = _Table(machine, head)
    parts = dict(table.parts())
    window, tokens = max(1, *map(len, parts)), len(machine.alphabet) + 1
    weights = Weights(arithmetic, machine.place())
    weights.vector("embedding.weight", np.eye(tokens))
    inputs = [f"{back} {token}" for back in reversed(range(window)) for token in range(tokens)]
    rows = [
        total("fit", (f"{back} {t}" for back, fits in enumerate(part) for t in fits))
        + 1
        - len(part)
        for part in parts
    ]
    weights.linear("layers.0", rows, "fit", inputs)
    answers = [table.answers[number] for number in parts.values()]
    write_answers(answers, machine, head, weights)
    names = tuple(_name(part, machine.alphabet) for part in parts)
    wiring = head_wiring(machine, head)
    metadata = Metadata(
        "feedforward", machine.alphabet, head, names, machine=machine.name, wiring=wiring
    )
    return Network(metadata, weights.tensors)


def _name(part: _Part, alphabet: tuple[str, ...]) -> str:
    spelled = [*map(quote, alphabet), "^"]
    words = (" ".join(spelled[token] for token in fits) for fits in reversed(part))
    positions = (f"[{w}]" if fits[1:] else w for w, fits in zip(words, part[::-1], strict=True))
    return " ".join(["ends with", *positions]) if part else "any string"


class _Table:
    """The machine in numbers. State 0 is the start."""

    def __init__(self, machine: Machine, head: str) -> None:
        self.machine = dfa = machine if head == "lm" else minimize(machine)
        reachable = reachable_states(dfa)
        number = {s: n for n, s in enumerate(s for s in dfa.states if s in reachable)}
        rows = [row for state, row in state_answers(dfa, head).items() if state in number]
        arrows: dict[str, dict[int, int]] = {symbol: {} for symbol in dfa.alphabet}
        if head == "accept":  # it is judged on every string, so it needs the dead state too
            rows.append({})
            limits.MOVES.check(len(rows) * len(arrows), dfa.place())
            arrows = {symbol: dict.fromkeys(range(len(rows)), len(number)) for symbol in arrows}
        for move in (move for move in dfa.moves if move.source in number):
            arrows[str(move.symbol)][number[move.source]] = number[move.target]
        if head == "accept" and len(dfa.delta) == len(number) * len(arrows):
            for row in arrows.values():
                del row[len(number)]  # no string leads there
        distinct = {frozenset(row.items()): row for row in rows}
        self.answers: list[_Answer] = list(distinct.values())
        index = {key: n for n, key in enumerate(distinct)}
        self._own = np.array([index[frozenset(row.items())] for row in rows])
        if dfa.accepting and dfa.outputs:  # where the machine is silent, any answer will do
            self._own[[not row for row in rows]] = _UNJUDGED
        # For each symbol, the sources and the targets of its moves.
        self._arrows = [np.array([[*row], [*row.values()]], np.int64) for row in arrows.values()]
        entered = {
            (token, state) for token, row in enumerate(arrows.values()) for state in row.values()
        }
        self._tokens, self._entered = np.array([*entered, (len(arrows), 0)]).T

    def parts(self) -> Iterator[tuple[_Part, int]]:
        """Each with the number of its answer."""
        first, *others = set(self._own[self._entered].tolist()) - {_UNJUDGED} or {0}
        found = self._split((), self._own) if others else [((), first)]
        for count, part in enumerate(found, 1):
            limits.UNITS.check(count, self.machine.place())
            yield part

    def _split(self, suffix: _Part, answers: Array) -> Iterator[tuple[_Part, int]]:
        """`answers` has, for each state, the answer once the suffix has been read from there."""
        tick("splitting the windows")
        if len(suffix) == limits.CONTEXT.most:
            ending = format_string([self.machine.alphabet[token] for (token,) in reversed(suffix)])
            cause = (
                f"feedforward needs the last symbols, at most {len(suffix)}, to settle the answer, "
                f"and strings that end in {ending} differ"
            )
            raise HardwireError(cause, self.machine.place(), hint="use a recurrent target")
        after = answers[self._entered]
        pairs = np.unique((self._tokens * len(self.answers) + after)[after != _UNJUDGED])
        tokens, numbers = np.divmod(pairs, len(self.answers))
        settled = np.bincount(tokens)[tokens] == 1
        sharing: dict[int, list[int]] = defaultdict(list)
        for token, number in zip(tokens[settled].tolist(), numbers[settled].tolist(), strict=True):
            sharing[number].append(token)
        yield from (((*suffix, tuple(fits)), number) for number, fits in sharing.items())
        for token in np.unique(tokens[~settled]).tolist():
            (sources, targets), earlier = self._arrows[token], np.full_like(answers, _UNJUDGED)
            earlier[sources] = answers[targets]
            yield from self._split((*suffix, (token,)), earlier)
