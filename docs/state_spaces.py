"""Writes the table of sizes in state-spaces.md."""

import json
import re
from pathlib import Path

import hardwire
from hardwire.automata.loading import load_machine
from hardwire.automata.machine import Machine

DYCK = 'dfa dyck\nalphabet "(" ")"\nstart d0\naccept d0\n' + "".join(
    f'd{n} -> d{n + 1} on "("\nd{n + 1} -> d{n} on ")"\n' for n in range(5)
)
CUPS = Path(__file__).parents[1] / "experiments/claims/cups.machine"


def row(name: str, machine: Machine, target: str) -> str:
    network = hardwire.compile(machine, to=target)
    folder = network.layout.folder
    assert folder
    config, most = json.loads(folder.config), max(map(len, folder.spellings))
    sizes = config["num_hidden_layers"], config["hidden_size"], len(network.units)
    cells = name, f"`{target}`", *(f"{n:,}" for n in sizes), "1" + f" to {most}" * (most > 1)
    return f"| {' | '.join(cells)} |\n"


def examples(target: str, names: str) -> list[str]:
    return [row(f"`{name}`", load_machine(f"example:{name}"), target) for name in names.split()]


if __name__ == "__main__":
    rows = [
        *examples("mamba", "flip-flop tomita1 tomita2 tomita4 tomita7"),
        row("Dyck-1 to depth 5", hardwire.parse(DYCK), "mamba"),
        row("A ball under five shuffled cups", load_machine(CUPS), "deltanet"),
        *examples("deltanet", "parity tomita3 group/Z5 group/Z60 group/S5"),
    ]
    page, rule = Path(__file__).with_name("state-spaces.md"), "| --- " * 6 + "|\n"
    old = re.escape(rule) + r"(\|.*\n)*"
    page.write_text(re.sub(old, rule + "".join(rows), page.read_text("utf-8")), "utf-8")
