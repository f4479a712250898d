"""Networks that no merging shortens, machines that differ from them on one string, small plans."""

from functools import cache

import torch

import hardwire
from hardwire.verify import verify
from hardwire.verify.enumerate import merging, sweep, tasks
from hardwire.verify.subjects.machine import MachineSubject

LAST = 11
EVERYTHING = hardwire.parse("dfa all\nalphabet a b\nstart q\naccept q\nq -> q on any")


def small_plan(monkeypatch):
    """Length 11 then has 2 tasks, each of 2 blocks of 64 roots, each root with 8 leaves."""
    monkeypatch.setattr(MachineSubject, "block", 200)
    monkeypatch.setattr(merging, "_TRIAL", 0)
    monkeypatch.setattr(tasks, "_SAMPLE", 1)
    plan = {"_SMALL": 0, "_SUBTREE_BITS": 3, "_TASK_STRINGS": 2048, "_FEWEST_TASKS": 1}
    for name, value in plan.items():
        monkeypatch.setattr(sweep, name, value)


def nth(number, length=LAST):
    return tuple("ab"[number >> bit & 1] for bit in reversed(range(length)))


# The first and the last, and each side of the edge of a subtree, a block of lanes and a task.
EDGES = [nth(n) for n in (0, 7, 8, 511, 512, 1023, 1024, 2047)]
EDGES += [nth(n, length) for length in (7, 8, 9, 10) for n in (0, 2**length - 1)]


def all_but(*strings):
    prefixes = {"".join(s[:n]) for s in strings for n in range(len(s) + 1)}
    kept = prefixes - {"".join(string) for string in strings}
    lines = ["dfa nearly", "alphabet a b", "start q", "rest -> rest on any"]
    lines.append("accept rest " + " ".join(f"q{prefix}" for prefix in sorted(kept)))
    for prefix in sorted(prefixes):
        for symbol in "ab":
            after = f"q{prefix}{symbol}" if prefix + symbol in prefixes else "rest"
            lines.append(f"q{prefix} -> {after} on {symbol}")
    return hardwire.parse("\n".join(lines))


@cache
def accepting(seed=0):
    """A random LSTM that accepts every string."""
    torch.manual_seed(seed)
    readout = torch.nn.Linear(8, 1)
    readout.bias.data[0] = 3
    return hardwire.from_torch(torch.nn.LSTM(2, 8), readout, inputs=["a", "b"])


def enumerated(machine, network=None, **options):
    options = {"method": "enumerate", "max_length": LAST, "workers": 1} | options
    return verify(machine, network or accepting(), **options)


def assert_found(string, **options):
    verdict = enumerated(all_but(string), **options)
    assert (verdict.counterexample, verdict.shortest) == (string, True)
