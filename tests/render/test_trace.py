"""`trace`: its numbers are the stock modules', and it decodes only what is really there."""

import json
import random

import numpy as np
import pytest
import torch

import hardwire
from hardwire.base.names import quote
from hardwire.base.strings import format_string, parse_string
from hardwire.experiments.claims.instances import textbook_counter
from hardwire.render.plots import trace_figure
from hardwire.render.text import spell

from support.common import ROOT, compiled, edited, example


def test_activations_are_those_of_the_stock_module():
    torch.manual_seed(0)
    lstm, readout = torch.nn.LSTM(2, 3, num_layers=2), torch.nn.Linear(3, 1)
    trace = hardwire.trace(
        example("anbn"), hardwire.from_torch(lstm, readout), "a^30 b^30", rows=12
    )
    assert len(trace.steps) <= 12
    assert trace.units[3] == "layer 1 unit 0"
    for row, step in list(enumerate(trace.steps))[1:]:
        with torch.no_grad():
            _, (h, c) = lstm(torch.eye(2)[([0] * 30 + [1] * 30)[:step]])
            assert trace.scores[row] == pytest.approx(readout(h[1]).numpy(), abs=1e-6)
        assert trace.activations["hidden"][row] == pytest.approx(h.flatten().numpy(), abs=1e-6)
        assert trace.activations["cells"][row] == pytest.approx(c.flatten().numpy(), abs=1e-6)
        assert trace.configurations[row].counters == {"n": min(step, 60 - step)}


def test_a_bidirectional_network_is_run_on_each_prefix_alone():
    torch.manual_seed(0)
    gru, readout = torch.nn.GRU(2, 3, bidirectional=True), torch.nn.Linear(6, 1)
    trace = hardwire.trace(example("parity"), hardwire.from_torch(gru, readout), "1^99", rows=8)
    assert trace.to_json()["judged"] == len(trace.steps) <= 8
    assert "they were not run" in str(trace)
    for row, step in list(enumerate(trace.steps))[1:]:
        summary = gru(torch.eye(2)[[1] * step])[1].flatten().detach().numpy()
        assert trace.activations["summary"][row] == pytest.approx(summary, abs=1e-6)


@pytest.mark.parametrize("scrambled", [False, True])
@pytest.mark.parametrize(
    ("name", "string", "decoded"),
    [
        ("tomita3", "(1 1 0)^20 1 0 0 1", ["state"]),
        ("anbncn", "a^300 b^300 c^300", ["state", "counter ab", "counter bc"]),
        ("anb2n", "a^300 b^600", ["state", "counter n"]),
        ("dyck2", '("(" "[")^20 ("]" ")")^20', ["stack"]),
    ],
)
def test_a_compiled_network_decodes_to_its_machine(name, string, decoded, scrambled):
    network = hardwire.scramble(compiled(name), 1)[0] if scrambled else compiled(name)
    found = hardwire.trace(example(name), network, string, rows=30).to_json()
    assert [probe["reads"] for probe in found["probes"]] == decoded
    assert (found["first_error"], found["errors"]) == (None, 0)
    for row in found["steps"]:
        ours, theirs = row["machine"], row["network"]
        assert theirs["counters"] == pytest.approx(ours["counters"], abs=1e-3)
        assert theirs["stack"] == ours["stack"]
        assert "state" not in decoded or (theirs["state"],) == ours["states"]
        assert (theirs["on"] is None) == scrambled


def test_names_and_hints_are_not_believed():
    def forget(tensors):
        tensors["rnn.weight_ih_l0"][:] = 0

    trace = hardwire.trace(example("anbn"), edited(compiled("anbn"), forget), "aabb")
    assert trace.to_json()["probes"] == []
    assert "No probe could read: state, counter n." in str(trace)


def test_a_probe_needs_enough_prefixes_that_it_was_not_fitted_on():
    (probe,) = hardwire.trace(example("tomita2"), compiled("tomita2"), "10").to_json()["probes"]
    assert probe["held_out"] >= 24  # though the machine has one prefix of each length
    moves = "\n".join(f"q{n} -> q{n + 1} on any" for n in range(4))  # these leave 31 in all
    finite = hardwire.parse(f"dfa d\nalphabet a b\nstart q0\naccept q4\n{moves}")
    assert hardwire.trace(finite, hardwire.compile(finite), "ab").to_json()["probes"] == []


@pytest.mark.parametrize(
    ("name", "target", "symbol", "judged"),
    [("dyck1", "transformer", '"("', 11), ("dyck2", None, '"("', 11), ("anbn", None, "a", 31)],
)
def test_a_slow_network_is_run_on_the_start_of_a_string(
    name, target, symbol, judged, cli, monkeypatch
):
    monkeypatch.setattr("hardwire.render.tracing.SLOW_STEPS", 10)
    monkeypatch.setattr("hardwire.render.tracing.Pair.probes", [])
    compiled(name, target).save("net.safetensors")
    command = "trace", f"example:{name}", "net.safetensors", f"{symbol}^30"
    found = json.loads(cli(*command, "--json")[1])
    assert (found["length"], found["judged"], found["left_out"]) == (30, judged, 31 - judged)
    table = cli(*command, "--max-length", 20)[1]
    assert "Only the first 20 of 30 symbols were run." in table
    assert "Not run: the last 10 symbols" in table


def test_it_marks_where_a_drifting_counter_parts_from_the_machine():
    machine, network, string = example("anbn"), textbook_counter(10), ["a"] * 120 + ["b"] * 120
    wrong = [
        n for n in range(230, 241) if machine.accepts(string[:n]) != network.accepts(string[:n])
    ]
    trace = hardwire.trace(machine, network, string, rows=16)
    rows = trace.to_json()["steps"]
    assert [row["step"] for row in rows if row["wrong"]] == wrong == [239, 240]
    assert rows[-1]["differs"] == ["counter n"]
    assert rows[3]["differs"] == []
    assert "first differ at step 239" in str(trace)
    assert "Left out: 225 steps; all were judged." in str(trace)


def test_the_plotted_margin_misses_no_step_that_is_left_out():
    whole, excerpt = (
        hardwire.trace(example("anbn"), textbook_counter(6), "a^30 b^99", rows=n) for n in (None, 8)
    )
    assert whole.errors > (excerpt.margins < 0).sum()
    assert excerpt.dips.min() == whole.margins.min() < 0
    assert list(whole.dips) == list(whole.margins)


def test_a_stack_with_no_reading_is_shown_as_it_stands():
    # After the mark, the network holds the machine's top symbol in its control, not on its stack.
    table = str(
        hardwire.trace(example("marked-palindrome"), compiled("marked-palindrome"), "ab#ba")
    )
    assert "No probe could read: stack." in table
    assert table.split("\n")[4].count(" b a ") == 2


def test_a_machine_that_may_choose_shows_all_its_states():
    machine = hardwire.parse(
        "pda guess\nalphabet a b\nstart p\naccept q if empty\np -> p on a do push x\n"
        "p -> q on eps\nq -> q on b if top == x do pop"
    )
    seen = hardwire.trace(machine, compiled("anbn"), "aabbb").configurations
    assert [c.states for c in seen] == [("p", "q")] * 3 + [("q",)] * 2 + [()]
    assert [c.stack for c in seen] == [(), ("x",), ("x", "x"), ("x",), (), None]


def test_the_command(cli, tmp_path):
    compiled("parity").save("net.pt")
    (tmp_path / "string.txt").write_text("0 1\n")
    status, out, _ = cli("trace", "example:tomita1", "net.pt", "--file", "string.txt", "--json")
    assert (status, json.loads(out)["first_error"]) == (0, 0)
    out = cli("trace", "example:tomita1", "net.pt", "01", "--min-length", 1)[1]
    assert "(not judged)" in out
    assert "first differ at step 2" in out
    for arguments, cause in [
        (["net.pt", "012"], "the symbol 2 is not in the alphabet"),
        (["net.pt", "--file", ""], "cannot read"),
        (["net.pt"], "give either a string or --file"),
        (["example:parity", "01"], "expected a network"),
        (["net.pt", "01", "-o", "plot.gif"], "must end in .svg or .png"),
    ]:
        status, _, error = cli("trace", "example:parity", *arguments)
        assert status == 2
        assert cause in error


def test_a_spelled_string_is_whole_or_ends_in_an_ellipsis():
    rng = random.Random(0)
    for length in range(0, 90, 3):
        string = tuple(rng.choices("ab", [1, rng.choice([1, 30])], k=length))
        text = spell(string, most=30)
        assert len(text) <= 30
        assert text.endswith("…") or parse_string(text, "ab") == string
    assert spell("a" * 20, most=24) == "a^20" != format_string("a" * 20)


@pytest.mark.slow
def test_a_million_symbols_give_a_short_table():
    string = np.random.default_rng(0).choice(["0", "1"], 10**6).tolist()
    trace = hardwire.trace(example("parity"), compiled("parity"), string, rows=40)
    assert trace.configurations[-1].states == (["even", "odd"][string.count("1") % 2],)
    assert len(str(trace)) < 6000
    assert "all were judged" in str(trace)


@pytest.mark.parametrize(
    ("name", "target", "string"),
    [
        ("tomita4", "cnn", "0010001"),
        ("dyck1", "transformer", "(()())"),
        ("flare/majority", "transformer", "00111"),
    ],
)
def test_a_summary_is_what_the_readout_reads(name, target, string):
    network, machine = compiled(name, target), example(name)
    module, read = network.to_torch(), []
    module.readout.register_forward_pre_hook(lambda _, x: read.append(x[0][0].detach().numpy()))
    symbols = torch.tensor([[machine.alphabet.index(symbol) for symbol in string]])
    for length in range(len(string) + 1):
        module(symbols[:, :length])
    trace = hardwire.trace(machine, network, string)
    assert trace.activations["summary"] == pytest.approx(np.array(read), rel=1e-5, abs=1e-5)
    for row in trace.to_json()["steps"]:
        assert row["network"]["counters"] == pytest.approx(row["machine"]["counters"], abs=1e-3)


def test_a_language_model_is_held_to_a_pdfas_probabilities():
    text = (
        "pdfa coin\nalphabet a b\nstart p\nstop q with 1\np -> p on a with {}\np -> q on b with {}"
    )
    fair, biased = (hardwire.parse(text.format(p, 1 - p)) for p in (0.5, 0.25))
    network = hardwire.compile(fair, head="lm")
    assert hardwire.trace(fair, network, "aab").first_error is None
    rows = hardwire.trace(biased, network, "abb").to_json()["steps"]
    assert [row["wrong"] for row in rows] == [True, True, False, False]
    assert rows[0]["machine"]["answer"] == {"a": 0.25, "b": 0.75, "": 0}
    assert rows[0]["network"]["answer"] == pytest.approx({"a": 0.5, "b": 0.5, "": 0}, abs=1e-6)
    assert rows[0]["margin"] == pytest.approx(-0.25, abs=1e-3)
    assert rows[3]["machine"]["answer"] is None
    assert "a: 0.25, b: 0.75  |" in str(hardwire.trace(biased, network, "a"))


def test_a_next_head_lists_what_it_allows():
    network = hardwire.compile(example("anbn"), head="next")
    rows = hardwire.trace(example("anbn"), network, "abb").to_json()["steps"]
    assert [row["machine"]["answer"] for row in rows] == [["a", ""], ["a", "b"], [""], None]
    assert [row["network"]["answer"] for row in rows[:3]] == [["a", ""], ["a", "b"], [""]]


@pytest.mark.parametrize("kind", ["joulin", "grefenstette"])
def test_other_stacks_are_those_that_hooks_see(kind):
    network = hardwire.load(ROOT / f"tests/frozen/network-1-{kind}-stack.safetensors")
    symbols = " ".join(map(quote, network.alphabet))
    machine = hardwire.parse(f"pda p\nalphabet {symbols}\nstart q\nq -> q on any do push x")
    module, seen = network.to_torch(stepwise=True), []
    module.memory.register_forward_hook(lambda _, __, part: seen.append(part.detach()[:, 0]))
    module(torch.tensor([[0, 0, 1]]))
    trace = hardwire.trace(machine, network, [network.alphabet[n] for n in (0, 0, 1)])
    stack = trace.activations["stack"]
    assert stack[3, : len(seen[-1])] == pytest.approx(seen[-1].numpy())
    assert (stack[3, -1] == stack[0, 0]).all()
    assert ("cells" in trace.activations) == (kind == "grefenstette")
    assert str(trace).split("\n")[2].count("(empty)") == 2


def test_a_counter_is_drawn_when_the_machine_is_stuck_at_once():
    axes = trace_figure(hardwire.trace(example("dyck1"), compiled("dyck1"), ") (")).axes[0]
    low, high = axes.get_ylim()
    assert [tick for tick in axes.get_yticks() if low <= tick <= high] == [0]
    assert axes.lines[0].get_marker() == "o"
