import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib.metadata import version

import pytest

from support.common import ROOT
from support.drawing import needs_dot
from support.manual import blocks

FOLDERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]


@pytest.fixture
def wheel(tmp_path):
    """Built from a copy, since setuptools would take stale files from build/."""
    source = tmp_path / "source"
    for folder in FOLDERS.values():
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-P", "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    shutil.rmtree(source)
    return next(tmp_path.glob("*.whl"))


def test_the_wheel_holds_every_source_file(wheel):
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(FOLDERS.values())
    expected = {
        f"{package.replace('.', '/')}/{path.relative_to(ROOT / folder).as_posix()}"
        for package, folder in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
@needs_dot
def test_the_manual_works_from_a_wheel_in_an_empty_environment(wheel, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv/bin"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    environment["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])

    def install(*requirements):
        command = [programs / "pip", "install", "--quiet", *requirements]
        subprocess.run(command, env=environment, check=True)

    def follow(page):
        (folder := tmp_path / "pages" / page.stem).mkdir(parents=True)
        command = [programs / "python", "-P", ROOT / "tests/support/manual.py", page]
        subprocess.run(command, env=environment, cwd=folder, check=True)

    # The tutorial asks for only one extra, and the README for all of them.
    install(f"torch=={version('torch').partition('+')[0]}", f"{wheel}[draw]")
    assert shutil.which("hardwire", path=environment["PATH"]) == str(programs / "hardwire")
    follow(tutorial := ROOT / "docs/tutorial.md")
    install(f"{wheel}[all]")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        if page != tutorial and blocks(page):
            follow(page)
