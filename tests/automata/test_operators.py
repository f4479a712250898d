"""Boolean operators, against the operands' own answers and against automata-lib."""

import operator
import random
import warnings
from itertools import combinations

import pytest
from automata.fa.dfa import DFA

import hardwire
from hardwire.automata.analysis.complement import Nondeterministic
from hardwire.automata.semantics.engines import engine
from hardwire.verify import verify

from support.common import example, slow, strings_up_to

OPERATORS = {operator.and_: operator.and_, operator.or_: operator.or_, operator.sub: operator.gt}
STRINGS = strings_up_to("ab", 4)
COUNTER_TESTS = [[""], ["n == 0", "n != 0"], ["n > 0", "n < 0", "n == 0 and m > 0"], ["m < 0"]]
TOPS = ["empty", "top == x", "top == y"]
STACK_ACTIONS = ["", "push x", "push y", "pop", "pop, push y", "pop, pop", "push y, push x"]


def line(rng, head, guard, actions=""):
    return f"{head}{f' if {guard}' * bool(guard)}{f' do {actions}' * bool(actions)}" * (
        rng.random() < 0.85
    )


def random_machine(rng, kind):
    lines = [f"{kind.removeprefix('d')} m\nalphabet a b\nstates p q r\nstart p"]
    lines += ["counters n m"] * (kind == "counter")
    for state in "pqr":
        if kind == "counter":
            lines.append(line(rng, f"accept {state}", rng.choice(rng.choice(COUNTER_TESTS))))
            moves = [(s, test) for s in "ab" for test in rng.choice(COUNTER_TESTS)]
            actions = ["", "n += 1", "n -= 1", "m += 1, n -= 2", "m -= 1", "n = 0"]
        elif kind == "nfa":
            lines += [f"accept {state}"] * (rng.random() < 0.4)
            moves, actions = [(s, "") for s in rng.choices(["a", "b", "eps"], [2, 2, 1], k=3)], [""]
        else:
            lines.append(line(rng, f"accept {state}", rng.choice(TOPS)))
            moves = [(s, top) for top in TOPS for s in rng.choice(["ab", "ab", ["eps"]])]
            moves += [("a", "")] * (kind == "pda")
            actions = STACK_ACTIONS
        for symbol, guard in moves:
            head = f"{state} -> {rng.choice('pqr')} on {symbol}"
            lines.append(line(rng, head, guard, rng.choice(actions)))
    with warnings.catch_warnings(action="ignore"):
        return hardwire.parse("\n".join(lines))


def answers(machine):
    return list(map(engine(machine).accepts, STRINGS))


@pytest.mark.parametrize("count", [8, slow(60)])
@pytest.mark.parametrize(
    "kinds", ["nfa nfa", "nfa counter", "counter nfa", "counter counter", "nfa dpda", "pda nfa"]
)
def test_an_operator_combines_the_answers(kinds, count):
    rng = random.Random(kinds)
    for _ in range(count):
        a, b = (random_machine(rng, kind) for kind in kinds.split())
        for combine, truth in OPERATORS.items():
            assert answers(combine(a, b)) == list(map(truth, answers(a), answers(b))), f"{a}{b}"


@pytest.mark.parametrize("count", [40, slow(600)])
@pytest.mark.parametrize("kind", ["nfa", "counter", "dpda"])
def test_a_complement_has_the_other_strings(kind, count):
    """The PDAs' empty moves accept on the way, loop, grow the stack, and pop it bare."""
    rng = random.Random(kind)
    for _ in range(count):
        machine = random_machine(rng, kind)
        assert answers(other := ~machine) == [not yes for yes in answers(machine)], str(machine)
        assert answers(~other) == answers(machine)
    with warnings.catch_warnings(action="ignore"):
        assert hardwire.parse(str(other)) == other


def test_finite_machines_agree_with_automata_lib():
    for a, b in combinations([example(f"tomita{n}") for n in (2, 3, 4, 6, 7)], 2):
        theirs = a.to_automata_lib().to_complete(), b.to_automata_lib().to_complete()
        for combine in OPERATORS:
            least, wanted = combine(a, b).minimized(), combine(*theirs).to_partial().minify()
            assert isinstance(ours := least.to_automata_lib(), DFA)
            assert ours == wanted
            assert len(least.states) == len(wanted.states)


def test_the_alphabets_are_joined_before_a_complement_is_taken():
    anything = hardwire.parse('regex r\nalphabet c a b\npattern ".*"')
    rest = anything - example("anbn")
    assert (rest.alphabet, rest.accepts("abc"), rest.accepts("ab")) == (tuple("cab"), True, False)


def test_results_compile_and_are_proved():
    short = hardwire.parse('regex short\nalphabet "(" ")" "[" "]"\npattern ".{0,3}"')
    grammar = hardwire.parse("cfg g\nalphabet a b\nstart S\nS -> a S b | eps")
    pair = example("anbn"), example("anb2n")
    for machine in (
        ~example("dyck2"),
        example("dyck2") | short,
        ~grammar,
        ~pair[0],
        pair[0] | pair[1],
    ):
        assert verify(machine, hardwire.compile(machine), method="prove").verdict == "proved"


def test_what_has_no_machine_is_refused_with_the_reason():
    guessing = hardwire.parse("cfg g\nalphabet a b\nstart S\nS -> a S a | b S b | eps")
    for refused in (lambda: ~guessing, lambda: example("parity") - guessing):
        with pytest.raises(
            Nondeterministic, match=r"(?s):4: only a deterministic PDA.* and <text>"
        ):
            refused()
    for refused, cause in [
        (lambda: example("dyck2") & example("dyck3"), "a pda and a pda cannot be combined"),
        (lambda: example("anbn") | example("dyck2"), "a counter and a pda cannot be combined"),
        (lambda: ~example("flip-flop"), "this machine has outputs"),
        (example("anbn").minimized, "only a finite machine"),
    ]:
        with pytest.raises(hardwire.HardwireError, match=cause):
            refused()
    with pytest.raises(TypeError):
        example("parity") & 1
