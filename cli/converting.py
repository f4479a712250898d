"""The commands that give a machine file: `convert` and `examples`."""

from typing import Any

import click

from hardwire.cli.inputs import guard_outputs, load_machine, reading_flags
from hardwire.cli.terminal import progress, say


@click.command("convert", epilog="Example: hardwire convert example:dyck2 -o dyck2.jff")
@click.argument("machine")
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="A .machine, .dot, .jff or .att file."
)
@reading_flags
def convert_command(machine: str, output: str, reading: dict[str, Any]) -> None:
    """Write MACHINE in the format that FILE's extension names, with the same language."""
    guard_outputs((output, None))
    with progress():
        load_machine(machine, **reading).save(output)
    say(f"wrote {output}")


@click.command("examples", epilog="Example: hardwire examples dyck2 > mine.machine")
@click.argument("name", required=False)
def examples_command(name: str | None) -> None:
    """List the machines that example:NAME loads, or print one."""
    from hardwire.automata.loading import EXAMPLE, example_files, example_text

    if name:
        say(example_text(name.removeprefix(EXAMPLE)).rstrip("\n"))
        return
    names = example_files()
    width = max(map(len, names))
    for example in names:
        summary = example_text(example).partition("\n")[0].removeprefix("# ")
        say(f"{EXAMPLE}{example:{width}}  {summary}")
    say(f"{EXAMPLE}{'group/NAME':{width}}  A group's word problem: Z60, D4, S5, A4xZ5 and so on.")
