"""The command `run`."""

from itertools import chain
from typing import Any

import click

from hardwire.base.errors import Place
from hardwire.base.string_files import read_strings
from hardwire.base.strings import parse_string
from hardwire.cli.inputs import load_any, reading_flags
from hardwire.cli.terminal import progress, say


@click.command(
    "run",
    epilog="Example: hardwire run example:anbn aabb 'a^100 b^99'",
    context_settings={"ignore_unknown_options": True},  # a string may begin with a minus
)
@click.argument("subject", metavar="MACHINE|NET")
@click.argument("strings", metavar="[STRING...]", nargs=-1)
@click.option("--file", metavar="F", help="Strings, one a line; a blank line is the empty string.")
@click.option("--text", metavar="F", help="Running text, for a language model to score as a whole.")
@click.option("--no-end", is_flag=True, help="Score the strings as prefixes, without their ends.")
@click.option("--steps", is_flag=True, help="Answer after every prefix, the empty one first.")
@reading_flags
def run_command(
    subject: str,
    strings: tuple[str, ...],
    file: str | None,
    text: str | None,
    no_end: bool,
    steps: bool,
    reading: Any,
) -> None:
    """Print "accept" or "reject" for each string, or its output, or its log-probability."""
    from hardwire.experiments.running import run_lines

    if bool(strings or file is not None) == (text is not None):
        raise click.UsageError("give a string, or --file; or else --text alone")
    with progress():
        loaded = load_any(subject, **reading)
        typed = [
            parse_string(string, loaded.alphabet, Place(f"string {number}"))
            for number, string in enumerate(strings, 1)
        ]
        filed = () if file is None else read_strings(file, loaded.alphabet)
        lines = run_lines(loaded, chain(typed, filed), text, not no_end, steps)
    if lines:
        say("\n".join(lines))
