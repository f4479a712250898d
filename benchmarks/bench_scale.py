"""Proving, reading and compiling large inputs, beside another checkout and at ten times the size.

Usage: bench_scale.py CHECKOUT [--cap SECONDS] [--only WORD...]. Each figure is the CPU time of one
call, on one thread and in a process of its own, with that process's peak of memory.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import permutations
from pathlib import Path
from pydoc_data.topics import topics

from timing import laid_out, random_dfa

Work = Callable[[], object]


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


def proving(machine: str | int, target: str | None = None, length: int | None = None) -> Work:
    """`machine` is a file's text, or how many lines of Python's manual to take trigrams from."""
    import hardwire
    from hardwire.verify import verify

    if isinstance(machine, int):
        lines = "\n".join(topics.values()).splitlines()[:-500][:machine]
        machine = hardwire.ngram("\n".join(lines), 3, characters=True)
    else:
        machine = hardwire.parse(machine)
    small = hardwire.load("example:parity")
    verify(small, hardwire.compile(small), method="prove")  # this does the importing
    network = hardwire.compile(machine, target)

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


def compiling(copies: int) -> Work:
    import hardwire

    hardwire.compile(hardwire.load("example:parity"))
    text = f'regex r\nalphabet a\npattern "(a?){{{copies}}}"'
    return lambda: hardwire.compile(hardwire.parse(text))


ANBN = (
    "counter anbn\nalphabet a b\ncounters n\nstart p\naccept p q if n == 0\n"
    "p -> p on a do n += 1\np -> q on b do n -= 1\nq -> q on b do n -= 1"
)
# What makes each row's work from a size, the sizes, and how many of them the other checkout runs.
ROWS: dict[str, tuple[Callable[[int], Work], list[int], int]] = {
    "A5 on srnn, symbols": (lambda n: proving(a5(n), "srnn"), [6, 60], 2),
    "DFA on srnn, states": (lambda n: proving(random_dfa(n), "srnn"), [900, 1000, 10_000], 2),
    "nn.RNN on 1,000 strings, states": (running, [1000], 0),
    "2 states, symbols": (lambda n: proving(random_dfa(2, n)), [1000, 5000, 10_000], 2),
    "Dyck-(8, m) on srnn, m": (lambda n: proving(dyck(8, n), "srnn"), [4, 5], 2),
    "Dyck-(8, m) on lstm, m": (lambda n: proving(dyck(8, n), "lstm"), [4, 5], 1),
    "trigram on relu, lines": (lambda n: proving(n, "relu"), [70, 10**6], 2),
    "Dyck on stack-rnn, stack symbols": (lambda n: proving(dyck(n)), [2, 20], 1),
    "anbn on lstm, length": (lambda n: proving(ANBN, "lstm", n), [10**5, 10**6], 2),
    "read .machine, states": (lambda n: reading("a.machine", random_dfa(n, 8)), [5000, 50_000], 1),
    "read DOT, states": (lambda n: reading("a.dot", dot(n)), [3000, 30_000], 1),
    "compile (a?){n}, n": (compiling, [1000, 10_000], 1),
    "refuse, states": (refusing, [100_001], 1),
}


def measure_here(row: str, size: int, cap: float) -> None:
    work = ROWS[row][0](size)
    signal.setitimer(signal.ITIMER_PROF, cap)  # which ends the process
    began = time.process_time()
    work()
    seconds = time.process_time() - began
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))
    print(json.dumps([seconds, int(peak[1]) / 1024]))


def measure(checkout: Path, row: str, size: int, cap: float) -> tuple[float, float] | None:
    """The seconds and the megabytes, or None if it ran past the cap."""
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
    return tuple(json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--cap", type=float, default=100, help="seconds, for the other checkout")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows with one of these words")
    options = parser.parse_args()
    for row, (_, sizes, compared) in ROWS.items():
        for n, size in enumerate(sizes if any(word in row for word in options.only) else ()):
            seconds, megabytes = measure(Path(__file__).resolve().parents[1], row, size, 0)
            line = f"{row} = {size:,}: {seconds:.2f} s, {megabytes:,.0f} MB"
            if n < compared:
                if other := measure(options.checkout.resolve(), row, size, options.cap):
                    line += f"; other {other[0]:.2f} s, {other[1]:,.0f} MB"
                    line += f": {other[0] / seconds:.1f} x"
                else:
                    line += f"; other over {options.cap:g} s: over {options.cap / seconds:.1f} x"
            print(line, flush=True)


if __name__ == "__main__":
    main()
