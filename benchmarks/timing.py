"""What the benchmarks share."""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median time of `repeats` runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


class Run(NamedTuple):
    seconds: float
    processor: float  # seconds of it, over all cores
    megabytes: float  # the peak of resident memory
    output: str


# A child starts with its parent's peak of memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def laid_out(checkout: Path, folder: str) -> Path:
    """A place on the path from which `import hardwire` gives that checkout, of any release."""
    (package := Path(folder, "path", "hardwire")).mkdir(parents=True)
    for source in checkout.resolve().glob("*/__init__.py"):
        linked = source if source.parent.name == "api" else source.parent
        (package / linked.name).symlink_to(linked)
    assert (package / "__init__.py").exists(), f"{checkout} is not a checkout of Hardwire"
    return package.parent


def command(*arguments: object, path: Path | None = None) -> Run:
    """Runs `hardwire` as a user would, start-up included. It must exit with 0.

    `path` comes from `laid_out`, for another checkout.
    """
    line = [sys.executable, "-c", _MEASURE, Path(sys.executable).with_name("hardwire"), *arguments]
    unusual = ("OMP_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if key not in unusual}
    environment |= {"PYTHONPATH": str(path)} if path else {}
    text = subprocess.check_output(list(map(str, line)), env=environment, text=True)
    output, _, figures = text.rstrip().rpartition("\n")
    return Run(*map(float, figures.split()), output)


def random_dfa(states: int, symbols: int = 4, seed: int = 0) -> str:
    """A complete DFA's spec. Its first symbol runs a ring, so that every state is reachable."""
    rng = random.Random(seed)
    alphabet = [f"s{a}" for a in range(symbols)]
    lines = ["dfa random", f"alphabet {' '.join(alphabet)}", "start q0"]
    lines.append("accept " + " ".join(f"q{q}" for q in range(states) if rng.random() < 0.5))
    for q in range(states):
        targets = [(q + 1) % states, *(rng.randrange(states) for _ in alphabet[1:])]
        lines += (f"q{q} -> q{t} on {a}" for a, t in zip(alphabet, targets, strict=True))
    return "\n".join(lines)
