"""Proving, reading and compiling large inputs, beside another checkout and at ten times the size.

Usage: bench_scale.py CHECKOUT [--patience TIMES] [--only WORD...]. Prints a Markdown table. Each
figure is the CPU time of one call, on one thread and in a process of its own, with that process's
peak of memory. A proof's time includes its check. The other checkout is cut off at a stated time.
"""

import argparse
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from timing import laid_out, random_dfa

Work = Callable[[], object]
MANUAL = "\n".join(topics.values()).splitlines()[:-500]


def a5(symbols: int) -> str:
    """The word problem of A5, over the last of its elements."""
    group = [
        p
        for p in permutations(range(5))
        if sum(p[i] > p[j] for j in range(5) for i in range(j)) % 2 == 0
    ]
    number, letters = {p: n for n, p in enumerate(group)}, group[-symbols:]
    lines = ["dfa a5", "alphabet " + " ".join(f"g{number[g]}" for g in letters)]
    lines += (
        f"q{number[p]} -> q{number[tuple(g[i] for i in p)]} on g{number[g]}"
        for p in group
        for g in letters
    )
    return "\n".join([*lines, "start q0", "accept q0"])


def dyck(pairs: int, depth: int | None = None) -> str:
    lines = ["pda dyck", "alphabet " + " ".join(f"open{n} close{n}" for n in range(pairs))]
    for n in range(pairs):
        lines += [f"q -> q on open{n} do push s{n}", f"q -> q on close{n} if top == s{n} do pop"]
    return "\n".join([*lines, "start q", "accept q if empty", f"depth {depth}" if depth else ""])


def widened(network, copies: int):
    """A simple RNN beside copies of itself, which the readout ignores."""
    import msgspec
    import numpy as np

    tensors = {}
    for name, stored in network.tensors.items():
        tensor = np.asarray(stored)
        eye = np.eye(copies, dtype=tensor.dtype)
        blocks = {"rnn.weight_hh_l0": eye, "rnn.weight_ih_l0": eye.sum(1, keepdims=True)}
        blocks |= {"readout.weight": eye[:1], "readout.bias": eye[0, :1]}
        tensors[name] = np.kron(blocks.get(name, eye.sum(0)), tensor)
    units = tuple(f"{unit} {n}" for n in range(copies) for unit in network.units)
    metadata = msgspec.structs.replace(network.metadata, units=units)
    return replace(network, metadata=metadata, tensors=tensors)


def proving(
    machine: str | int, target: str | None = None, length: int | None = None, units: int = 0
) -> Work:
    """`machine` is a file's text, or how many lines of Python's manual to take trigrams from."""
    import hardwire
    from hardwire.verify import verify

    if isinstance(machine, int):
        machine = hardwire.ngram("\n".join(MANUAL[:machine]), 3, characters=True)
    else:
        machine = hardwire.parse(machine)
    small = hardwire.load("example:parity")
    verify(small, hardwire.compile(small), method="prove")  # this does the importing
    network = hardwire.compile(machine, target)
    if units:
        network = widened(network, units // network.hidden)
        assert network.hidden == units

    def work() -> None:
        verdict = verify(machine, network, method="prove", max_length=length, time=3600)
        assert verdict.verdict == "proved", verdict

    return work


def running(states: int) -> Work:
    import torch

    import hardwire

    rnn = hardwire.compile(hardwire.parse(random_dfa(states))).to_torch().rnn.requires_grad_(False)
    inputs = torch.eye(4)[torch.randint(4, (1000, 100))]
    return lambda: rnn(inputs)


def deciding(length: int) -> Work:
    import hardwire

    machine = hardwire.parse(ANBN)
    network, string = hardwire.compile(machine, "lstm"), sorted("ab" * (length // 2))
    network.accepts("ab")  # this does the importing

    def work() -> None:
        assert machine.accepts(string)
        assert network.accepts(string)

    return work


def reading(name: str, text: str) -> Work:
    import hardwire

    hardwire.load("example:parity").save(f"small{Path(name).suffix}")
    hardwire.load(f"small{Path(name).suffix}")
    Path(name).write_text(text, encoding="utf-8")

    return lambda: hardwire.load(name)


def refusing(states: int) -> Work:
    import pytest

    import hardwire

    read = reading("a.machine", random_dfa(states, 2))

    def work() -> None:
        with pytest.raises(hardwire.HardwireError, match="too many states"):
            read()

    return work


def dot(states: int) -> str:
    moves = re.findall(r"(\w+) -> (\w+) on (\w+)", random_dfa(states, 8))
    lines = [f'q{q} [label="q{q}", shape={"double" * (q % 2)}circle];' for q in range(states)]
    lines += (f'{source} -> {target} [label="{symbol}"];' for source, target, symbol in moves)
    return "\n".join(
        ["digraph {", '__start0 [label="", shape=none];', "__start0 -> q0;", *lines, "}"]
    )


def att(states: int) -> str:
    moves = re.findall(r"q(\d+) -> q(\d+) on (\w+)", random_dfa(states, 64))
    arcs = [f"{source}\t{target}\t{symbol}\t{symbol}" for source, target, symbol in moves]
    return "\n".join([*arcs, *map(str, range(0, states, 2))])


def compiling(copies: int) -> Work:
    import hardwire

    hardwire.compile(hardwire.load("example:parity"))
    text = f'regex r\nalphabet a\npattern "(a?){{{copies}}}"'
    return lambda: hardwire.compile(hardwire.parse(text))


ANBN = (
    "counter anbn\nalphabet a b\ncounters n\nstart p\naccept p q if n == 0\n"
    "p -> p on a do n += 1\np -> q on b do n -= 1\nq -> q on b do n -= 1"
)
LEAST_CAP = 15  # seconds


class Row(NamedTuple):
    make: Callable[[int], Work]
    sizes: list[int]
    compared: list[int]  # the sizes that the other checkout runs too


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


A5, FEW = "Prove A5 on `srnn`: symbols", "Prove as many moves over 4 symbols: states"
DFA, RUN = "Prove a DFA on `srnn`: states", "Run its `nn.RNN` on 1,000 strings of 100: states"
ROWS = {
    A5: Row(lambda n: proving(a5(n), "srnn"), [6, 60], [60]),
    FEW: Row(lambda n: proving(random_dfa(n), "srnn"), [900], [900]),
    "Prove 2 states: symbols": Row(
        lambda n: proving(random_dfa(2, n)), [1000, 5000, 10_000], [5000]
    ),
    "Prove Dyck-(8, m) on `srnn`: m": Row(lambda n: proving(dyck(8, n), "srnn"), [4, 5], [5]),
    "Prove Dyck-(8, m) on `lstm`: m": Row(lambda n: proving(dyck(8, n), "lstm"), [4, 5], [5]),
    "Prove a character trigram on `relu`: lines": Row(
        lambda n: proving(n, "relu"), [70, len(MANUAL)], [len(MANUAL)]
    ),
    DFA: Row(lambda n: proving(random_dfa(n), "srnn"), [1000, 10_000], [1000]),
    RUN: Row(running, [1000], []),
    "Read `.machine`: moves": Row(
        lambda n: reading("a.machine", random_dfa(n // 8, 8)), [40_000, 400_000], [40_000]
    ),
    "Read DOT: edges": Row(lambda n: reading("a.dot", dot(n // 8)), [24_000, 240_000], [24_000]),
    "Read `.att`: arcs": Row(
        lambda n: reading("a.att", att(n // 64)), [38_400, 384_000], [384_000]
    ),
    "Compile `(a?){n}`: n": Row(compiling, [1000, 10_000], [1000]),
    "Refuse a file: states": Row(refusing, [100_001], [100_001]),
    "Prove Dyck on `stack-rnn`: stack symbols": Row(lambda n: proving(dyck(n)), [2, 20], [20]),
    "Prove 16 states on a widened `srnn`: units": Row(
        lambda n: proving(random_dfa(16), "srnn", units=n), [420, 4200], []
    ),
    "Prove a^n b^n on `lstm`: length": Row(lambda n: proving(ANBN, "lstm", n), [10**5, 10**6], []),
    "Run a^n b^n and its `lstm`: length": Row(deciding, [10**4, 10**5], []),
}


def measure_here(row: str, size: int, cap: float) -> None:
    work = ROWS[row].make(size)
    signal.setitimer(signal.ITIMER_PROF, cap)  # which ends the process
    began = time.process_time()
    work()
    seconds = time.process_time() - began
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))
    print(json.dumps([seconds, int(peak[1]) / 1024]))


def measure(checkout: Path, row: str, size: int, cap: float) -> Cost | None:
    """None if it ran past the cap. A cap of 0 is none."""
    code = f"import bench_scale; bench_scale.measure_here({row!r}, {size}, {cap})"
    with tempfile.TemporaryDirectory() as folder:
        path = f"{laid_out(checkout, folder)}{os.pathsep}{Path(__file__).resolve().parent}"
        done = subprocess.run(
            [sys.executable, "-W", "ignore", "-c", code],
            env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
            cwd=folder,
            stdout=subprocess.PIPE,
            check=False,
        )
    if done.returncode == -signal.SIGPROF:
        return None
    done.check_returncode()
    return Cost(*json.loads(done.stdout))


def beside(checkout: Path, row: str, size: int, ours: Cost, patience: float) -> list[str]:
    """The other checkout's cost, and how many times ours its time is."""
    cap = max(LEAST_CAP, math.ceil(patience * ours.seconds))
    if other := measure(checkout, row, size, cap):
        return [str(other), f"{other.seconds / ours.seconds:.1f}"]
    return [f"over {cap} s", f"over {int(cap / ours.seconds)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--patience", type=float, default=12, help="in multiples of our own time")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows with one of these words")
    options = parser.parse_args()
    print("| Work | Size | Here | Growth in time, memory | Other checkout | Ratio |")
    print("|---|---|---|---|---|---|")
    costs: dict[tuple[str, int], Cost] = {}
    for row, (_, sizes, compared) in ROWS.items():
        for size in sizes if any(word in row for word in options.only) else ():
            ours = costs[row, size] = measure(Path(__file__).resolve().parents[1], row, size, 0)
            growth = [f"{a / b:.1f}" for a, b in zip(ours, costs[row, sizes[0]], strict=True)]
            cells = [row, f"{size:,}", str(ours), ", ".join(growth) * (size != sizes[0]), "", ""]
            if size in compared:
                cells[-2:] = beside(options.checkout.resolve(), row, size, ours, options.patience)
            print("|", " | ".join(cells), "|", flush=True)
    for name, work, other in (
        ("A5's proof, over that of as many moves on 4 symbols", (A5, 60), (FEW, 900)),
        ("The DFA's proof, over its run on 1,000 strings", (DFA, 1000), (RUN, 1000)),
    ):
        if work in costs and other in costs:
            print(f"\n{name}: {costs[work].seconds / costs[other].seconds:.3f}")


if __name__ == "__main__":
    main()
