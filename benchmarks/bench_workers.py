"""Enumeration's memory as the length grows, and its speed on all cores against one.

Usage: bench_workers.py [LENGTH]
"""

import sys
import tempfile

import hardwire
from hardwire.verify import verify
from hardwire.verify.enumerate.workers import cores

from bench_enumerate import EVERYTHING, barely_accepting, enumerating, random_network
from timing import seconds


def main(length: int = 24) -> None:
    network = barely_accepting(random_network("lstm", 64), length + 3)
    with tempfile.TemporaryDirectory() as folder:
        for last in range(length - 6, length + 4, 3):
            run = enumerating(folder, network, last)
            print(f"to length {last}: {run.megabytes:.0f} MB, {run.seconds:.1f} s", flush=True)
    machine, options = hardwire.parse(EVERYTHING), {"method": "enumerate", "time": 3600}
    assert verify(machine, network, max_length=18, **options)  # this does the starting up
    one, every = (
        seconds(lambda n=n: verify(machine, network, max_length=length, workers=n, **options), 3)
        for n in (1, cores())
    )
    print(f"one core {one:.1f} s; {cores()} cores {every:.1f} s = {one / every:.2f} x as fast")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
