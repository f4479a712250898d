"""The command `sample`."""

from typing import Any

import click

from hardwire.cli.inputs import guard_outputs, load_inspectable, reading_flags
from hardwire.cli.terminal import progress, say


@click.command(
    "sample", epilog="Example: hardwire sample example:anbn --count 1000 --max-length 40 -o data"
)
@click.argument("source", metavar="MACHINE|NET")
@click.option("--count", type=click.IntRange(1), required=True, metavar="N")
@click.option("--min-length", type=click.IntRange(0), default=0, metavar="N")
@click.option("--max-length", type=click.IntRange(0), required=True, metavar="N")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N")
@click.option("-o", "--output", metavar="FOLDER", help="By default the strings are printed.")
@click.option("--force", is_flag=True, help="Replace the data in a folder that is not empty.")
@reading_flags
def sample_command(
    source: str, output: str | None, force: bool, reading: Any, **drawing: Any
) -> None:
    """Draw labelled strings from MACHINE, half of them accepted, for a folder in FLaRe's layout.

    If MACHINE has outputs, each string has one. From a language model (a pdfa, or a network with
    the head lm), generate strings instead.
    """
    from hardwire.experiments.sampling import Strings
    from hardwire.verify.dataset import dataset_files, require_new_folder

    if output and not force:
        require_new_folder(output, "name a new one, or add --force")
    guard_outputs(*dataset_files(output))
    with progress():
        drawn = Strings(load_inspectable(source, **reading), **drawing)
        if output:
            drawn.save(output, force)
    say(f"wrote {output}: {drawn.summary()}" if output else drawn)
