"""Writes the table of units in constructions.md, by compiling one machine of each kind."""

import re
from pathlib import Path

import hardwire
from hardwire.compiler.pairings import BOUNDED, TARGETS
from hardwire.networks.architectures.registry import ARCHITECTURES

BRACKETS = "".join(
    f"q -> q on open{n} do push s{n}\nq -> q on close{n} if top == s{n} do pop\n" for n in range(8)
)
DYCK_8_5 = (
    f"pda dyck_8_5\nalphabet {' '.join(f'open{n} close{n}' for n in range(8))}\n"
    f"depth 5\nstart q\naccept q if empty\n{BRACKETS}"
)
MACHINES = {
    "DFA: `tomita3`": hardwire.load("example:tomita3"),
    "NFA: `[ab]*a[ab]{9}`": hardwire.parse('regex r\nalphabet a b\npattern "[ab]*a[ab]{9}"'),
    "PDA with a depth: Dyck-(8, 5)": hardwire.parse(DYCK_8_5),
    "Counters driven by symbols: `anbncn`": hardwire.load("example:anbncn"),
    "One counter, any updates: `anb2n`": hardwire.load("example:anb2n"),
    "Deterministic PDA: `dyck2`": hardwire.load("example:dyck2"),
}


def units(machine: hardwire.Machine, target: str) -> str:
    try:
        return f"{len(hardwire.compile(machine, target).units):,}"
    except hardwire.HardwireError:
        return "impossible" if target in BOUNDED else "not implemented"


def table() -> str:
    targets = [name for name in TARGETS["finite memory"] if ARCHITECTURES[name].stock_cell]
    rows = [["Machine", *(f"`{target}`" for target in targets)], ["---"] * (len(targets) + 1)]
    rows += [[title, *(units(m, target) for target in targets)] for title, m in MACHINES.items()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    page = Path(__file__).with_name("constructions.md")
    page.write_text(
        re.sub(r"\| Machine \| `.*\n(\|.*\n)+", table(), page.read_text("utf-8")), "utf-8"
    )
