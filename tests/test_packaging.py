import shutil
import subprocess
import sys
import tomllib
import zipfile

import hardwire
import hardwire.verify

from support import ROOT


def test_the_wheel_holds_every_source_file(tmp_path):
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ]
    expected = set()
    for package, folder in folders.items():
        copy = tmp_path / folder
        shutil.copytree(ROOT / folder, copy, ignore=shutil.ignore_patterns("__pycache__"))
        files = (path.relative_to(copy).as_posix() for path in copy.rglob("*") if path.is_file())
        expected |= {f"{package.replace('.', '/')}/{file}" for file in files}
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(folders.values())
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-P", "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs/api.md").read_text()
    for module in (hardwire, hardwire.verify):
        for name in module.__all__:
            assert getattr(module, name).__doc__
            assert name in manual
