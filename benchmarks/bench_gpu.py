"""Enumeration on a GPU, against the kernels on all of the same computer's cores.

Usage: bench_gpu.py [LENGTH [UNITS...]]
"""

import sys
from functools import partial

import torch

import hardwire
from hardwire.verify import verify
from hardwire.verify.enumerate.workers import cores

from bench_enumerate import EVERYTHING, random_network, shifted
from timing import seconds


def check(network: hardwire.Network, length: int, device: str) -> None:
    options = {"method": "enumerate", "max_length": length, "device": device, "time": 3600}
    verdict = verify(hardwire.parse(EVERYTHING), network, **options)
    assert verdict.verdict == "checked", verdict
    assert verdict.engine, verdict


def main(length: int = 24, *sizes: int) -> None:
    print(f"{torch.cuda.get_device_name()} and {cores()} cores, start-up excluded")
    for units in sizes or (64, 256, 1024):
        network, times = shifted(random_network("lstm", units), 1), {}
        last = length - 3 * (units > 256)
        for device in ("cpu", "cuda"):
            check(network, 17, device)
            times[device] = seconds(partial(check, network, last, device), 3)
        cpu, gpu = times.values()
        print(
            f"{units} units to length {last}: {cpu:.1f} s, {gpu:.1f} s, {cpu / gpu:.2f} x",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
