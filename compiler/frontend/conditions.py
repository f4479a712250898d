"""A machine -> conditions on symbol counts, or the evidence that it has none."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hardwire.automata.analysis.heights import with_height_counted
from hardwire.automata.analysis.parikh import CountTerm
from hardwire.automata.machine import Machine
from hardwire.automata.semantics.interpreter import Configs, Interpreter
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.limits import LimitError
from hardwire.base.progress import tick
from hardwire.base.strings import String, format_string
from hardwire.compiler.frontend.prefix_signs import (
    Ambiguous,
    Glance,
    choices_of_terms,
    glances,
    outputting,
)
from hardwire.networks.dtypes import Array

MASKS = ("none", "causal")
_STEPS_FOR_A_WITNESS = 30_000


class Test(NamedTuple):
    """sign * term >= sign * bound."""

    term: int
    sign: int
    bound: int

    def negated(self) -> "Test":
        return Test(self.term, -self.sign, self.bound - self.sign)


class Clause(NamedTuple):
    """The last token is one of `tokens`, if they are given, and every test holds."""

    tokens: tuple[int, ...] | None
    tests: tuple[Test, ...]


class Conditions(NamedTuple):
    """A logit says yes if a string meets one of its clauses, and no prefix meets a `fatal` one."""

    terms: list[CountTerm]
    causal: bool
    logits: list[list[Clause]]
    fatal: list[Clause]


def find_conditions(machine: Machine, mask: str | None) -> Conditions:
    """With no `mask` named, it does without one where it can."""
    if mask not in (None, *MASKS):
        raise HardwireError(f"unknown mask {mask}", hint=f"the masks are: {', '.join(MASKS)}")
    machine = with_height_counted(machine)
    if not (machine.is_finite or machine.counters):
        hint = "write it as a `counter` machine, if it can be one"
        raise _refusal(machine, mask, "its stack is more than a count", [machine.place()], hint)
    try:
        choices = list(choices_of_terms(machine))
    except HardwireError as obstacle:
        raise _refusal(machine, mask, obstacle.cause, obstacle.places) from None
    for causal in (False, True) if mask is None else (mask == "causal",):
        for terms in choices:
            try:
                return _conditions(machine, terms, causal)
            except Ambiguous as ambiguity:
                obstacle_met = _describe(machine, *ambiguity.args)
            except LimitError as limit:
                obstacle_met = limit.cause
    raise _refusal(machine, mask, obstacle_met, [machine.place()])


def _conditions(machine: Machine, terms: list[CountTerm], causal: bool) -> Conditions:
    found = glances(machine, terms, causal)
    if machine.outputs:
        sides = (
            ([g for g in found if g.outcome == given], [g for g in found if g.outcome != given])
            for given in map(outputting, machine.outputs)
        )
        return Conditions(terms, causal, [_cover(*side, by_token=False) for side in sides], [])
    accepts, rejects, dies = (
        [glance for glance in found if glance.outcome == outcome]
        for outcome in ("accepts", "rejects", "dies")
    )
    accepting = _cover(accepts, rejects, by_token=False)
    return Conditions(terms, causal, [accepting], _cover(dies, accepts + rejects, by_token=True))


def _cover(yes: list[Glance], no: list[Glance], by_token: bool) -> list[Clause]:
    """Few clauses, such that each of `yes` lies wholly in one and each of `no` meets none.

    A clause leans on the last token if it must, or with `by_token` to save tests.
    """
    if not yes:
        return []
    tests, holds, excludes = _tests(yes, no)
    ours, theirs = (np.array([glance.token for glance in side], int) for side in (yes, no))
    covers: dict[Clause, Array] = {}
    times = np.zeros(len(yes), int)  # that each has been covered
    while not times.all():
        tick("finding conditions on the counts")
        seed = int(times.argmin())
        usable = np.flatnonzero(holds[:, seed])
        beyond, rivals = ~excludes[usable].any(0), theirs == ours[seed]
        if (beyond & rivals).any():
            raise Ambiguous(yes[seed], no[int((beyond & rivals).argmax())])
        if not (by_token or beyond.any()):
            rivals[:] = True
        chosen = []
        while rivals.any():
            chosen.append(max(usable, key=lambda n: (excludes[n, rivals].sum(), holds[n].sum())))
            rivals &= ~excludes[chosen[-1]]
        barred = theirs[~excludes[chosen].any(0)]
        covered = holds[chosen].all(0) & ~np.isin(ours, barred)
        allowed = tuple(np.unique(ours[covered]).tolist()) if len(barred) else None
        covers[Clause(allowed, tuple(sorted(tests[n] for n in chosen)))] = covered
        times += covered
    for clause, covered in list(covers.items()):
        if (times[covered] > 1).all():
            times -= covers.pop(clause)
    return list(covers)


def _tests(yes: list[Glance], no: list[Glance]) -> tuple[list[Test], Array, Array]:
    """The ends of the ranges in `yes`; where each surely holds; where in `no` it surely fails."""
    ends = np.array([glance.ranges for glance in yes + no]).reshape(len(yes + no), -1, 2)
    tests = [
        Test(term, sign, int(bound))
        for term in range(ends.shape[1])
        for sign, side in ((1, 0), (-1, 1))
        for bound in np.unique(ends[: len(yes), term, side])
        if np.isfinite(bound)
    ]
    holds, excludes = np.zeros((len(tests), len(yes)), bool), np.zeros((len(tests), len(no)), bool)
    for n, (term, sign, bound) in enumerate(tests):
        passes = sign * ends[:, term] >= sign * bound
        holds[n], excludes[n] = passes[: len(yes)].all(1), ~passes[len(yes) :].any(1)
    return tests, holds, excludes


def _describe(machine: Machine, *pair: Glance) -> str:
    def where(glance: Glance) -> str:
        if glance.outcome == "dies":
            symbol = listing([machine.alphabet[glance.token]])
            return f"has no way on from {listing(glance.states)} on {symbol}"
        return f"{glance.outcome} in {listing(glance.states)}" if glance.states else "is stuck"

    return (
        "the symbols that have occurred and the signs of the counters do not tell "
        f"a run that {where(pair[0])} from one that {where(pair[1])}"
    )


def _refusal(
    machine: Machine, mask: str | None, obstacle: str, places: Sequence[Place], hint: str = ""
) -> HardwireError:
    """Only an unmasked Transformer is ever shown to be impossible."""
    if mask == "none" and not machine.outputs and (pair := _permutations(machine)):
        accepted, rejected = (format_string(string, machine.alphabet) for string in pair)
        cause = (
            "a transformer without a mask cannot take this machine: it sees no order, "
            f"but {accepted} is accepted and its permutation {rejected} is not"
        )
        return HardwireError(cause, machine.place(), hint="try --mask causal")
    cause = (
        f"there is no construction of a transformer for this machine, though one may exist: "
        f"{obstacle}"
    )
    other = "without --to, it compiles to a recurrent network"
    return HardwireError(cause, *places, hint="; ".join(filter(None, [hint, other])))


def _permutations(machine: Machine) -> tuple[String, String] | None:
    """A shortest accepted string with a permutation that is rejected, if one is soon found."""
    interpreter = Interpreter(machine)
    found: list[tuple[String, Configs]] = [((), interpreter.start)]
    known: dict[String, dict[Configs, String]] = {}
    answers: dict[tuple[String, bool], String] = {}
    with suppress(LimitError):
        for steps, (string, configs) in enumerate(found):
            tick("looking for two permutations")
            if steps * len(machine.alphabet) > _STEPS_FOR_A_WITNESS or len(string) > 256:
                break
            for symbol in machine.alphabet:
                longer, after = (*string, symbol), interpreter.step(configs, symbol)
                bag = tuple(sorted(longer))
                if known.setdefault(bag, {}).setdefault(after, longer) is longer:
                    found.append((longer, after))
                    answers.setdefault((bag, interpreter.accepting(after)), longer)
                    if (bag, True) in answers and (bag, False) in answers:
                        return answers[bag, True], answers[bag, False]
    return None
