"""The rule for Transformers proves the compiled ones, and never a wrong one past its error."""

import json
import random
from dataclasses import replace
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from torch import nn

import hardwire
from hardwire.automata.analysis.heights import with_height_counted
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.metadata import Attention
from hardwire.networks.runtime import Runtime
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.certificate import Averages, Register
from hardwire.verify.checker.domains.boxes import Box
from hardwire.verify.checker.rules import uniform_attention
from hardwire.verify.checker.setting import Setting
from hardwire.verify.selftest.attention import attention_probes
from hardwire.verify.specification import Question

from support.common import ROOT, edited, strings_up_to
from support.counting_languages import (
    LANGUAGES,
    machine,
    near_boundary,
    parsed,
    shuffle,
    transformer,
)
from support.wrong import mutant

FOUR = ["majority", "equal counts", "dyck1", "anbn"]


def reach(key, network, **options):
    return verify(key, network, method="prove", **options).max_length


def first_error(network, strings, labels):
    answers = Runtime(network).accepts(strings)
    wrong = [len(s) for s, a, b in zip(strings, answers, labels, strict=True) if a != b]
    return min(wrong, default=np.inf)


@pytest.mark.parametrize("name", LANGUAGES)
def test_proved_past_length_1000(name):
    verdict = verify(machine(name), transformer(name), method="prove")
    assert verdict.verdict == "proved"
    assert verdict.max_length >= transformer(name).metadata.max_length >= 1000


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_proved_as_far_as_compiled_in_other_dtypes(dtype):
    assert verify(machine("anbn"), transformer("anbn", dtype), method="prove").verdict == "proved"


def test_a_length_past_the_proof_is_unknown():
    verdict = verify(machine("majority"), transformer("majority"), method="prove", max_length=5000)
    assert verdict.verdict == "unknown"
    assert 2000 < verdict.max_length < 2897  # from there N * N roundoffs pass half a count
    assert reach(machine("majority"), transformer("majority"), dtype="real") > 5000


def test_the_commands(cli):
    status, out, _ = cli("compile", "example:dyck1", "--to", "transformer", "-o", "n.pt")
    assert (status, "proved in float32 for lengths 0 to 2," in out) == (0, True)
    assert cli("run", "n.pt", "", "(())", ")(")[1].split() == ["accept", "accept", "reject"]
    files = "example:dyck1", "n.pt"
    assert cli("verify", *files, "--method", "enumerate", "--max-length", 8)[0] == 0
    assert cli("verify", *files, "--proof", "p")[0] == 0
    status, out, _ = cli("check-proof", "p", *files, "--z3", "--smt-lib", "o.smt2")
    assert (status, "z3 agrees" in out) == (0, True)
    assert "the means of layer 1 are bounded" in Path("o.smt2").read_text()
    flags = "--to", "transformer", "--mask", "none", "-o", "n.pt"
    status, _, err = cli("compile", "example:anbn", *flags)
    assert (status, "a b is accepted and its permutation b a is not" in err) == (2, True)


def leaky(name, symbol, by):
    """One symbol counts for slightly more than it should, so only long strings go wrong."""

    def leak(tensors):
        tensors["layers.0.attention.in_proj_weight"][:, symbol] *= 1 + by

    return edited(transformer(name), leak)


@pytest.mark.parametrize("name", FOUR)
def test_a_slow_leak_is_proved_only_short_of_its_error(name):
    network = leaky(name, 1, 1 / 50)
    strings = [tuple(LANGUAGES[name].member(n)) for n in range(0, 80, 2)]
    error = first_error(network, strings, map(machine(name).accepts, strings))
    assert 10 < reach(machine(name), network) < error < 80


@pytest.mark.parametrize(
    ("name", "n"),
    [("equal counts", 10), *(pytest.param(name, 300, marks=pytest.mark.slow) for name in FOUR)],
)
def test_search_refutes_a_leak(name, n):
    network = leaky(name, 1, 1 / (2 * n - 1))
    verdict = verify(machine(name), network, method="search", time=600)
    assert verdict.verdict == "refuted"
    assert n < reach(machine(name), network) < len(verdict.counterexample) <= 2 * n + 30


def try_mutants(name, count, length, dtype="float32"):
    rng, key = random.Random(name), machine(name)
    strings = strings_up_to(key.alphabet, 8 - len(key.alphabet))
    strings += [tuple(s) for n in (20, length) for s in near_boundary(name, n, rng, 6)]
    labels, proved, erring = [LANGUAGES[name].has("".join(s)) for s in strings], 0, 0
    for _ in range(count):
        network = transformer(name, dtype)
        for _ in range(rng.choice([1, 2, 8])):  # most single changes are to weights that are idle
            network = mutant(network, rng)
        verdict = verify(key, network, method="prove")
        error = first_error(network, strings, labels)
        assert verdict.max_length < error
        proved, erring = proved + (verdict.verdict == "proved"), erring + (error < np.inf)
    print(f"{name}, {dtype}: of {count} mutants {proved} are proved and {erring} err")
    assert proved
    assert erring


@pytest.mark.parametrize("name", ["equal counts", "anbn"])
def test_mutants_are_never_proved_past_an_error(name):
    try_mutants(name, 10, 100)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", [*FOUR, "anbncn", "x only off the level"])
def test_many_mutants_are_never_proved_past_an_error(name, dtype):
    try_mutants(name, 80, 1000 if dtype == "float32" else 26, dtype)


def random_machine(rng):
    """Small, and mostly of a shape that compiles: forward arrows, and steps by symbol."""
    states, counters = "pqr"[: rng.randint(1, 3)], "mn"[: rng.randint(1, 2)]
    steps = {s: [rng.choice([-2, -1, -1, 0, 1, 1]) for _ in counters] for s in "ab"}

    def guard(chance):
        tests = (f"{c} {rng.choice(['==', '!=', '>', '<'])} 0" for c in counters)
        chosen = [test for test in tests if rng.random() < chance]
        return " if " + " and ".join(chosen) if chosen else ""

    lines = [f"counter c; alphabet a b; counters {' '.join(counters)}; start p"]
    lines += [f"states {' '.join(states)}"] + [f"accept {q}{guard(0.6)}" for q in states[-2:]]
    for n, state in enumerate(states):
        for symbol in rng.sample("ab", rng.choice([1, 2, 2, 2])):
            amounts = (step + (rng.random() < 0.1) for step in steps[symbol])
            actions = ", ".join(
                f"{c} {'-' if by < 0 else '+'}= {abs(by)}"
                for c, by in zip(counters, amounts, strict=True)
            )
            lines.append(
                f"{state} -> {rng.choice(states[n:])} on {symbol}{guard(0.2)} do {actions}"
            )
    return parsed(";".join(lines))


@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.slow)])
def test_random_machines_are_right_and_proved_but_not_against_each_other(count):
    rng, strings, done = random.Random(0), strings_up_to("ab", 7), []
    for _ in range(count):
        key = random_machine(rng)
        labels = list(map(key.accepts, strings))
        for network in done[-2:]:
            assert reach(key, network) < first_error(network, strings, labels)
        try:
            done.append(hardwire.compile(key, "transformer"))
        except hardwire.HardwireError:
            continue
        assert first_error(done[-1], strings, labels) == np.inf, key
        assert reach(key, done[-1]) >= 1000, key
    assert len(done) > count / 2


def test_a_stack_of_one_symbol_is_read_as_its_height():
    rng, strings, counted = random.Random(0), strings_up_to("ab", 5), 0
    guards = ["", "", " if empty", " if not empty", " if top == x", " if top != x", " if top != y"]
    actions = ["push x", "push x, push x", "pop", "pop, push x", "push x, pop", "pop, pop"]
    for _ in range(40):
        moves = (
            f"{q} -> {rng.choice('pq')} on {s}{rng.choice(guards)} do {rng.choice(actions)}"
            for q, s in ["pa", "pb", "qa", "qb", "qb"][: rng.choice([4, 5])]
        )
        key = parsed(
            f"pda s; alphabet a b; start p; accept q{rng.choice(guards)};{';'.join(moves)}"
        )
        counter = with_height_counted(key)
        counted += counter.kind == "counter"
        assert list(map(counter.accepts, strings)) == list(map(key.accepts, strings)), key
    assert 10 < counted < 40


@pytest.mark.parametrize("name", ["dyck1", "unequal counts"])
def test_the_boxes_hold_what_torch_computes_from_any_weights(name):
    rng, key = np.random.default_rng(0), machine(name)

    def shake(tensors):
        for label, tensor in tensors.items():
            noise = rng.normal(size=tensor.shape) / 64
            noise[: len(tensor) // 3] *= "in_proj" not in label  # the queries stay 0
            tensor += noise

    network, causal = edited(transformer(name), shake), LANGUAGES[name].causal
    checker = uniform_attention.AverageChecker(
        Averages(9, [], [Register([1, -1], {})]),
        Setting(Question(key), network, DTYPES["float32"], False),
    )
    steps = (step for step in checker.steps() if getattr(step, "name", "") == "layers.1.mlp.2")
    boxes, module, streams = next(steps).outputs, network.to_torch(stepwise=True), []
    module.hidden.register_forward_hook(lambda _, __, x: streams.append(x.detach().numpy()))
    module(symbols := torch.tensor(list(product((0, 1), repeat=9))))
    for string, stream in zip(symbols.tolist(), streams[-1], strict=True):
        depths = np.cumsum([0, *(1 - 2 * s for s in string)])
        for at, token in enumerate([None, *(key.alphabet[s] for s in string)]):
            role = int(min(depths[: at + 1]) < 0) + int(min(depths[:at], default=0) < 0)
            role, depth = (role, depths[at]) if causal else (2 * (at > 0), depths[-1])
            rows = [
                row
                for row, s in enumerate(checker.situations)
                if (s.token, s.role) == (token, role) and s.ranges[0][0] <= depth <= s.ranges[0][1]
            ]
            assert rows
            assert Box(stream[at], stream[at]).within(boxes.at(rows)).all()


def test_the_mask_and_the_attention_are_judged():
    key, network = machine("dyck1"), transformer("dyck1")
    unmasked = msgspec.structs.replace(network.metadata, attention=Attention(1, False))
    assert reach(key, replace(network, metadata=unmasked)) == -1

    def attend(tensors):
        tensors["layers.0.attention.in_proj_weight"][[0, len(network.units)], 0] = 2**-20

    assert "not a plain mean" in verify(key, edited(network, attend), method="prove").detail
    assert reach(parsed(str(key).replace('"(" ")"', '")" "("')), network) > 1000


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"max_length": 3000}, "the output may be wrong"),
        ({"max_length": 2**53}, "cannot average that many"),
        ({"doomed": ["down"]}, "a doomed state accepts"),
        ({"registers": []}, "wrong number of registers"),
        ({"registers": [[[1], {}]]}, "wrong steps"),
        ({"registers": [[[1, -1], {}]]}, "the output may be wrong"),
        ({"registers": [[[1, -2], {}]]}, "no register follows n"),
        ({"registers": [[[1, -1], {"down": 1}]]}, "no register follows n"),
        ({"registers": [[[1, -1], {"up": 1, "down": 1}]]}, "shifted at first"),
        ({"registers": [[[1, -1], {}], [[0, 1], {"down": 1}]]}, "only a counter's"),
        ({"registers": [[[1, -1], {}], [[0, 2**60], {}]]}, "a step is too long"),
    ],
)
def test_a_forged_proof_is_rejected(change, why, tmp_path):
    frozen = ROOT / "tests" / "frozen"
    proof = json.loads((frozen / "proof-1-attended.json").read_text())
    proof["invariant"] |= change
    (tmp_path / "p").write_text(json.dumps(proof))
    network = hardwire.load(frozen / "network-1-attended.safetensors")
    with pytest.raises(hardwire.HardwireError, match=why):
        check_proof(tmp_path / "p", machine("anbn"), network)


@pytest.mark.parametrize("fault", ["averaging_error", "_OWN"])
def test_z3_notices_a_checker_that_forgets_rounding(fault, tmp_path, monkeypatch):
    key, network = machine("majority"), transformer("majority")
    monkeypatch.setattr(uniform_attention, fault, {"_OWN": -1e-8}.get(fault, lambda *_: 0))
    assert verify(key, network, method="prove", proof=tmp_path / "p")
    with pytest.raises(hardwire.HardwireError, match="z3 denies"):
        check_proof(tmp_path / "p", key, network, z3=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_proof_ends_before_a_runtime_that_rounds_every_addition_errs(dtype):
    """torch adds in float32, and is right far past the proof. This runtime may not be."""
    network, number = transformer("equal counts", dtype), DTYPES[dtype].storage.type
    column = network.units.index("(n + 0.5) / positions")
    a, b, start = network.tensors["layers.0.attention.in_proj_weight"][-len(network.units) :][
        column, :3
    ]

    def is_right(n):
        total = number(0)
        for value in [start, *[a] * n, *[b] * n]:
            total += value * number(1 / (2 * n + 1))
        return total > 0

    error = 2 * next(n for n in range(2000) if not is_right(n))
    assert reach(machine("equal counts"), network) < error


def test_selftest_notices_attention_that_leaks_through_its_mask(monkeypatch):
    def holds():
        return [
            all(((box.lo <= y.numpy()) & (y.numpy() <= box.hi)).all() for y in results)
            for _, _, box, results in attention_probes(DTYPES["float32"])
        ]

    def forward(self, *x, stock=nn.MultiheadAttention.forward, **options):
        for key in {"attn_mask", "key_padding_mask"} & options.keys():
            options[key] = torch.where(options[key] != 0, -80.0, 0.0)
        return stock(self, *x, **options)

    assert holds() == [True, True, True]
    monkeypatch.setattr(nn.MultiheadAttention, "forward", forward)
    assert holds() == [True, False, False]


@pytest.mark.slow
def test_a_shuffle_of_ten_is_proved_and_one_of_sixteen_is_refused():
    pairs = [s + s.upper() for s in "abcdefghijklmnop"]
    key = parsed(shuffle(pairs[:10]).source)
    assert reach(key, hardwire.compile(key, "transformer")) >= 1000
    with pytest.raises(hardwire.HardwireError, match="too many situations"):
        hardwire.compile(parsed(shuffle(pairs).source), "transformer")
