"""Asks z3 for a short string on which a ReLU network errs, in exact arithmetic.

A ReLU network is piecewise linear, so its unrolling is a formula of linear arithmetic. An answer
is only a suspect until it has been replayed in the real dtype.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import z3

from hardwire.base.progress import OutOfTime, tick
from hardwire.base.strings import String
from hardwire.networks.network import Network
from hardwire.verify.smt.smtlib import is_satisfiable
from hardwire.verify.smt.vectors import run
from hardwire.verify.specification import Position, Question

_LONGEST = 96
_MOST_TERMS = 20_000
_MOST_POSITIONS = 256
_EFFORT = 6_000_000  # z3's own count of steps, which unlike a clock is the same on every run


class _Exact:
    def __init__(self, context: z3.Context) -> None:
        self._context = context

    def number(self, value: float | Fraction) -> Any:
        return z3.RealVal(Fraction(value), self._context)

    def relu(self, x: Any) -> Any:
        return z3.If(x > 0, x, 0)

    def sum(self, terms: list[tuple[Fraction, Any]]) -> Any:
        return z3.Sum(self.number(0), *(self.number(weight) * x for weight, x in terms))


def bounded_witnesses(
    question: Question, network: Network, first: int, last: int
) -> Iterator[String]:
    """Strings with a wrong prefix of at least `first` symbols, at doubling bounds."""
    wired = network.wiring.after or network.wiring.before
    if network.head != "accept" or wired or not network.is_recurrent:
        return
    last = min(
        last,
        _LONGEST,
        _MOST_TERMS // sum(int((t != 0).sum()) + 1 for t in network.tensors.values()),
    )
    graph, alphabet, context = network.graph(), network.alphabet, z3.Context()
    exact, values = _Exact(context), [part.value for part in graph.state]
    solver, true = z3.SimpleSolver(context), z3.BoolVal(True, context)
    solver.set(rlimit=_EFFORT)
    state = [exact.number(float(x)) for part in graph.state for x in part.initial]
    positions: dict[Position, Any] = {question.start: true}
    choices, errors = [], []
    for length in range(1, last + 1):
        tick(f"asking z3 for a witness of length {length}")
        chosen = [z3.Bool(f"s{length}_{n}", context) for n in range(len(alphabet))]
        solver.add(z3.Or(chosen), z3.AtMost(*chosen, 1))
        choices.append(chosen)
        one_hot: list[Any] = [0] * network.token_count
        for token, flag in zip(network.tokens, chosen, strict=True):
            one_hot[token] = z3.If(flag, z3.RealVal(1, context), 0)
        state = run(exact, [*values, graph.token], state + one_hot, [p.next for p in graph.state])

        ways: dict[Position, list[Any]] = {}
        for position, here in positions.items():
            for symbol, flag in zip(alphabet, chosen, strict=True):
                ways.setdefault(question.step(position, symbol), []).append(z3.And(here, flag))
        positions = {position: z3.Or(flags) for position, flags in ways.items()}
        if len(positions) > _MOST_POSITIONS:
            return
        logits = run(exact, values, state, [graph.logits])
        (own,) = network.decision.columns
        score = logits[own] - (logits[1 - own] if network.decision.rival == "best" else 0)
        for position, here in positions.items() if length >= first else ():
            if expected := question.expected(position)[0]:
                errors.append(z3.And(here, score < 0 if expected > 0 else score > 0))
        if errors and (length == last or length & (length - 1) == 0):
            solver.push()
            solver.add(z3.Or(errors))
            try:
                if is_satisfiable(solver):
                    model = solver.model()
                    yield tuple(
                        alphabet[[z3.is_true(model[f]) for f in c].index(True)] for c in choices
                    )
            except OutOfTime:
                tick()  # if only z3's effort ran out, the other searches go on
                return
            solver.pop()
            errors = []
