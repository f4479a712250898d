"""Machines with outputs: their specs, their runs and their comparison."""

import pytest

import hardwire
from hardwire.automata.analysis.regular import minimize, shortest_difference

from support.common import strings_up_to
from support.transducers import MEMORIES, random_transducer

pytestmark = pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")


@pytest.mark.parametrize("emits", [False, True])
@pytest.mark.parametrize("memory", MEMORIES)
def test_outputs_agree_with_a_naive_interpreter(memory, emits):
    for seed in range(8):
        naive = random_transducer(memory, emits, seed)
        machine = hardwire.parse(naive.text)
        assert hardwire.parse(str(machine)) == machine
        forms = [machine, *([minimize(machine)] if machine.is_finite else [])]
        for string in strings_up_to(naive.alphabet, 3):
            assert {form.output(string) for form in forms} == {naive.output(string)}


@pytest.mark.parametrize("emits", [False, True])
def test_a_witness_is_a_shortest_judged_difference(emits):
    for seed in range(15):
        naive, changed = (random_transducer("finite", emits, seed) for _ in "ab")
        changed.values[-1] = changed.outputs[changed.values[-1] == changed.outputs[0]]
        first, second = hardwire.parse(naive.text), hardwire.parse(changed.text)
        assert shortest_difference(first, minimize(first)) is None
        strings = strings_up_to(naive.alphabet, 4)
        known = next((s for s in strings if naive.output(s) not in (None, changed.output(s))), None)
        witness = shortest_difference(first, second)
        assert witness == known or (known is None and len(witness) > 4)


def test_empty_moves_may_lead_to_an_output():
    machine = hardwire.parse(
        "pda p\nalphabet a b\noutputs flat deep\nstart p\noutput flat f\n"
        "output deep p if not empty\n"
        "p -> f on eps if empty\np -> p on a do push x\np -> p on b do pop"
    )
    assert [machine.output(s) for s in ["", "a", "a b", "b"]] == ["flat", "deep", "flat", None]


@pytest.mark.parametrize(
    ("kind", "body", "message", "lines"),
    [
        ("moore", "output z p", "unknown output z", [6]),
        ("mealy", "p -> p on b do emit z", "unknown output z", [6]),
        ("moore", "output x r", "unknown state r", [6]),
        ("moore", "output x", "an output and its states", [6]),
        ("moore", "output x p\noutput y p", "two outputs can both apply", [6, 7]),
        ("moore", "accept p", "has no `accept`", [6]),
        ("moore", "p -> p on b do emit x", "only a mealy or", [6]),
        ("mealy", "output x p", "only a moore or", [6]),
        ("mealy", "p -> p on b do emit x, emit y", "emits one output", [6]),
        ("mealy", "p -> p on a do emit x", "two moves can both apply", [5, 6]),
        ("dfa", "", "only a moore or", [3]),
        ("counter", "counters n\noutput x p if n != 0\noutput y p if n > 0", "two outputs", [7, 8]),
        (
            "counter",
            "counters n\noutput x p if n > 0\np -> p on b do emit y",
            "two outputs",
            [7, 8],
        ),
        (
            "pda",
            "output x p if not empty\noutput y p\np -> p on b do push s",
            "two outputs",
            [6, 7],
        ),
        ("pda", "output x p\noutput y q\np -> q on eps", "two outputs", [8, 6]),
        ("pda", "p -> q on a", "must be deterministic", [5, 6]),
        ("pda", "p -> q on eps\nq -> q on a", "must be deterministic", [5, 6]),
    ],
)
def test_bad_outputs_are_refused_with_their_place(kind, body, message, lines):
    with pytest.raises(hardwire.HardwireError, match=message) as caught:
        hardwire.parse(f"{kind} m\nalphabet a b\noutputs x y\nstart p\np -> p on a\n{body}")
    assert [place.line for place in caught.value.places] == lines
