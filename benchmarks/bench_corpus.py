"""Loads, compiles and proves every machine file under a folder: bench_corpus.py FOLDER"""

import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import hardwire
from hardwire.verify import verify


def main(folder: str) -> None:
    warnings.simplefilter("ignore", hardwire.HardwireWarning)
    counts: Counter[tuple[str, str]] = Counter()
    slowest = 0.0, ""
    for path in sorted(Path(folder).rglob("*")):
        if path.suffix not in (".jff", ".jflap", ".dot", ".gv", ".att"):
            continue
        kind, outcome = "any", "not read"
        try:
            machine = hardwire.load(path)
            kind, outcome = machine.kind, "not compiled"
            network, began = hardwire.compile(machine), time.perf_counter()
            outcome = verify(machine, network, method="prove").verdict
            slowest = max(slowest, (time.perf_counter() - began, path.name))
        except hardwire.HardwireError as error:
            print(f"{path.name}: {outcome}: {error.cause}")
        counts[kind, outcome] += 1
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{count:4} {kind} {outcome}")
    print("slowest proof: {:.1f} s, {}".format(*slowest))


if __name__ == "__main__":
    main(*sys.argv[1:])
