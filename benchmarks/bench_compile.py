"""Compiling a 1,000-state DFA against writing its weights, and start-up against importing torch."""

import subprocess
import sys
import tempfile
from pathlib import Path

import hardwire

from timing import random_dfa, seconds


def main() -> None:
    text = random_dfa(1000)
    machines = [hardwire.parse(text) for _ in range(5)]
    network = hardwire.compile(hardwire.parse(text))
    compiling = seconds(lambda: hardwire.compile(machines.pop()))
    with tempfile.TemporaryDirectory() as folder:
        writing = seconds(lambda: network.save(Path(folder, "net.safetensors")))
    print(f"1,000 states, 4 symbols: {network!r}")
    print(f"  write   {writing:.3f} s")
    print(f"  compile {compiling:.3f} s = {compiling / writing:.1f} x write")

    def run(*arguments: str) -> str:
        command = [sys.executable, "-X", "importtime", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    script = str(Path(sys.executable).with_name("hardwire"))
    imported = {line.split("|")[-1].strip() for line in run(script, "--help").splitlines()}
    helping, torch = (
        seconds(lambda: run(script, "--help")),
        seconds(lambda: run("-c", "import torch")),
    )
    print(f"hardwire --help {helping:.3f} s = {helping / torch:.2f} x importing torch")
    print(f"  imports torch: {'torch' in imported}")


if __name__ == "__main__":
    main()
