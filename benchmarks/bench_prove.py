"""Finding and checking the proof of each example."""

import hardwire
from hardwire.automata.loading import example_files
from hardwire.verify import verify

from timing import seconds


def proving(machine: hardwire.Machine) -> float:
    network = hardwire.compile(machine)
    assert verify(machine, network, method="prove").verdict == "proved"
    return seconds(lambda: verify(machine, network, method="prove"), 3)


def main() -> None:
    times = {name: proving(hardwire.load(f"example:{name}")) for name in example_files()}
    for name in sorted(times, key=times.__getitem__):
        print(f"example:{name} {times[name]:.2f} s")


if __name__ == "__main__":
    main()
