"""What is proved, and how far."""

import math
import random
import re
from dataclasses import replace

import pytest
import torch

import hardwire
from hardwire.experiments.claims.instances import textbook_counter
from hardwire.networks.metadata import Hints, Link
from hardwire.verify import verify
from hardwire.verify.checker.certificate import Rejected
from hardwire.verify.checker.rules.registry import CHECKERS

from support.common import DTYPES, EXAMPLES, ROOT, compiled, edited, example, slow
from support.naive import RANDOM
from support.wrong import Trials, try_mutants


def reach(machine, network, **options):
    length = verify(machine, network, method="prove", **options).max_length
    return math.inf if length is None else length


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_are_proved(name, dtype):
    verdict = verify(example(name), compiled(name, dtype=dtype))
    assert (verdict.verdict, verdict.dtype) == ("proved", dtype)
    assert (verdict.max_length is None) == (example(name).kind != "counter")
    page = (ROOT / "docs/proved-lengths.md").read_text()
    row = re.search(rf"^\|[^|]* {name}(?:,[^|]*)? \| (.*) \|$", page, re.M)
    documented = row[1].split(" | ")[DTYPES.index(dtype)]
    assert documented == ("all" if verdict.max_length is None else f"{verdict.max_length:,}")


@pytest.mark.parametrize("name", ["tomita3", "anbn", "anbncn", "dyck2", "marked-palindrome"])
def test_examples_are_proved_in_the_reals(name):
    verdict = verify(example(name), compiled(name), dtype="real")
    assert (verdict.verdict, verdict.dtype) == ("proved", "real")
    # No real gate is exact, so memory always drifts in the end.
    assert (verdict.max_length is None) == (name == "tomita3")


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("kind", RANDOM)
def test_random_machines_are_proved(kind, seed):
    machine = hardwire.parse(RANDOM[kind](seed).text)
    assert reach(machine, hardwire.compile(machine)) >= (10**6 if kind == "counter" else math.inf)


@pytest.mark.parametrize("target", ["lstm", "stack-rnn"])
def test_regular_machines_are_proved_on_every_target(target):
    assert reach(example("decimal"), compiled("decimal", target)) == math.inf


def test_float32_is_proved_as_far_as_it_counts():
    assert 2**22 <= reach(example("anbn"), compiled("anbn")) < 2**24


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["anbn", "dyck1"])
def test_the_16_bit_bounds_are_tight(name, dtype):
    machine, network = example(name), compiled(name, dtype=dtype)
    length, (up, down) = reach(machine, network), machine.alphabet
    climbs = [length // 2, length // 2 + 1, length, length + 1, 2 * length]
    trials = Trials(machine, 4, [[up] * n + [down] * (4 * length - n) for n in climbs])
    assert length < trials.first_error(network) <= 4 * length


@pytest.mark.parametrize("gain", [7, slow(10)])
def test_a_textbook_counter_is_proved_near_to_where_it_fails(gain):
    network = textbook_counter(gain)
    trials = Trials(example("anbn"), 6, [["a"] * n + ["b"] * (700 - n) for n in range(350)])
    fails = trials.first_error(network)
    assert fails / 4 <= reach(example("anbn"), network) < fails
    verdict = verify(example("anbn"), network, method="prove")
    assert (verdict.verdict, "drift" in verdict.detail) == ("unknown", True)
    assert verify(example("anbn"), network, max_length=fails // 4).verdict == "proved"


def long_trials(name):
    machine, rng = example(name), random.Random(0)
    if machine.kind == "dfa":
        return [rng.choices(machine.alphabet, [1, 4**n], k=60) for n in range(-3, 4)]
    up, down = machine.alphabet[:2]
    length = 1200 if machine.kind == "counter" else 48
    climbs = {length // 2**n for n in range(1, 8)} | {length // 3}
    return [[up] * n + [down] * (length - n) for n in sorted(climbs)] + [[up, down] * (length // 2)]


@pytest.mark.parametrize(
    ("name", "dtype", "count"),
    [
        ("parity", "float32", 1100),
        ("tomita3", "float32", 300),
        ("tomita4", "bfloat16", 200),
        ("anbn", "float32", 120),
        ("flare/majority", "float32", 40),
        ("dyck1", "float16", 50),
        ("dyck1", "float64", 30),
        ("dyck2", "float32", 160),
    ],
)
@pytest.mark.parametrize("share", [0.15, slow(1)])
def test_no_mutant_is_proved_past_an_error(name, dtype, count, share):
    count = max(20, int(count * share))
    machine, rng = example(name), random.Random(name)
    trials = Trials(machine, 16 // len(machine.alphabet), long_trials(name))
    proved, erring = try_mutants(machine, compiled(name, dtype=dtype), trials, rng, count)
    assert min(proved, erring) > count / 20


@pytest.mark.parametrize("seed", [*range(6), *map(slow, range(6, 12))])
@pytest.mark.parametrize("kind", RANDOM)
def test_a_network_is_not_proved_for_a_machine_one_move_off(kind, seed):
    naive, rng = RANDOM[kind](seed), random.Random(seed)
    network = hardwire.compile(hardwire.parse(naive.text))
    source, symbol, guards, target, actions = naive.moves.pop(rng.randrange(len(naive.moves)))
    naive.moves += [(source, symbol, guards, target, actions[1:])] if actions else []
    machine = hardwire.parse(naive.text)
    found = verify(machine, network, method="enumerate", max_length=8)
    if found.counterexample is not None:
        assert reach(machine, network) < len(found.counterexample)


def chain(length):
    moves = "".join(f"q{i} -> q{i + 1} on a\n" for i in range(length))
    return hardwire.parse(f"dfa chain\nalphabet a b\nstart q0\naccept q{length}\n{moves}")


def test_unknown_says_where_and_how_far():
    verdict = verify(chain(70), hardwire.compile(chain(90)), method="prove")
    assert (verdict.verdict, verdict.max_length) == ("unknown", 69)
    assert "the output may be wrong in state q70" in verdict.detail


def test_a_proof_may_start_past_an_error():
    both = hardwire.parse(str(chain(5)) + "accept q1")
    network = hardwire.compile(chain(5))
    assert [verify(both, network, method="prove", min_length=n).verdict for n in (1, 2)] == [
        "unknown",
        "proved",
    ]


def test_hints_are_neither_needed_nor_believed():
    network = compiled("anbncn")
    for links in (
        (),
        tuple(Link(link.cell, "ab", 1, link.offset) for link in network.metadata.hints.links),
    ):
        metadata = hardwire.networks.metadata.msgspec.structs.replace(
            network.metadata, hints=Hints(links)
        )
        assert reach(example("anbncn"), replace(network, metadata=metadata)) == 2**24 - 1

    def leak(tensors):
        tensors["rnn.bias_ih_l0"][2 * len(network.units) - 1] = 12

    assert reach(example("anbncn"), edited(network, leak)) < 1000


def test_a_sum_that_may_overflow_is_not_proved():
    def amplify(tensors):
        for name in ("rnn.weight_hh_l0", "rnn.weight_ih_l0", "rnn.bias_ih_l0"):
            tensors[name] *= 1024

    verdict = verify(
        example("parity"), edited(compiled("parity", dtype="float16"), amplify), method="prove"
    )
    assert (verdict.verdict, "overflow" in verdict.detail) == ("unknown", True)


def test_nothing_is_proved_unless_the_checker_passes(monkeypatch):
    def refuse(*_):
        raise Rejected("no")

    for checker in CHECKERS.values():
        monkeypatch.setattr(checker, "check", refuse)
    assert verify(example("parity"), compiled("parity"), method="prove").verdict == "unknown"


def test_auto_falls_back_to_enumeration():
    assert verify(example("tomita5"), compiled("parity")).verdict == "refuted"
    assert verify(example("anbn"), textbook_counter(4.5), max_length=8).verdict == "checked"


def test_a_gru_is_not_proved_on_one_order_of_its_candidates_terms():
    """2^29 + 16 - 2^29 is 16 as torch adds it, and 0 as ONNX's formula does."""
    gru, readout = (
        torch.nn.GRU(2, 1).requires_grad_(False),
        torch.nn.Linear(1, 1).requires_grad_(False),
    )
    gru.weight_hh_l0[:], readout.weight[:], readout.bias[:] = 0, 1, -0.5
    gru.weight_ih_l0[:] = torch.tensor([[0], [0], [2.0**29]])
    gru.bias_ih_l0[:] = torch.tensor([128, -128, -(2.0**29)])
    gru.bias_hh_l0[:] = torch.tensor([0, 0, 16])
    anything = hardwire.parse("dfa anything\nalphabet 0 1\nstart q\naccept q\nq -> q on any")
    assert hardwire.from_torch(gru, readout).accepts("1")
    assert reach(anything, hardwire.from_torch(gru, readout), min_length=1) == 0
    gru.weight_ih_l0[2], gru.bias_ih_l0[2] = 8, -8
    assert reach(anything, hardwire.from_torch(gru, readout), min_length=1) == math.inf


def test_a_start_token_that_overflows_is_unknown():
    rnn, readout = torch.nn.RNN(3, 1).half().requires_grad_(False), torch.nn.Linear(1, 1).half()
    rnn.weight_ih_l0[:], rnn.bias_ih_l0[:] = 60_000, 60_000
    assert reach(example("parity"), hardwire.from_torch(rnn, readout, before=[2])) == -1
