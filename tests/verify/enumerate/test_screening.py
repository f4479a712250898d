"""Search and `run` on the kernels: whatever is close or wrong is decided by the stock module."""

import numpy as np
import pytest

from hardwire.experiments.claims.instances import textbook_counter
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify
from hardwire.verify.enumerate import screening
from hardwire.verify.enumerate.kernels import lanes

from support.common import compiled, edited, example, strings_up_to
from support.planted import accepting

STRINGS = np.random.default_rng(0).integers(2, size=(130, 70))
LENGTHS = np.arange(71)


@pytest.fixture
def kernels(monkeypatch):
    """Makes them seem free. Gives a list of functions through which their scores then pass."""

    def along(self, strings, measured):
        scores, slack = real(self, strings, measured)
        for change in changes:
            scores = change(scores)
        return scores, slack

    real, changes = lanes.Kernels.along, []
    monkeypatch.setattr(screening, "_LEAST_WORK", 0)
    monkeypatch.setattr(lanes.Kernels, "work", lambda *_: 0)
    monkeypatch.setattr(lanes.Kernels, "along", along)
    return changes


def screened(network, expected=None):
    """Which strings have exactly the stock module's scores, which here are marked."""

    def stock(strings, lengths):
        return Runtime(network).prefixes(strings, lengths) + 2.0**-40

    scores = screening.Screen(network, "ab", stock).along(STRINGS, LENGTHS, expected)
    return np.flatnonzero((scores != scores.astype(np.float32)).any((1, 2))).tolist()


def test_the_wrong_and_the_close_strings_are_run_again(kernels):
    assert screened(accepting()) == []
    expected = np.ones((130, 71, 1))
    expected[5, 70] = -1
    assert screened(accepting(), expected) == [5]
    score = Runtime(accepting()).whole(STRINGS[9:10]).item()
    assert 9 in screened(edited(accepting(), lambda t: t["readout.bias"].__isub__(score - 1e-6)))


def test_strings_on_which_rounding_grows_are_run_again(kernels):
    chaotic = edited(accepting(), lambda t: t["rnn.weight_hh_l0"].__imul__(300))
    assert len(screened(chaotic)) > 100


def test_run_takes_them_only_for_many_strings(kernels, cli, tmp_path):
    used, strings = [], strings_up_to("01", 8)
    kernels.append(lambda scores: used.append(len(scores)) or scores)
    compiled("tomita3").save("net.safetensors")
    assert (cli("run", "net.safetensors", "1100")[1], used) == ("accept\n", [])
    (tmp_path / "strings").write_text("".join("".join(string) + "\n" for string in strings))
    answers = (
        cli("run", x, "--file", "strings")[1] for x in ("net.safetensors", "example:tomita3")
    )
    assert next(answers) == next(answers)
    assert len(strings) in used


def test_search_finds_what_it_finds_on_the_stock_module(kernels, monkeypatch):
    used = []
    kernels.append(lambda scores: used.append(len(scores)) or scores)
    monkeypatch.setattr("hardwire.verify.search.schedule.beam", lambda *_: None)
    machine, network = example("anbn"), textbook_counter(7)
    stock = verify(machine, network, method="search", device="stock")
    assert (stock.verdict, used) == ("refuted", [])
    assert len(verify(machine, network, method="search").counterexample) == len(
        stock.counterexample
    )
    assert used
