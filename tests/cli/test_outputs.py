"""No command loses a file: it refuses a bad output first, and leaves none if it fails."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import hardwire
from hardwire.base.outputs import guard
from hardwire.verify import check_proof, verify

from support.common import EXAMPLES, ROOT, compiled, example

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


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def files(cli):
    """Inputs, other names for them, and files that have nothing to do with the command."""
    for source, name in [("machine-1-parity.machine", "m.machine"), ("proof-1-parity.json", "p")]:
        shutil.copy(ROOT / "tests/frozen" / source, name)
    shutil.copy(ROOT / "tests/frozen/network-1-parity.safetensors", "n.safetensors")
    shutil.copy(ROOT / "tests/frozen/ngrams-1-cats.arpa", "text.arpa")
    Path("soft.machine").symlink_to("m.machine")
    Path("hard.machine").hardlink_to("m.machine")
    Path("here").symlink_to(".")
    for name in ("txt", "pt", "onnx", "svg", "html", "att", "arpa", "dot", "jff", "machine"):
        Path(f"notes.{name}").write_text("1 thing to remember\nand another\n")
    for name in ("new.pt.key.json", "new.pt.checkpoint", "link.png"):
        Path(name).symlink_to("notes.txt")
    Path("empty.svg").touch()
    Path("data").mkdir()
    Path("data/labels.txt").symlink_to("../m.machine")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("convert m.machine -o m.machine", "is an input"),
        ("convert m.machine -o soft.machine", "is an input"),
        ("convert soft.machine -o data/../hard.machine", "is an input"),
        ("classify m.machine -o here/m.machine", "is an input"),
        ("ngram text.arpa -o ./text.arpa", "is an input"),
        ("train m.machine --init n.safetensors -o here/n.safetensors", "is an input"),
        ("sample m.machine --count 2 --max-length 2 --force -o data", "is an input"),
        ("trace m.machine n.safetensors --file empty.svg -o empty.svg", "is an input"),
        ("verify m.machine n.safetensors --describe p --proof p", "is an input"),
        ("verify example:parity n.safetensors --within m.machine --proof soft.machine", "an input"),
        ("check-proof p m.machine n.safetensors --smt-lib here/p", "is an input"),
        ("verify m.machine n.safetensors --proof new --resume here/new", "an output too"),
        ("verify m.machine n.safetensors --proof new -o new", "an output too"),
        ("verify example:parity n.safetensors --proof m.machine", "not a proof"),
        ("verify m.machine n.safetensors --resume p", "not a whole file of progress"),
        ("check-proof p m.machine n.safetensors --smt-lib notes.txt", "not a file of obligations"),
        ("compile m.machine --scramble 1 -o new.pt", "not an answer key"),
        ("train m.machine --arch gru -o new.pt", "not a whole training checkpoint"),
        ("compile m.machine -o notes.pt", "not a torch checkpoint"),
        ("compile m.machine -o notes.onnx", "not an ONNX model"),
        ("show m.machine -o link.png", "not a PNG"),
        ("show m.machine -o notes.svg", "not an SVG"),
        ("ngram notes.txt -o notes.arpa", "not an ARPA"),
        ("extract n.safetensors -o notes.machine", "not a machine file"),
        ("convert m.machine -o notes.att", "not AT&T"),
        ("convert m.machine -o notes.dot", "not a DOT"),
        ("convert m.machine -o notes.jff", "not a JFLAP"),
    ],
)
def test_no_output_replaces_what_it_should_not(command, cause, cli, files):
    before = everything()
    status, _, error = cli(*command.split())
    assert (status, everything()) == (2, before)
    assert cause in error


def test_python_has_the_same_guard(files):
    machine, network = hardwire.load("m.machine"), hardwire.load("n.safetensors")
    before = everything()
    for call in (
        lambda: verify(machine, network, proof="soft.machine"),
        lambda: verify(machine, network, proof="notes.txt"),
        lambda: verify(machine, network, resume="hard.machine"),
        lambda: verify(machine, network, proof="new", resume="./new"),
        lambda: check_proof("p", machine, network, smt_lib="p"),
        lambda: check_proof("p", machine, network, smt_lib="notes.txt"),
    ):
        with pytest.raises(hardwire.HardwireError, match="would overwrite"):
            call()
    assert everything() == before


@pytest.mark.parametrize(
    "command",
    [
        *(f"convert m.machine -o out.{kind}" for kind in ("machine", "dot", "jff", "att")),
        *(f"compile m.machine -o out.{kind}" for kind in ("pt", "onnx")),
        "compile m.machine --scramble 1 --no-proof -o out.safetensors",
        "ngram notes.txt -o out.arpa",
        "verify m.machine n.safetensors --proof out",
        "verify m.machine n.safetensors --method enumerate --max-length 2 --resume out",
        "check-proof p m.machine n.safetensors --smt-lib out",
    ],
)
def test_a_command_may_replace_what_it_wrote(command, cli, files):
    assert [cli(*command.split())[0] for _ in range(2)] == [0, 0]
    assert next(Path().glob("out*")).stat().st_size
    assert not list(Path().glob(".*"))


def test_every_machine_that_ships_is_known_for_one(tmp_path):
    for name in EXAMPLES:
        text = (ROOT / f"examples/{name}.machine").read_text()
        (tmp_path / "old.machine").write_text("\ufeff" + text, newline="\r\n")
        guard([(tmp_path / "old.machine", None)])
        assert hardwire.load(tmp_path / "old.machine") == example(name)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize(
    "command",
    [
        "compile m.machine --scramble 1 -o out.pt",
        "convert example:anbn -o m.machine",
        "sample m.machine --count 2 --max-length 2 -o new/data",
        "verify m.machine n.safetensors --proof out",
        "--help",
    ],
)
def test_a_full_standard_output_is_an_error_that_leaves_nothing(command, cli, files, monkeypatch):
    before = everything()
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        status, _, error = cli(*command.split())
    assert (status, everything()) == (2, before)
    assert os.strerror(errno.ENOSPC) in error


def test_a_write_that_fails_in_torch_names_its_cause(cli):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        status, _, error = cli("compile", "example:json", "-o", "n.pt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, everything()) == (2, {})
    assert f"n.pt: cannot write: {os.strerror(errno.EFBIG)}" in error


@pytest.mark.parametrize(
    ("command", "work"),
    [
        ("compile example:parity -o n.pt", "verify.verify"),
        ("train example:parity --arch gru --count 20 -o n.pt", "experiments.training.run.Run.fit"),
    ],
)
def test_torch_out_of_memory_is_an_error_that_leaves_nothing(command, work, cli, monkeypatch):
    monkeypatch.setattr(f"hardwire.{work}", lambda *_, **__: torch.empty(2**58))
    status, _, error = cli(*command.split())
    assert (status, "error: out of memory" in error, everything()) == (2, True, {})


def test_sigterm_leaves_no_temporary_file(tmp_path):
    script = """if True:
        import signal
        from hardwire.base import writing
        with writing.all_or_nothing():
            writing.hold("held")
            writing.write_text("held", "whole")
            with writing.replacing("new/folder/file", parents=True) as scratch:
                scratch.write_text("half")
                signal.raise_signal(signal.SIGTERM)
    """
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    )
    assert not list(tmp_path.iterdir())
