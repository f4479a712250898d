"""Units of `srnn` networks against states x symbols, for the .att files in a folder."""

import statistics
import sys
import warnings
from pathlib import Path

import hardwire

CORPUS = Path(__file__).parents[2] / "shared" / "corpus" / "att"


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else CORPUS
    warnings.simplefilter("ignore", hardwire.HardwireWarning)
    savings = []
    for path in sorted(folder.glob("*.att")):
        machine = hardwire.load(path)
        units = len(hardwire.compile(machine, "srnn").units)
        savings.append(len(machine.states) * len(machine.alphabet) / units)
        print(f"{path.name:24} {len(machine.states):5} states {units:5} units {savings[-1]:5.1f} x")
    if savings:
        print(f"geometric mean of {len(savings)}: {statistics.geometric_mean(savings):.2f} x")
    else:
        print(f"no .att files in {folder}; give a folder of MLRegTest's")


if __name__ == "__main__":
    main()
