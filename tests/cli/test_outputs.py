"""A command that works long refuses a bad `-o` before it begins."""

from pathlib import Path

import pytest

import hardwire

from support.common import compiled

# Each command, and the function that does its work.
COMMANDS = {
    "extract": (["net.safetensors"], "experiments.extraction.extract"),
    "classify": (["words.machine"], "experiments.classification.classify"),
    "ngram": (["words.machine"], "automata.ngrams.backoff.estimate"),
    "train": (["example:parity", "--arch", "srnn"], "experiments.training.driver.Learner"),
    "sample": (
        ["example:parity", "--count", 1, "--max-length", 1, "--force"],
        "experiments.sampling.draw",
    ),
}
WORDS = "dfa words\nalphabet yes no\nstart q\naccept q\nq -> q on yes"


@pytest.mark.parametrize(
    ("command", "output", "message"),
    [
        ("extract", "dfa.txt", "unknown format for a machine"),
        ("extract", "missing/dfa.machine", "cannot write"),
        ("extract", "dfa.jff", "JFLAP cannot hold the symbol yes"),
        ("classify", "dfa.txt", "unknown format for a machine"),
        ("classify", "dfa.jff", "JFLAP cannot hold the symbol yes"),
        ("ngram", "model.txt", "the format: .arpa, .machine"),
        ("ngram", "missing/model.arpa", "cannot write"),
        ("train", "net.txt", "names no network format"),
        ("train", "folder.pt", "not a regular file"),
        ("sample", "words.machine", "cannot write"),
        ("sample", "words.machine/more/data", "cannot write"),
    ],
)
def test_a_bad_output_is_refused_first(command, output, message, cli, monkeypatch):
    Path("words.machine").write_text(WORDS)
    Path("folder.pt").mkdir()
    hardwire.compile(hardwire.parse(WORDS)).save("net.safetensors")
    arguments, work = COMMANDS[command]
    monkeypatch.setattr(f"hardwire.{work}", lambda *_, **__: pytest.fail("the work began"))
    before = set(Path().iterdir())
    status, _, error = cli(command, *arguments, "-o", output)
    assert (status, set(Path().iterdir())) == (2, before)
    assert message in error


def test_trying_an_output_leaves_what_is_there(cli):
    Path("old.machine").write_text(WORDS)
    compiled("parity").save("net.safetensors")
    assert "no hypothesis" in cli("extract", "net.safetensors", "--time", 0, "-o", "old.machine")[2]
    assert Path("old.machine").read_text() == WORDS
