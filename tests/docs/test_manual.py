"""The manual builds, its commands and code run, and the README shows what the demo prints."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

import hardwire
from hardwire.cli.main import hardwire as group

from support.common import ROOT
from support.drawing import needs_dot
from support.manual import InProcess, blocks, matches, run_page

# The other pages take too long for `make test`, and `make test-slow` runs them.
QUICK = """api checkpoints classify cnn commands constructions drawing files homework
interpretability json limits parity-proof proof-rules transformers verifying"""


def marked(page):
    draws = re.search(r"^\$ hardwire (report|show .* -o)", page.read_text(), re.M)
    marks = [pytest.mark.slow] * (page.stem not in QUICK.split()) + [needs_dot] * bool(draws)
    return pytest.param(page, id=page.stem, marks=marks)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("page", [marked(p) for p in sorted(ROOT.glob("docs/*.md")) if blocks(p)])
def test_a_page_runs_as_written(page, scratch):
    run_page(page, InProcess())


def test_the_page_on_parity_shows_the_real_weights_and_certificate(scratch):
    run_page(page := ROOT / "docs/parity-proof.md", InProcess())
    written, typed = (json.loads(Path(f"{n}.proof").read_text()) for n in ("parity", "typed"))
    assert typed == written
    network = hardwire.load("parity.safetensors")
    names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
    w, u, b_ih, b_hh = (network.tensors[f"rnn.{name}_l0"] for name in names)
    columns = w, u, (b_ih + b_hh)[:, None], network.tensors["readout.weight"].T
    for unit, *cells in zip(network.units, *columns, strict=True):
        numbers = " | ".join(" ".join(f"{x + 0:g}" for x in cell) for cell in cells)
        assert f"| `{unit}` | {numbers} |" in page.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "```console\n$ hardwire run example:parity 1\nreject\n```",
        "```console\n$ hardwire run example:parity 2\n...\n```",
        "```console\n$ echo one\none\n$ false\n```",
        "<!-- file: a.txt -->\n```\nyes\n```\n```python\nassert not open('a.txt').read()\n```",
    ],
)
def test_a_wrong_page_fails(text, scratch):
    Path("page.md").write_text(text)
    with pytest.raises(AssertionError):
        run_page("page.md", InProcess())


def test_the_manual_builds_strictly_and_lists_every_option(tmp_path):
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path))
    assert config.strict
    build(config)
    page = (tmp_path / "commands.html").read_text()
    for name, command in group.commands.items():
        section = page.split(f'<h2 id="{name}">')[1].split("<h2")[0]
        assert all(flag in section for p in command.params for flag in p.opts if flag[0] == "-")


@pytest.mark.parametrize("contents", ["README.md", "docs/index.md"])
def test_the_contents_link_to_every_page_and_no_other(contents):
    links = re.findall(r"\]\(([\w/-]+\.md)", (ROOT / contents).read_text())
    linked = {(ROOT / contents).parent / link for link in links} - {ROOT / "CHANGELOG.md"}
    assert linked | {ROOT / "docs/index.md"} == set(ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("name", group.commands)
def test_every_help_has_an_example_that_parses(name, cli):
    status, out, _ = cli(name, "--help")
    assert status == 0
    assert f"Example: hardwire {name}" in " ".join(out.split())
    example = re.search(r"Example: ([^|>\n]*)", group.commands[name].epilog)[1]
    group.commands[name].make_context(name, shlex.split(example)[2:])


def test_the_readme_runs_as_written(scratch):
    run_page(ROOT / "README.md", InProcess())


@pytest.mark.slow
def test_the_readme_opens_with_the_demo(scratch):
    output = subprocess.check_output(["sh", ROOT / "docs/demo.sh"], text=True)
    *_, shown = blocks(ROOT / "README.md")[0]
    assert matches(shown, output), output
