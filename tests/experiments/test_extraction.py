"""`extract`."""

import json
import sys

import pytest
import torch

import hardwire
from hardwire.experiments.extraction import extract
from hardwire.verify import verify

from support import naive
from support.common import compiled, example, strings_up_to


@pytest.mark.parametrize("seed", range(3))
def test_a_scrambled_networks_dfa_comes_back_proved(seed):
    oracle = naive.random_dfa(seed)
    network, _ = hardwire.scramble(hardwire.compile(hardwire.parse(oracle.text)), seed)
    found = extract(network)
    assert (found.verdict.verdict, found.verdict.max_length, found.stopped) == ("proved", None, "")
    assert all(
        found.machine.accepts(s) == oracle.accepts(s) for s in strings_up_to(oracle.alphabet, 4)
    )
    assert len(found.machine.states) <= len(oracle.states)


def test_the_command_writes_or_prints_a_spec(cli):
    compiled("tomita4", "gru").save("net.pt")
    status, out, _ = cli("extract", "net.pt", "-o", "net.machine")
    assert (status, out.split("\n")[0][:33]) == (0, "wrote net.machine: dfa; states: 3")
    assert verify(example("tomita4"), hardwire.load("net.machine")).verdict == "proved"
    assert hardwire.parse(cli("extract", "net.pt")[1]) == hardwire.load("net.machine")
    answer = json.loads(cli("extract", "net.pt", "--json")[1])
    assert (answer["verdict"], answer["machine"]) == ("proved", str(hardwire.load("net.machine")))


def test_a_counter_is_never_called_equal_to_a_dfa(cli):
    compiled("anbn").save("net.pt")
    status, out, error = cli("extract", "net.pt", "--max-states", 3, "-o", "net.machine")
    assert (status, "refuted" in out, "more than 3 states" in error) == (1, True, True)
    assert verify(hardwire.load("net.machine"), compiled("anbn")).verdict == "refuted"
    found = extract(compiled("anbn"), max_length=4)
    assert (bool(found.verdict), found.machine.accepts("a^2 b^2")) == (True, True)
    assert found.verdict.max_length < 6


def test_no_time_establishes_nothing():
    with pytest.raises(hardwire.HardwireError, match="no hypothesis was made: the time ran out"):
        extract(compiled("parity"), time=0)


def test_refusals(cli, monkeypatch):
    hardwire.from_torch(torch.nn.GRU(2, 2), torch.nn.Linear(2, 3), head="next").save("next.pt")
    assert "takes the head `accept`" in cli("extract", "next.pt")[2]
    assert "expected a network" in cli("extract", "example:parity")[2]
    compiled("parity").save("net.pt")
    monkeypatch.setitem(sys.modules, "aalpy.learning_algs", None)
    assert 'pip install ".[aalpy]"' in cli("extract", "net.pt")[2]
