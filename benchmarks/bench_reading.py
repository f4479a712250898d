"""Reading AT&T and JFLAP files at two sizes: time and peak memory should grow as the file does."""

import subprocess
import sys
import tempfile
from pathlib import Path

import hardwire

from timing import random_dfa

# The larger .att file is ten times MLRegTest's largest machine: 612 states on 64 symbols.
STATES = (612, 6120)
SYMBOLS = {"att": 64, "jff": 8}
# A process of its own for each file. Unlike getrusage, VmHWM does not count the parent's memory.
MEASURE = """
import re, sys, time, hardwire
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
hardwire.load(sys.argv[1])
before, began = peak(), time.process_time()
hardwire.load(sys.argv[2])
print(time.process_time() - began, peak() - before)
"""


def measure(suffix: str, states: int) -> tuple[float, ...]:
    """The file's size, the seconds that reading it takes, and the memory."""
    text = random_dfa(states, SYMBOLS[suffix])
    if suffix == "jff":  # JFLAP's symbols are single characters
        text = text.replace(" s", " ")
    with tempfile.TemporaryDirectory() as folder:
        warm, path = Path(folder, f"warm.{suffix}"), Path(folder, f"random.{suffix}")
        hardwire.load("example:tomita1").save(warm)
        hardwire.parse(text).save(path)
        command = [sys.executable, "-P", "-W", "ignore", "-c", MEASURE, warm, path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return path.stat().st_size, *map(float, output.split())


def main() -> None:
    for suffix in SYMBOLS:
        small, large = (measure(suffix, states) for states in STATES)
        size, time, memory = (after / before for before, after in zip(small, large, strict=True))
        print(f".{suffix}: {large[0] / 1e6:.1f} MB in {large[1]:.1f} s and {large[2] / 1e6:.0f} MB")
        print(f"  {size:.1f} x the bytes: {time:.1f} x the time, {memory:.1f} x the memory")


if __name__ == "__main__":
    main()
