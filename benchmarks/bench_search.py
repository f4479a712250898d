"""Faults found in trained Tomita networks, by four methods with the same seconds each.

    bench_search.py FOLDER [SECONDS]

FOLDER holds checkpoints named tomitaN_CELL_*.pt. Every method runs the same stock module, and is
credited with the first wrong non-empty string that it runs, even one that it only passes through.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from aalpy.base import SUL
from aalpy.learning_algs import run_Lstar
from aalpy.oracles import RandomWMethodEqOracle, StatePrefixEqOracle

import hardwire
from hardwire.verify import verify


class Done(Exception):
    """Holds the length of a wrong string, or None when the time is up."""


def hardwire_auto(machine: Any, network: Any, budget: float) -> int | None:
    string = verify(machine, network, min_length=1, time=budget).counterexample
    return None if string is None else len(string)


def random_testing(machine: Any, network: Any, budget: float) -> int | None:
    """Batches of uniform strings of length 512, with every prefix judged."""
    dfa, module, end = machine.to_aalpy(), network.to_torch(), time.perf_counter() + budget
    number = {state: n for n, state in enumerate(dfa.states)}
    delta = torch.tensor([[number[state.transitions[s]] for s in "01"] for state in dfa.states])
    accepting = torch.tensor([state.is_accepting for state in dfa.states])
    while time.perf_counter() < end:
        symbols = torch.randint(2, (256, 512))
        answers = module.readout(module.rnn(torch.eye(2)[symbols])[0]).argmax(-1) == 1
        states = torch.full((256,), number[dfa.initial_state])
        for t in range(512):
            states = delta[states, symbols[:, t]]
            if (accepting[states] != answers[:, t]).any():
                return t + 1
    return None


class Watched(SUL):
    def __init__(self, machine: Any, network: Any, budget: float) -> None:
        super().__init__()
        self.dfa, self.module = machine.to_aalpy(), network.to_torch()
        self.inputs = dict(zip("01", torch.eye(2)[:, None], strict=True))
        self.end = time.perf_counter() + budget

    def pre(self) -> None:
        self.dfa.reset_to_initial()
        self.state, self.length = None, 0

    def post(self) -> None:
        if time.perf_counter() > self.end:
            raise Done(None)

    def step(self, letter: str | None) -> bool:
        expected = bool(self.dfa.step(letter))
        if letter is not None:
            output, self.state = self.module.rnn(self.inputs[letter], self.state)
            self.length += 1
            if (self.module.readout(output).argmax() == 1) != expected:
                raise Done(self.length)
        return expected


def l_star(oracle: Any, machine: Any, network: Any, budget: float) -> int | None:
    """Learns again, with longer walks, for as long as there is time."""
    sul, walk = Watched(machine, network, budget), 12
    try:
        while True:
            tests = oracle(["0", "1"], sul, walks_per_state=50, walk_len=walk)
            run_Lstar(["0", "1"], sul, tests, "dfa", print_level=0)
            walk = min(2 * walk, 400)
    except Done as done:
        return done.args[0]


METHODS: dict[str, Callable[..., int | None]] = {
    "`hardwire verify`": hardwire_auto,
    "Random testing": random_testing,
    "L* with AALpy's random W-method": partial(l_star, RandomWMethodEqOracle),
    "L* with AALpy's state-prefix walks": partial(l_star, StatePrefixEqOracle),
}


@torch.no_grad()
def main(folder: str, budget: str = "2") -> None:
    torch.set_num_threads(1)
    results: dict[str, dict[str, tuple[int, float]]] = {name: {} for name in METHODS}
    paths = sorted(Path(folder).glob("tomita*.pt"))
    for path in paths:
        language, cell, *_ = path.name.split("_")
        machine = hardwire.load(f"example:{language}")
        network = hardwire.load(path, describe={"activation": "relu" if cell == "relu" else "tanh"})
        for name, method in METHODS.items():
            random.seed(0)
            torch.manual_seed(0)
            began = time.perf_counter()
            if length := method(machine, network, float(budget)):
                results[name][path.name] = length, time.perf_counter() - began
    ours = next(iter(results.values()))
    print(f"{len(paths)} networks, {budget} s each; medians over those that a method refutes")
    print("| Method | Refuted | Witness length | Ours on the same | Seconds |\n" + "|---" * 5 + "|")
    for name, found in results.items():
        lengths, times = ([result[k] for result in found.values()] for k in (0, 1))
        columns = lengths, [ours[network][0] for network in found if network in ours], times
        medians = (f"{statistics.median(column):.3g}" if column else "-" for column in columns)
        print(f"| {name} | {len(found)} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
