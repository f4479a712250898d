"""Proving a 1,000-state DFA against testing it in stock torch, and proving each example."""

import torch

import hardwire
from hardwire.automata.loading import example_files
from hardwire.verify import verify

from timing import random_dfa, seconds


def proving(machine: hardwire.Machine) -> float:
    network = hardwire.compile(machine)
    assert verify(machine, network, method="prove").verdict == "proved"
    return seconds(lambda: verify(machine, network, method="prove"), 3)


def main() -> None:
    machine = hardwire.parse(random_dfa(1000))
    rnn = hardwire.compile(machine).to_torch().rnn
    inputs = torch.eye(4)[torch.randint(4, (1000, 100))]
    with torch.no_grad():
        running = seconds(lambda: rnn(inputs), 1)
    proof = proving(machine)
    print(f"1,000 states, 4 symbols, {rnn.hidden_size:,} units")
    print(f"  nn.RNN on 1,000 strings of length 100: {running:.2f} s")
    print(f"  finding and checking the proof: {proof:.2f} s = {proof / running:.3f} x")
    times = {name: proving(hardwire.load(f"example:{name}")) for name in example_files()}
    for name in sorted(times, key=times.__getitem__):
        print(f"example:{name} {times[name]:.2f} s")


if __name__ == "__main__":
    main()
