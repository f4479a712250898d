"""Asks z3 for a short string on which a ReLU network errs, in exact arithmetic.

A ReLU network is piecewise linear, so its unrolling is a formula of linear arithmetic. An answer
is only a suspect until it has been replayed in the real dtype.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import z3

from hardwire.base.progress import OutOfTime, tick
from hardwire.base.strings import String
from hardwire.networks.network import Network
from hardwire.verify.checker.equations import Equations, Program
from hardwire.verify.smt.smtlib import is_satisfiable
from hardwire.verify.specification import Position, Question

_LONGEST = 96
_MOST_TERMS = 20_000
_MOST_POSITIONS = 256
_EFFORT = 6_000_000  # z3's own count of steps, which unlike a clock is the same on every run


class _Exact:
    @staticmethod
    def relu(x: Any) -> Any:
        return z3.If(x > 0, x, 0)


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
    equations, alphabet, context = Equations(network), network.alphabet, z3.Context()
    solver, true = z3.SimpleSolver(context), z3.BoolVal(True, context)
    solver.set(rlimit=_EFFORT)
    state = [z3.RealVal(Fraction(x), context) for x in equations.initial.tolist()]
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
        values = _run(equations.step, [*state, *one_hot], context)
        state = [values[n] for span in equations.next for n in span]

        ways: dict[Position, list[Any]] = {}
        for position, here in positions.items():
            for symbol, flag in zip(alphabet, chosen, strict=True):
                ways.setdefault(question.step(position, symbol), []).append(z3.And(here, flag))
        positions = {position: z3.Or(flags) for position, flags in ways.items()}
        if len(positions) > _MOST_POSITIONS:
            return
        logits = _run(equations.readout, state, context)[equations.logits.start :]
        score = (
            logits[0]
            if len(logits) == 1
            else (logits[1] - logits[0]) * (2 * network.wiring.accept_class - 1)
        )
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


def _run(program: Program, inputs: Sequence[Any], context: z3.Context) -> list[Any]:
    values = [*inputs, 1, 1]
    for stage in program.stages:
        assert stage.sums
        matrix = stage.sums.matrix
        for begin, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
            terms = zip(
                matrix.data[begin:end].tolist(), matrix.indices[begin:end].tolist(), strict=True
            )
            products = [z3.RealVal(Fraction(w), context) * values[column] for w, column in terms]
            values += stage.rule(_Exact, z3.Sum(z3.RealVal(0, context), *products))
    return values
