"""The commands that compile, prove and check the proof of ever larger DFAs: time and memory.

Usage: bench_large.py [STATES...]. The largest file takes 3.4 GB in the folder for temporary files.
"""

import sys
import tempfile
from pathlib import Path

from timing import command, random_dfa


def main(*sizes: int) -> None:
    for states in sizes or (1000, 3000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            spec, net, proof = (Path(folder, n) for n in ("a.machine", "a.safetensors", "a.json"))
            spec.write_text(random_dfa(states))
            runs = {
                "compile": command("compile", spec, "--no-proof", "-o", net),
                "verify": command("verify", spec, net, "--proof", proof, "--time=3600"),
                "check-proof": command("check-proof", proof, spec, net),
            }
            assert all(runs[name].output.startswith("proved") for name in list(runs)[1:])
            print(f"{states:,} states, a file of {net.stat().st_size / 1e6:,.0f} MB")
            for name, run in runs.items():
                print(f"  {name}: {run.seconds:.1f} s, {run.megabytes:,.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
