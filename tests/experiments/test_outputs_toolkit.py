"""`run`, `sample`, `train`, `extract`, `trace` and `report` on machines with outputs."""

import json

import numpy as np
import pytest

import hardwire
from hardwire.verify import verify

from support.common import edited
from support.transducers import MEMORIES, random_transducer

LATCH = """mealy latch
alphabet set clear read
outputs 1 0
start low
low -> high on set
high -> high on set
low -> low on clear
high -> low on clear
low -> low on read do emit 0
high -> high on read do emit 1
"""


@pytest.fixture
def latch(cli, tmp_path):
    (tmp_path / "latch.machine").write_text(LATCH)
    assert cli("compile", "latch.machine", "-o", "latch.safetensors")[0] == 0
    return hardwire.parse(LATCH)


@pytest.mark.usefixtures("latch")
@pytest.mark.parametrize("subject", ["latch.machine", "latch.safetensors"])
def test_run_prints_outputs(cli, subject):
    assert cli("run", subject, "set read", "read", "set")[:2] == (0, "1\n0\n-\n")
    assert cli("run", subject, "--steps", "read set read", "")[:2] == (0, "- 0 - 1\n-\n")


def test_steps_serve_acceptors_too(cli):
    assert cli("run", "example:anbn", "--steps", "aabb")[1].split()[1:] == ["reject"] * 3 + [
        "accept"
    ]


@pytest.mark.filterwarnings("ignore::hardwire.HardwireWarning")
@pytest.mark.parametrize("emits", [False, True])
@pytest.mark.parametrize("memory", MEMORIES)
def test_a_sample_has_the_output_of_each_prefix(memory, emits):
    naive = random_transducer(memory, emits, 3)
    sample = hardwire.sample(hardwire.parse(naive.text), 10, 8)
    for string, (_, labels) in zip(sample.strings, sample, strict=True):
        assert naive.output(string) is not None
        assert [None if n < 0 else sample.classes[n] for n in labels] == naive.steps(string)


def test_a_folder_of_outputs_trains_a_network(cli, latch, tmp_path):
    assert cli("sample", "latch.machine", "--count", 200, "--max-length", 8, "-o", "data")[0] == 0
    assert {*(tmp_path / "data/labels.txt").read_text().split()} == {'"0"', '"1"'}
    network = hardwire.train("data", "gru", hidden=6, epochs=4, rate=0.05).network
    assert verify(latch, network, method="enumerate", max_length=4).verdict == "checked"
    (tmp_path / "data/outputs.jsonl").write_text("[null]\n" * 200)
    with pytest.raises(hardwire.HardwireError, match=r"outputs.jsonl:1: 1 entries"):
        hardwire.train("data", "gru")
    (tmp_path / "data/outputs.jsonl").unlink()
    (tmp_path / "data/labels.txt").write_text("10\n2\n" * 100)
    assert hardwire.train("data", "gru", head="class", epochs=1).network.output("set") in (
        "2",
        "10",
    )


@pytest.mark.slow
def test_repair_ends_in_a_proof():
    lines = (f"output {q} {q}\n" + "".join(f"{q} -> {s} on {s}\n" for s in "abc") for q in "abc")
    last = hardwire.parse("moore last\nalphabet a b c\noutputs c b a\nstart a\n" + "".join(lines))
    options = {"hidden": 4, "count": 100, "max_length": 6, "epochs": 15, "rate": 0.1, "time": 60}
    assert hardwire.train(last, "srnn", repair=True, **options).verdict.verdict == "proved"


def test_extraction_finds_the_machine():
    machine = hardwire.parse(
        LATCH.replace("on set", "on set do emit 1").replace("on clear", "on clear do emit 0")
    )
    network = edited(hardwire.compile(machine), lambda t: t["readout.bias"].__iadd__([0.5, 0]))
    found = hardwire.extract(network)
    assert (found.verdict.verdict, found.machine.kind) == ("proved", "moore")
    assert verify(machine, found.machine).verdict == "proved"


def test_extraction_stops_at_a_tie(latch):
    found = hardwire.extract(
        edited(hardwire.compile(latch), lambda t: [np.multiply(t[k], 0, t[k]) for k in t])
    )
    assert found.verdict.verdict == "refuted"
    assert "strictly the largest" in found.stopped


def test_a_trace_and_a_report_show_both_outputs(cli, latch, tmp_path):
    (tmp_path / "other.machine").write_text(LATCH.replace("emit 1", "emit 0"))
    _, out, _ = cli("trace", "other.machine", "latch.safetensors", "set read", "--json")
    rows = json.loads(out)["steps"]
    assert [row["machine"]["answer"] for row in rows] == [None, None, "0"]
    assert (rows[-1]["network"]["answer"], rows[-1]["wrong"]) == ("1", True)
    page = hardwire.report(hardwire.load("other.machine"), hardwire.compile(latch)).html
    assert "the machine outputs 0; the network outputs 1" in page
