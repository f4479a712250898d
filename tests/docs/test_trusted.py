"""docs/soundness.md lists all that import-linter lets the checker import, and gives its size."""

import re
import tomllib

from support.common import ROOT

SECTION = (ROOT / "docs/soundness.md").read_text("utf-8").split("## What is trusted")[1]
SECTION = SECTION.split("\n## ")[0]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
(CONTRACT,) = (c for c in SETTINGS["contracts"] if c.get("id") == "trusted")


def files(path):
    """A module's one file, or those of a folder."""
    return set((ROOT / path).rglob("*.py")) if path.endswith("/") else {ROOT / path}


def allowed():
    paths = (
        name.removeprefix("hardwire.").replace(".", "/") for name in CONTRACT["source_modules"]
    )
    return set().union(*(files(p.rstrip("*") if "*" in p else p + ".py") for p in paths))


def test_whatever_may_be_imported_is_held_to_the_contract_too():
    edges = (edge.split(" -> ") for edge in CONTRACT["ignored_imports"])
    assert [to for source, to in edges if source == "hardwire.**"] == CONTRACT["source_modules"]


def test_the_page_has_the_whole_list():
    listed = set()
    for folder, names in re.findall(r"(?m)^\| `(\S+/)` \| (.*?) \|", SECTION):
        for name in re.findall(r"`(\S+)`", names):
            listed |= files(folder + name.removeprefix(folder))
    assert listed == allowed()


def test_the_page_has_the_sizes():
    stated = [int(n.replace(",", "")) for n in re.findall(r"about ([\d,]+)\s+lines", SECTION)]
    parts = files("verify/checker/"), allowed()
    sizes = [sum(path.read_text("utf-8").count("\n") for path in part) for part in parts]
    assert all(abs(a - b) < 100 for a, b in zip(stated, sizes, strict=True)), sizes
