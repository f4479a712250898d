"""Search and `run` with the kernels, against the same on the stock module alone."""

import numpy as np

import hardwire
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify
from hardwire.verify.enumerate.running import BulkRuntime

from bench_enumerate import EVERYTHING, random_network, shifted
from timing import random_dfa, seconds


def main() -> None:
    machine = hardwire.parse(EVERYTHING)
    verify(machine, shifted(random_network("gru", 2), 9))  # this does the importing
    for kind in ("srnn", "gru", "lstm"):
        network = shifted(random_network(kind, 16), 9)  # it is right, so the search runs to its end
        stock, ours = (
            seconds(lambda n=network, d=d: verify(machine, n, method="search", device=d), 1)
            for d in ("stock", "cpu")
        )
        print(f"search, {kind}, 16 units: {stock:.1f} s, {ours:.1f} s = {stock / ours:.1f} x")
    sparse = hardwire.compile(hardwire.parse(random_dfa(1000)))
    for network, count in ((sparse, 1000), (shifted(random_network("gru", 64), 9), 20_000)):
        strings = list(map(tuple, np.random.default_rng(0).choice(network.alphabet, (count, 100))))
        stock, ours = (
            seconds(lambda r=runtime, n=network, s=strings: r(n).accepts(s), 1)
            for runtime in (Runtime, BulkRuntime)
        )
        print(f"run, {network!r}, {count:,} strings of length 100:", end=" ")
        print(f"{stock:.1f} s, {ours:.1f} s = {stock / ours:.1f} x")


if __name__ == "__main__":
    main()
