"""The manual's lists of limits, names, keys and files are those of the code."""

import inspect
import re
import tomllib
from dataclasses import fields
from importlib import import_module

import pytest

import hardwire
import hardwire.verify
from hardwire.base.limits import Limit
from hardwire.cli.judging import verify_command
from hardwire.cli.main import hardwire as group
from hardwire.compiler.pairings import BY_LANGUAGE, TARGETS
from hardwire.networks.architectures.registry import ARCHITECTURES
from hardwire.networks.io.description import Description
from hardwire.networks.metadata import Attention, Hints, Metadata

from support.common import ROOT

SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def page(name):
    return (ROOT / f"docs/{name}.md").read_text("utf-8")


def test_the_page_of_limits_has_every_limit_and_no_other():
    found = set()
    for package, folder in SETUP["package-dir"].items():
        for path in (ROOT / folder).rglob("*.py"):
            if made := re.findall(r"\bLimit\(", path.read_text("utf-8")):
                parts = path.relative_to(ROOT / folder).with_suffix("").parts
                names = vars(import_module(".".join([package, *parts]))).values()
                limits = {value for value in names if isinstance(value, Limit)}
                assert len(limits) >= len(made), f"a Limit in {path} has no name"
                found |= {(limit.what, f"{limit.most:,}") for limit in limits}
    assert set(re.findall(r"^\| (.*?) \| ([\d,]+) \|", page("limits"), re.M)) == found


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("files", ARCHITECTURES),
        ("files", Metadata.__struct_fields__ + Hints.__struct_fields__),
        ("files", Attention.__struct_fields__),
        ("checkpoints", Description.__struct_fields__),
        ("constructions", TARGETS["finite memory"] + BY_LANGUAGE),
        ("json", [f.name for f in fields(hardwire.verify.Verdict) if f.name[0] != "_"]),
        ("commands", list(group.commands)),
    ],
)
def test_a_page_names_them_all(name, words):
    assert [word for word in words if f"`{word}`" not in page(name)] == []


def test_every_public_name_is_documented_with_its_parameters():
    for module in (hardwire, hardwire.verify):
        for name in module.__all__:
            value = getattr(module, name)
            assert value.__doc__
            mention = re.search(rf"`(?:hardwire\.)?{name}(?:\((.*?)\))?`", page("api"))
            assert mention, name
            if inspect.isfunction(value) and name != "verify":
                stated = re.findall(r"(?:^|, )\**(\w+)", mention[1])
                assert stated == list(inspect.signature(value).parameters)


def test_the_keywords_of_verify_are_the_options_of_the_command():
    keywords = list(inspect.signature(hardwire.verify.verify).parameters)[2:]
    assert set(keywords) <= {option.name for option in verify_command.params}
    assert [k for k in keywords if f"`--{k.replace('_', '-')}" not in page("verifying")] == []


def test_the_architecture_has_every_package_and_no_page_names_a_missing_file():
    for folder in SETUP["package-dir"].values():
        for package in (ROOT / folder).rglob("__init__.py"):
            assert f"{package.parent.name}/" in page("architecture")
    pages = "\n".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
    paths = re.findall(r"`(\w+/(?:[\w/]+/|[\w/]+\.py)?)`", pages)
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / path).exists()] == []
