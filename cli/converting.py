"""The command `convert`."""

from typing import Any

import click

from hardwire.cli.inputs import load_machine, reading_flags
from hardwire.cli.terminal import progress, say


@click.command("convert", epilog="Example: hardwire convert example:dyck2 -o dyck2.jff")
@click.argument("machine")
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="A .machine, .dot, .jff or .att file."
)
@reading_flags
def convert_command(machine: str, output: str, reading: dict[str, Any]) -> None:
    """Write MACHINE in the format that FILE's extension names, with the same language."""
    with progress():
        load_machine(machine, **reading).save(output)
    say(f"wrote {output}")
