"""One table of languages on every target that takes them: in stock torch, and by proof."""

import json
import random
import runpy
from pathlib import Path

import pytest
import torch

import hardwire
from hardwire.automata.analysis.regular import minimize
from hardwire.compiler.driver import compile_machine
from hardwire.verify import verify

from support import naive
from support.common import DTYPES, ROOT, assert_agrees, compiled, example, slow, strings_up_to
from support.languages import EVERY, LANGUAGES, PAIRS


def assert_right(language, stock, to=None, dtype="float32", seed=None):
    machine = hardwire.parse(language.text)
    network = hardwire.compile(machine, to, dtype=dtype)
    network = network if seed is None else hardwire.scramble(network, seed)[0]
    assert_agrees(language, stock(network))
    verdict = verify(machine, network, method="prove")
    assert verdict.verdict == "proved", verdict.detail
    assert (verdict.max_length or 10**6) >= min(10**6, network.metadata.max_length or 10**6)
    return network


@pytest.mark.parametrize(("name", "target"), PAIRS)
def test_the_table_of_languages(name, target, stock):
    assert_right(LANGUAGES[name][0], stock, target)


@pytest.mark.parametrize(("name", "target"), [*PAIRS[::2], *(slow(*p) for p in PAIRS[1::2])])
def test_the_table_scrambled_and_in_every_dtype(name, target, stock):
    number = PAIRS.index((name, target))
    assert_right(LANGUAGES[name][0], stock, target, DTYPES[number % 4], seed=number)


@pytest.mark.parametrize("name", LANGUAGES)
def test_the_table_is_not_trivial_and_omits_no_target(name):
    language, targets = LANGUAGES[name]
    assert {language.accepts(s) for s in strings_up_to(language.alphabet, 6)} == {True, False}
    for target in set(EVERY).difference(targets):
        with pytest.raises(hardwire.HardwireError, match=f"--to {' or '.join(targets)}"):
            hardwire.compile(hardwire.parse(language.text), target)


@pytest.mark.parametrize("seed", [*range(1, 5), *map(slow, range(5, 10))])
@pytest.mark.parametrize("target", ["lstm", "relu"])
def test_general_counter_machines(seed, target, stock):
    network = assert_right(naive.random_general_counter(seed), stock, target)
    assert (network.metadata.max_length or 10**6) >= 10**6


@pytest.mark.parametrize("seed", range(15))
def test_bounded_pdas(seed, stock):
    assert_right(naive.random_bounded_pda(seed), stock, EVERY[seed % 5])


@pytest.mark.parametrize("target", ["srnn", "gru", "lstm"])
def test_the_thirtieth_symbol_from_the_end(target, stock):
    assert len(assert_right(naive.Pattern("[ab]*a[ab]{29}"), stock, target).units) == 32


@pytest.mark.parametrize("target", ["srnn", "lstm"])
def test_dyck_8_5_fits_a_shift_register(target, stock):
    language = naive.dyck(8, 5)
    network = hardwire.compile(hardwire.parse(language.text), target)
    assert len(network.units) <= 49
    rng, strings = random.Random(0), []
    for depth in [4, 5, 6] * 20:
        kinds = rng.choices(range(8), k=depth)
        whole = [f"o{n}" for n in kinds] + [f"c{n}" for n in reversed(kinds)]
        strings += [whole * 2, [*whole[:-1], f"c{rng.randrange(8)}"]]
    assert stock(network).accepts(strings) == list(map(language.accepts, strings))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["srnn", "lstm"])
def test_dyck_8_5_is_proved(target):
    machine = hardwire.parse(naive.dyck(8, 5).text)
    verdict = verify(machine, hardwire.compile(machine, target), method="prove", time=3600)
    assert (verdict.verdict, verdict.max_length) == ("proved", None)


def test_equivalent_states_take_no_more_units():
    moves = "".join(f"q{n} -> q{n} on 0\nq{n} -> q{(n + 1) % 6} on 1\n" for n in range(6))
    machine = hardwire.parse(f"dfa d\nalphabet 0 1\nstart q0\naccept q1 q3 q5\n{moves}")
    assert len(hardwire.compile(machine).units) == len(compiled("parity").units)


def test_a_product_has_fewer_units_than_states():
    machine = hardwire.parse(LANGUAGES["product"][0].text)
    assert len(hardwire.compile(machine).units) < len(minimize(machine).states)


@pytest.mark.parametrize(("name", "target"), PAIRS[::3])
def test_no_logit_is_within_the_margin(name, target):
    network, margin = compile_machine(hardwire.parse(LANGUAGES[name][0].text), target)
    symbols = torch.tensor(random.Random(0).choices(range(len(network.alphabet)), k=1200))
    logits = network.to_torch()(symbols.reshape(200, 6), torch.arange(200) % 7)
    assert logits.abs().min() >= margin * 0.999 > 0


@pytest.mark.parametrize("name", ["tomita3", "anb2n"])
def test_the_key_says_what_each_scrambled_unit_is(name, cli):
    for output in ("again.safetensors", "n.safetensors"):
        status, out, _ = cli("compile", f"example:{name}", "--scramble", 7, "-o", output)
    assert (status, "margin" in out, "\nproved in float32" in out) == (0, True, True)
    assert Path("n.safetensors").read_bytes() == Path("again.safetensors").read_bytes()
    key = json.loads(Path("n.safetensors.key.json").read_text())["units"]
    plain, hidden = compiled(name), hardwire.load("n.safetensors")
    assert not set(plain.units) & set(hidden.units)
    assert sorted(unit["name"] for unit in key if not unit["distractor"]) == sorted(plain.units)
    assert ({u["sign"] for u in key}, {u["distractor"] for u in key}) == ({1, -1}, {True, False})

    inputs = torch.eye(2)[[0, 0, 1, 1, 1, 0]]
    states = []
    for network in (plain, hidden):
        module = network.to_torch()
        states.append(
            module.rnn(inputs, (module.h0, module.c0) if example(name).counters else None)[0]
        )
    columns = [plain.units.index(unit["name"]) for unit in key]
    signs = torch.tensor([unit["sign"] for unit in key])
    torch.testing.assert_close(states[0][:, columns] * signs, states[1])


def test_the_documented_table_is_current():
    table = runpy.run_path(str(ROOT / "docs/units.py"))["table"]()
    assert table in (ROOT / "docs/constructions.md").read_text("utf-8")
