"""The manual's code runs, and the README shows what the demo really prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, compiled


@pytest.mark.parametrize("page", ["api.md", "checkpoints.md", "files.md"])
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compiled("parity").save("parity.safetensors")
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert snippets
    for snippet in snippets:
        exec(snippet, {})


def test_the_readme_opens_with_the_demo():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = subprocess.check_output(["sh", ROOT / "docs/demo.sh"], env=os.environ | {"PATH": path})
    assert f"```console\n{output.decode()}```" in (ROOT / "README.md").read_text()
