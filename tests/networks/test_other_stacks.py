"""The stacks of Joulin and Mikolov and of Grefenstette et al., against their equations."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

import hardwire
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify

from support.common import ROOT, edited, example, strings_up_to

WIDTH = 2


def linear(tensors, name, x):
    return tensors[f"{name}.weight"] @ x + tensors[f"{name}.bias"]


def gates(tensors, symbol, h, reading):
    driven = tensors["rnn.weight_ih_l0"][:, symbol] + tensors["rnn.bias_ih_l0"]
    recurrent = tensors["rnn.weight_hh_l0"] @ h + tensors["rnn.bias_hh_l0"]
    return driven + recurrent + linear(tensors, "stack.read", reading)


def joulin(tensors, symbols):
    h, stacks = tensors["h0"][0], [[-1.0] * 99 for _ in range(WIDTH)]
    for symbol in symbols:
        h = expit(gates(tensors, symbol, h, [s[i] for i in (0, 1) for s in stacks]))
        for k, s in enumerate(stacks):
            push, pop, stay = softmax(linear(tensors, "stack.action", h)[k::WIDTH])
            above = [expit(linear(tensors, "stack.value", h)[k]), *s]
            stacks[k] = [push * above[i] + pop * s[i + 1] + stay * s[i] for i in range(len(s) - 1)]
    return linear(tensors, "readout", h)[0]


def grefenstette(tensors, symbols):
    h, c, r, vectors, s = tensors["h0"][0], tensors["c0"][0], np.zeros(WIDTH), [], []
    for symbol in symbols:
        i, f, g, o = np.split(gates(tensors, symbol, h, r), 4)
        c = expit(f) * c + expit(i) * np.tanh(g)
        h = expit(o) * np.tanh(c)
        push, pop = expit(linear(tensors, "stack.action", h))
        s = [max(0, s[k] - max(0, pop - sum(s[k + 1 :]))) for k in range(len(s))] + [push]
        vectors.append(np.tanh(linear(tensors, "stack.value", h)))
        r = sum(min(s[k], max(0, 1 - sum(s[k + 1 :]))) * v for k, v in enumerate(vectors))
    return linear(tensors, "readout", h)[0]


ORACLES = {"joulin-stack": joulin, "grefenstette-stack": grefenstette}


def random_network(architecture):
    def scatter(tensors):
        rng = np.random.default_rng(0)
        tensors.update({name: rng.normal(0, 1.5, t.shape) for name, t in tensors.items()})

    return edited(
        fresh_network(Design(architecture, hidden=3, stack_width=WIDTH), ("a", "b"), 0), scatter
    )


@pytest.mark.parametrize("architecture", ORACLES)
def test_every_way_of_running_follows_the_equations(architecture):
    network, symbols = (
        random_network(architecture),
        np.random.default_rng(1).integers(2, size=(3, 13)),
    )
    expected = [
        [ORACLES[architecture](network.tensors, row[:n]) for n in range(14)] for row in symbols
    ]
    runtime = Runtime(network)
    assert runtime.prefixes(symbols, np.arange(14))[..., 0] == pytest.approx(np.array(expected))
    state = runtime.start(3)
    for column in symbols.T:
        state = runtime.step(state, np.arange(3), column)
    assert runtime.scores(state)[:, 0] == pytest.approx([row[-1] for row in expected])
    for stepwise in (False, True):
        logits = network.to_torch(stepwise)(torch.tensor(symbols), torch.tensor([0, 5, 13]))
        assert logits.tolist() == pytest.approx([expected[0][0], expected[1][5], expected[2][13]])


@pytest.mark.parametrize("architecture", ORACLES)
def test_a_stored_file_runs_and_is_searched(architecture, cli):
    path = ROOT / "tests" / "frozen" / f"network-1-{architecture}.safetensors"
    network, strings = hardwire.load(path), strings_up_to("ab", 4)
    logits = [ORACLES[architecture](network.tensors, [*map("ab".index, s)]) for s in strings]
    assert min(logits) < 0 < max(logits)
    assert cli("run", path, *map("".join, strings))[1].split() == [
        "accept" if logit > 0 else "reject" for logit in logits
    ]
    assert verify(example("anbn"), network, max_length=3).verdict == "checked"
    witness = verify(example("anbn"), network, method="search", min_length=20).counterexample
    logit = ORACLES[architecture](network.tensors, [*map("ab".index, witness)])
    assert (logit > 0) != example("anbn").accepts(witness)


@pytest.mark.parametrize("architecture", ORACLES)
def test_the_prover_declines_even_a_right_network(architecture):
    def always_accept(tensors):
        tensors["readout.weight"][:], tensors["readout.bias"][:] = 0, 1

    everything = hardwire.parse("dfa all\nalphabet a b\nstart q\naccept q\nq -> q on any")
    network = edited(random_network(architecture), always_accept).cast(DTYPES["float32"])
    verdict = verify(everything, network, method="prove")
    assert verdict.verdict == "unknown"
    assert "no rule" in verdict.detail
