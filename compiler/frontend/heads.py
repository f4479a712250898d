"""Which head a machine gets, and for `next`, the conditions under which each symbol is legal."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from hardwire.automata.analysis.graph import trim
from hardwire.automata.analysis.legality import CounterLegality, Legal, StackLegality, common
from hardwire.automata.machine import END, Machine
from hardwire.automata.moves import Accept, CounterTest
from hardwire.automata.semantics.interpreter import Config
from hardwire.base.errors import HardwireError, listing
from hardwire.base.names import quote
from hardwire.networks.heads import default_head, head_named, require_suited

_Tests = tuple[CounterTest, ...]
_RELATIONS = {-1: "<", 0: "==", 1: ">"}


def choose_head(machine: Machine, head: str | None, target: str | None, bidirectional: bool) -> str:
    head = head or default_head(machine)
    require_suited(head, machine)
    if head_named(head).is_model and machine.kind != "pdfa":
        hint = "write a pdfa, or mark the legal symbols with --head next"
        cause = f"the head `{head}` needs probabilities, and a {machine.kind} has none"
        raise HardwireError(cause, machine.place(), hint=hint)
    if head not in ("accept", "class", "next", "lm"):
        raise HardwireError(f"there is no construction for the head `{head}`", machine.place())
    if head_named(head).predicts and (bidirectional or target in ("cnn", "transformer")):
        cause = f"the head `{head}` is built for `feedforward` and one-way recurrent targets only"
        hint = "use --head accept, or another target"
        raise HardwireError(cause, machine.place(), hint=hint)
    return head


def answer_conditions(machine: Machine) -> list[list[Accept]]:
    """For each output, the states and tests that give it; or else for acceptance alone."""
    conditions: dict[str | None, list[Accept]] = {value: [] for value in machine.outputs or [None]}
    for accept in machine.accepting:
        conditions[accept.output].append(accept)
    return list(conditions.values())


def stack_conditions(machine: Machine) -> Callable[[Config], frozenset[str]]:
    """The legal symbols, from the state and as much of the stack as is in sight."""
    legality = StackLegality(trim(machine))

    def legal(config: Config) -> frozenset[str]:
        top = f"with {quote(word[-1])} on top" if (word := config.stack.word()) else "when empty"
        return _settled(legality.legal(frozenset([config])), machine, config.state, top)

    return legal


def _settled(legal: Legal, machine: Machine, state: str, memory: str) -> frozenset[str]:
    if doubtful := sorted(legal.possible - legal.sure - {END}):
        cause = (
            f"the head `next` needs the state and the tests to say which symbols are legal: in "
            f"state {quote(state)} {memory}, they are not known to settle {listing(doubtful)}"
        )
        hint = "a symbol is legal if some accepted string continues that way; --head accept works"
        raise HardwireError(cause, machine.place(), hint=hint)
    return legal.sure


def counter_conditions(machine: Machine) -> list[list[Accept]]:
    """For each symbol, the states and signs under which it is legal."""
    cases: dict[str, dict[_Tests, list[Legal]]] = defaultdict(lambda: defaultdict(list))
    for config, case in CounterLegality(trim(machine)).cases.items():
        relations = (_RELATIONS[(n > 0) - (n < 0)] for n in config.counters)
        if case.possible:
            cases[config.state][tuple(map(CounterTest, machine.counters, relations))].append(case)
    conditions: dict[str, list[Accept]] = {symbol: [] for symbol in machine.alphabet}
    for state, rows in cases.items():
        legal = {
            tests: _settled(common(row), machine, state, f"with {' and '.join(map(str, tests))}")
            for tests, row in rows.items()
        }
        for symbol, found in conditions.items():
            passing = [tests for tests in legal if symbol in legal[tests]]
            found += (Accept(state, tests) for tests in _fewest(passing, legal.keys() - passing))
    return list(conditions.values())


def _fewest(passing: list[_Tests], failing: Collection[_Tests]) -> Iterator[_Tests]:
    """Drops each test that no failing case needs. Other signs are never judged."""
    while passing:
        kept = set(passing[0])
        for test in passing[0]:
            if not any((kept - {test}).issubset(case) for case in failing):
                kept.remove(test)
        yield tuple(test for test in passing[0] if test in kept)
        passing = [case for case in passing if not kept.issubset(case)]
