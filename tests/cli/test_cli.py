import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import hardwire

COMMAND = Path(sys.executable).with_name("hardwire")
EXTRAS = ["aalpy", "automata", "distributed", "llvmlite", "matplotlib", "onnx", "transformers"]


def test_compile_run_verify(cli):
    assert cli("compile", "example:anbn", "-o", "n.pt")[0] == 0
    Path("strings").write_text("ab\n\nba\n")
    for subject in ("n.pt", "example:anbn"):
        status, out, _ = cli("run", subject, "a^300 b^300", "aab", "--file", "strings")
        assert (status, out.split()) == (0, ["accept", "reject", "accept", "accept", "reject"])
    status, out, _ = cli(
        "verify", "example:anbn", "n.pt", "--method=enumerate", "--max-length=8", "--json"
    )
    expected = {
        "schema": 1,
        "verdict": "checked",
        "min_length": 0,
        "max_length": 8,
        "dtype": "float32",
    }
    assert status == 0
    assert json.loads(out).items() >= expected.items()


def test_a_string_may_begin_with_a_minus(cli):
    assert cli("run", "example:decimal", "-1.5e3", "-")[1].split() == ["accept", "reject"]


def test_several_subjects_give_a_row_each_and_the_worst_status(cli):
    for name in ("parity", "tomita5"):
        cli("compile", f"example:{name}", "-o", f"{name}.safetensors")
    subjects = ["parity.safetensors", "tomita5.safetensors"]
    options = ["--method=enumerate", "--max-length=5", "--json"]
    assert cli("verify", "example:parity", *subjects, *options)[0] == 1
    status, out, _ = cli("verify", "example:parity", "absent.pt", *subjects, *options)
    rows = [json.loads(line) for line in out.splitlines()]
    assert (status, [row["verdict"] for row in rows]) == (2, ["error", "checked", "refuted"])
    assert (rows[2]["counterexample"], rows[2]["max_length"]) == ([], -1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compile example:dyck22 -o n.pt", "did you mean dyck2"),
        ("compile absent.machine -o n.pt", "absent.machine: cannot read"),
        ("compile . -o n.pt", "cannot read"),
        ("compile example:anbn -o n.txt", "names no network format"),
        ("compile example:anbn", "Missing option"),
        ("run example:anbn abc", "string 1:1:3: the symbol c is not in the alphabet"),
        ("run example:anbn --file=", "cannot read"),
        ("verify example:anbn example:anbn --min-length 5 --max-length 2", "no lengths"),
    ],
)
def test_bad_input_exits_2(cli, arguments, message):
    status, out, err = cli(*arguments.split())
    assert (status, out) == (2, "")
    assert message in err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        "compile m.dot -o no/n.pt",
        "verify m.dot n.pt --proof no/p.json",
        "verify m.dot n.pt -o file/data",
        "check-proof p.json m.dot n.pt --smt-lib no/p.smt2",
        "trace m.dot n.pt ab -o no/plot.svg",
    ],
)
def test_an_output_is_tried_before_any_input_is_read(cli, arguments):
    Path("file").touch()
    status, _, err = cli(*arguments.split())
    assert (status, "cannot write" in err) == (2, True)


def test_a_crash_exits_4(cli, monkeypatch):
    monkeypatch.setattr(hardwire, "load", lambda *_, **__: 1 / 0)
    assert cli("run", "example:anbn", "a")[0] == 4


def test_text_from_a_file_cannot_drive_the_terminal(cli):
    Path("m.machine").write_text('dfa d\nalphabet a\nstart p\np -> p on "\x1b[2J"')
    _, _, err = cli("run", "m.machine", "a")
    assert "\x1b" not in err
    assert "\\u001b[2J" in err


def test_warnings_go_to_standard_error(cli):
    Path("m.machine").write_text("dfa d\nalphabet a\nstart p\np -> p on a\nq -> p on a")
    assert cli("run", "m.machine", "a") == (
        0,
        "reject\n",
        "warning: m.machine:5: unreachable from the start: q\n",
    )


def test_examples(cli):
    assert "example:dyck2" in cli("examples")[1]
    assert hardwire.parse(cli("examples", "dyck2")[1]) == hardwire.load("example:dyck2")


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "run example:anbn ab",
        "compile example:dyck2 -o n.safetensors",
        "verify example:parity example:parity",
    ],
)
def test_torch_z3_and_the_extras_are_imported_only_when_needed(arguments, tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(
        [COMMAND, *arguments.split()],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "z3", *EXTRAS}


def test_the_same_bytes_whatever_the_hash_seed(tmp_path):
    script = (
        "import hardwire, hashlib\n"
        "for name in 'json', 'anbncn', 'decimal':\n"
        "    hardwire.compile(hardwire.load('example:' + name)).save('n.safetensors')\n"
        "    print(hashlib.sha256(open('n.safetensors', 'rb').read()).hexdigest())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1
