"""Asks of one language about every class, and spreads each answer along the inclusions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx

from hardwire.automata.analysis.graph import trim
from hardwire.automata.classes import algebraic, forms, unbounded
from hardwire.automata.classes.bounding import equivalent_dfa
from hardwire.automata.classes.factors import Factor, forbidden_factors
from hardwire.automata.classes.local import not_definite, not_locally_testable, strictly_local
from hardwire.automata.classes.table import Table
from hardwire.automata.classes.witness import Nesting, Witness
from hardwire.automata.machine import Machine
from hardwire.base.limits import LimitError
from hardwire.base.strings import format_string

# Each class's title, and the classes just above it.
CLASSES = {
    "finite": ("finite", ["definite", "strictly_local", "piecewise_testable"]),
    "definite": ("definite", ["locally_testable"]),
    "strictly_local": ("strictly local", ["locally_testable"]),
    "locally_testable": ("locally testable", ["star_free"]),
    "strictly_piecewise": ("strictly piecewise", ["piecewise_testable"]),
    "piecewise_testable": ("piecewise testable", ["star_free"]),
    "star_free": ("star-free", ["regular"]),
    "permutation_invariant": ("permutation-invariant", []),
    "regular": ("regular", ["skcm", "deterministic_context_free"]),
    "skcm": ("SKCM", ["counter"]),
    "counter": ("counter", []),
    "deterministic_context_free": ("deterministic context-free", []),
}
_INCLUSIONS = nx.from_dict_of_lists({name: CLASSES[name][1] for name in CLASSES}, nx.DiGraph)
# A test gives a witness, or else None or the least k. The cheapest come first.
_TESTS: dict[str, Callable[[Table], Witness | int | None]] = {
    "finite": algebraic.not_finite,
    "permutation_invariant": algebraic.not_permutation_invariant,
    "piecewise_testable": algebraic.not_piecewise_testable,
    "strictly_local": strictly_local,
    "definite": not_definite,
    "locally_testable": not_locally_testable,
    "strictly_piecewise": algebraic.not_strictly_piecewise,
    "star_free": algebraic.not_star_free,
}
_LARGE = 1000  # past this many states, a class that is ruled out does not get a witness of its own
_SHOWN = 8
_FORMS = {
    "skcm": (forms.is_simplified, "the symbol alone steps or resets each counter"),
    "counter": (forms.is_counting, "it is deterministic, and only counts"),
    "deterministic_context_free": (
        forms.is_deterministic_pushdown,
        "it needs one stack, and no choice",
    ),
    "permutation_invariant": (forms.commutes, "any two symbols do the same in either order"),
}


def described(name: str) -> str:
    """What follows "it is", said of a language in the class."""
    return {"skcm": "an SKCM's language", "counter": "a counter language"}.get(
        name, CLASSES[name][0]
    )


@dataclass(frozen=True)
class Answer:
    holds: bool | None = None  # None is unknown
    reason: str = "neither a proof nor a witness was found"
    witness: Witness | Nesting | None = None
    k: int | None = None
    forbidden: tuple[Factor, ...] | None = None

    def __str__(self) -> str:
        shown = ", ".join(map(str, (self.forbidden or ())[:_SHOWN]))
        more = len(self.forbidden or ()) - _SHOWN
        return (
            self.reason + f"; it forbids {shown}" * bool(shown) + f" and {more:,} more" * (more > 0)
        )

    def to_json(self) -> dict[str, Any]:
        keys: dict[str, Any] = {"holds": self.holds, "reason": self.reason}
        if self.witness:
            keys["witness"] = self.witness.to_json()
        if self.k:
            keys["k"] = self.k
        if self.forbidden is not None:
            keys["forbidden"] = [factor._asdict() for factor in self.forbidden]
        return keys


class Classes:
    """`decide` fills in `answers`, so that what it has settled outlasts an interruption."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.answers = dict.fromkeys(CLASSES, Answer())
        self.table: Table | None = None  # of the minimal DFA, once that is known
        self.decided = False

    @property
    def dfa(self) -> Machine | None:
        return self.table.machine if self.table else None

    def decide(self) -> None:
        if self.machine.outputs:  # the classes are of languages, and this has none
            self.answers, self.decided = {}, True
            with suppress(LimitError):
                self.table = Table(self.machine) if self.machine.is_finite else None
            return
        finite = self.machine if self.machine.is_finite else self._decide_unbounded()
        if finite:
            self.grant("regular", "it has finitely many configurations")
            with self._budget(*CLASSES):
                self._decide_regular(Table(finite))
        self.decided = True

    def grant(self, name: str, reason: str) -> None:
        assert self.answers[name].holds is not False, f"{name} is both granted and denied"
        if self.answers[name].holds is None:
            self.answers[name] = Answer(True, reason)
            for above in CLASSES[name][1]:
                self.grant(above, f"it is {described(name)}")

    def _deny(self, name: str, witness: Witness | Nesting | None) -> None:
        """Every witness is first run on the machine as it was written."""
        if witness:
            for string, accepted in witness.samples():
                assert self.machine.accepts(string) == accepted, format_string(string)
            for below in {name} | nx.ancestors(_INCLUSIONS, name):
                assert not self.answers[below].holds, f"{below} is both granted and denied"
                if self.answers[below].holds is None:
                    self.answers[below] = Answer(False, f"it is not {described(name)}", witness)
            self.answers[name] = Answer(False, str(witness), witness)

    @contextmanager
    def _budget(self, *names: str) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            for name in filter(self._is_open, names):
                self.answers[name] = Answer(None, error.cause)

    def own_witness(self, name: str) -> Witness | Nesting | None:
        """One that speaks of this very class, and not of a class above it."""
        answer = self.answers[name]
        return answer.witness if answer.reason == str(answer.witness) else None

    def _is_open(self, name: str) -> bool:
        return self.answers[name].holds is None

    def _decide_regular(self, table: Table) -> None:
        self.table, states = table, int(table.live.sum())
        live = f"{states:,} live state{'s' * (states != 1)}"
        self.answers["regular"] = Answer(True, f"its minimal DFA has {live}")
        large = table.size > _LARGE
        # A large DFA is seldom star-free, and finding so spares the tests on pairs of states.
        for name in dict.fromkeys(["finite", "star_free", *_TESTS] if large else _TESTS):
            holds = self.answers[name].holds
            if (holds and name != "strictly_local") or (holds is False and large):
                continue
            with self._budget(name):
                if isinstance(found := _TESTS[name](table), Witness):
                    self._deny(name, found)
                    continue
                self.grant(name, "")
                if found:
                    self.answers[name] = local = Answer(True, f"k = {found}", k=found)
                    self.answers[name] = replace(local, forbidden=forbidden_factors(table))

    def _decide_unbounded(self) -> Machine | None:
        """Gives the DFA, if the language turns out to be regular."""
        machine = trim(self.machine)
        if dfa := self._bounded(1, 2):
            return dfa
        for name, (test, reason) in _FORMS.items():
            if test(machine):
                self.grant(name, reason)
        with self._budget("regular"):
            self._deny("regular", witness := unbounded.not_regular(machine))
            if witness and self._is_open("deterministic_context_free") and machine.counters:
                found = unbounded.not_context_free(machine, witness.accepted[0])
                self._deny("deterministic_context_free", found)
        if self._is_open("regular") and (dfa := self._bounded(*(2**n for n in range(2, 13)))):
            return dfa
        for name, search in [
            ("counter", unbounded.nesting),
            ("permutation_invariant", unbounded.reordering),
        ]:
            with self._budget(name):
                if self._is_open(name):
                    self._deny(name, search(machine))
        return None

    def _bounded(self, *bounds: int) -> Machine | None:
        machine = trim(self.machine)
        with suppress(LimitError):
            return next(filter(None, (equivalent_dfa(machine, n) for n in bounds)), None)
        return None
