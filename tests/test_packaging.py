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
from support.manual import AsTyped, run_page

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
def test_the_tutorial_works_from_a_wheel_in_an_empty_environment(wheel, tmp_path, monkeypatch):
    venv.create(tmp_path / "venv", with_pip=True)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    environment["PATH"] = os.pathsep.join(map(str, [tmp_path / "venv/bin", os.environ["PATH"]]))
    torch = f"torch=={version('torch').partition('+')[0]}"
    install = [tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", torch]
    subprocess.run([*install, f"{wheel}[draw]"], env=environment, check=True)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    shell = AsTyped(environment)
    assert shell.command("command -v hardwire")[1].startswith(str(tmp_path))
    run_page(ROOT / "docs/tutorial.md", shell)
