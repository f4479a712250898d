"""The commands `show`, `trace` and `report`."""

import json
from typing import TYPE_CHECKING, Any

import click

import hardwire
from hardwire.base.errors import HardwireError, Place
from hardwire.base.string_files import read_strings
from hardwire.base.strings import String, parse_string
from hardwire.cli import exits
from hardwire.cli.inputs import (
    guard_outputs,
    load_inspectable,
    load_machine,
    load_network,
    reading_flags,
)
from hardwire.cli.options import dtype_option, verify_options
from hardwire.cli.terminal import progress, say

if TYPE_CHECKING:
    from hardwire.render.tracing import Pair

_TABLE_ROWS, _PLOT_ROWS = 40, 400


@click.command("show", epilog="Example: hardwire show example:dyck2 -o dyck2.svg")
@click.argument("subject", metavar="MACHINE|NET")
@click.option("-o", "--output", metavar="PICTURE", help="An .svg or .png file.")
@reading_flags
def show_command(subject: str, output: str | None, reading: Any) -> None:
    """Summarise a machine or a network, or draw its state diagram or its weights."""
    from hardwire.render.pictures import save_picture
    from hardwire.render.summaries import summary

    guard_outputs((output, None))
    with progress():
        loaded = load_inspectable(subject, **reading)
        if output:
            save_picture(loaded, output)
    say(f"wrote {output}" if output else summary(loaded))


@click.command(
    "trace",
    epilog="Example: hardwire trace example:anbn anbn.safetensors aabb",
    context_settings={"ignore_unknown_options": True},  # a string may begin with a minus
)
@click.argument("machine")
@click.argument("net")
@click.argument("string", required=False)
@click.option("--file", metavar="F", help="Take the string from this file's first line.")
@click.option("-o", "--output", metavar="PICTURE", help="Plot it, as .svg or .png.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--rows",
    type=click.IntRange(8),
    metavar="N",
    help=f"The most steps to show: {_TABLE_ROWS} in a table, or else {_PLOT_ROWS}.",
)
@click.option(
    "--max-length",
    type=click.IntRange(0),
    metavar="N",
    help="Run this much of the string: by default all, unless the network is of a slow kind.",
)
@verify_options("min_length", "tolerance")
@dtype_option()
@reading_flags
def trace_command(
    string: str | None,
    file: str | None,
    output: str | None,
    as_json: bool,
    rows: int | None,
    max_length: int | None,
    **subjects: Any,
) -> None:
    """Run MACHINE and NET side by side on STRING, and mark where they part."""
    from hardwire.render.pictures import picture_kind
    from hardwire.render.tracing import trace

    if (string is None) == (file is None):
        raise click.UsageError("give either a string or --file")
    if output:
        picture_kind(output)
    guard_outputs((output, None))
    with progress():
        pair = _pair(**subjects)
        alphabet = pair.machine.alphabet
        symbols = parse_string(string or "", alphabet) if file is None else _first(file, alphabet)
        rows = rows or (_PLOT_ROWS if output or as_json else _TABLE_ROWS)
        traced = trace(pair, symbols, rows, pair.affordable if max_length is None else max_length)
        if output:
            traced.save(output)
        if as_json:
            text = json.dumps(traced.to_json())
        else:
            text = f"wrote {output}" if output else str(traced)
    say(text)


@click.command("report", epilog="Example: hardwire report example:anbn anbn.pt -o anbn.html")
@click.argument("machine")
@click.argument("net")
@click.option("-o", "--output", metavar="PAGE.html", required=True, help="The page to write.")
@click.option("--string", "strings", multiple=True, help="Step through this one too; repeatable.")
@verify_options()
@dtype_option()
@reading_flags
def report_command(machine: str, net: str, output: str, reading: Any, **options: Any) -> int:
    """Verify NET against MACHINE, and write one offline page that explains the verdict.

    Exits as `verify` does.
    """
    from hardwire.render.reporting import require_page_name
    from hardwire.render.wording import headline

    require_page_name(output)
    guard_outputs((output, None))
    with progress():
        options["within"] = options["within"] and load_machine(options["within"], **reading)
        key, network = load_machine(machine, **reading), load_network(net, **reading)
        verdict = hardwire.report(key, network, output, **options).verdict
    say(f"{headline(verdict)}\nwrote {output}")
    return exits.OF_VERDICT[verdict.verdict]


def _pair(machine: str, net: str, dtype: str | None, reading: Any, **narrowing: Any) -> "Pair":
    from hardwire.render.tracing import Pair

    key, network = load_machine(machine, **reading), load_network(net, **reading)
    return Pair(key, network.cast(network.arithmetic(dtype)) if dtype else network, **narrowing)


def _first(path: str, alphabet: tuple[str, ...]) -> String:
    for string in read_strings(path, alphabet):
        return string
    raise HardwireError("this file holds no string", Place(path))
