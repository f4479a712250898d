"""What the benchmarks share."""

import random
import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median time of `repeats` runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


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
