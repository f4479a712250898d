"""A compiled network is proved to the length in its metadata, and an `unknown` says why."""

import random
from dataclasses import replace

import msgspec
import pytest

import hardwire
from hardwire.verify import verify

from support.common import compiled, example, slow

pytestmark = pytest.mark.filterwarnings("ignore:.*unreachable")

HEAD = "counter m\nalphabet a b\ncounters m n\nstart p\n"
CASES = {
    "a counter that is never tested takes long steps": (
        "accept p if n == 0\np -> p on a do n += 1, m += 3\np -> p on b do n -= 1"
    ),
    "a move that cannot accept takes long steps": (
        "accept p if n == 0\np -> p on a do n += 1\np -> p on b if n > 0 do n -= 1\n"
        "p -> q on b if n == 0 do n -= 3"
    ),
    "a counter lags, and no test tells its values apart": (
        "accept p\np -> p on a do n -= 1\np -> q on b if n == 0 do n -= 1\n"
        "p -> q on b if n != 0 do n -= 1\nq -> p on a do n += 1"
    ),
    "nothing is counted, but a control unit's cell seems to count": (
        "accept p\np -> p on a do n = 0, n -= 2"
    ),
    "the readout tests two counters that lag": (
        "accept p if m != 0 and n > 0\naccept p if m == 0 and n < 0\n"
        "p -> p on a do m += 2, n += 2\np -> p on b do m -= 2, n -= 1"
    ),
}


def random_machine(seed):
    rng = random.Random(seed)
    states, step = "pqr"[: rng.randint(1, 3)], rng.randint(1, 3)

    def tests(most):
        chosen = rng.sample("mn", rng.randint(0, most))
        guards = " and ".join(f"{c} {rng.choice(['==', '!=', '>', '<'])} 0" for c in chosen)
        return guards and f" if {guards}"

    def actions():
        done = []
        for counter in "mn":
            done += [f"{counter} = 0"] * (rng.random() < 0.1)
            if amount := rng.randint(-step, step):
                done.append(f"{counter} {'+=' if amount > 0 else '-='} {abs(amount)}")
        return " do " + ", ".join(done) if done else ""

    lines = [f"accept {rng.choice(states)}{tests(2)}" for _ in range(rng.randint(1, 2))]
    for state in states:
        for symbol in "ab":
            counter = rng.choice("mn")
            for sign in rng.choice([[""], [""], ["==", "!="], ["==", ">", "<"], [">"]]):
                guard = sign and f" if {counter} {sign} 0"
                lines.append(f"{state} -> {rng.choice(states)} on {symbol}{guard}{actions()}")
    return hardwire.parse(HEAD + "\n".join(lines))


def assert_proved(machine, network):
    verdict = verify(machine, network, method="prove", time=600)
    assert verdict.verdict == "proved", f"{machine}\n{verdict}"


@pytest.mark.parametrize("to", ["lstm", "relu"])
@pytest.mark.parametrize("case", CASES)
def test_each_cause_of_a_short_proof(case, to):
    machine = hardwire.parse(HEAD + CASES[case])
    assert_proved(machine, hardwire.compile(machine, to, dtype="bfloat16"))


@pytest.mark.parametrize("seed", [0, 1, *map(slow, range(2, 40))])
@pytest.mark.parametrize(("to", "dtype"), [("lstm", "bfloat16"), ("relu", "float16")])
def test_random_counter_machines(to, dtype, seed):
    machine = random_machine(seed)
    assert_proved(machine, hardwire.compile(machine, to, dtype=dtype))


def test_a_condition_that_the_dtype_could_round_wrong_is_refused():
    moves = "p -> p on a do k += 1, m += 1\np -> p on b do m -= 1, n += 1"
    text = HEAD.replace("m n", "k m n") + f"accept p if k == 0 and m == 0 and n == 0\n{moves}"
    machine = hardwire.parse(text)
    with pytest.raises(hardwire.HardwireError, match="3 counters: too many in bfloat16"):
        hardwire.compile(machine, "lstm", dtype="bfloat16")
    assert_proved(machine, hardwire.compile(machine, "lstm", dtype="float16"))


def test_an_unknown_says_why():
    network = compiled("anbn", "relu", "bfloat16")
    hopeful = replace(network, metadata=msgspec.structs.replace(network.metadata, max_length=999))
    for verdict in (
        verify(example("anbn"), network, method="prove", max_length=999),
        verify(example("anbn"), hopeful, method="prove"),
        verify(example("parity"), compiled("parity"), method="search", max_length=40),
    ):
        assert verdict.verdict == "unknown"
        assert verdict.detail
