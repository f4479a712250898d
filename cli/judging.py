"""The command `verify`."""

import json
from typing import Any

import click

import hardwire
from hardwire.base.errors import HardwireError
from hardwire.cli import exits
from hardwire.cli.inputs import DTYPES, load_machine
from hardwire.cli.terminal import complain, progress, say


@click.command("verify", epilog="Example: hardwire verify example:anbn anbn.safetensors")
@click.argument("machine")
@click.argument("subjects", metavar="(NET|MACHINE)...", nargs=-1, required=True)
@click.option("--method", type=click.Choice(["auto", "enumerate"]), default="auto")
@click.option("--min-length", type=click.IntRange(0), default=0, metavar="N")
@click.option("--max-length", type=click.IntRange(0), metavar="N")
@click.option("--time", type=click.FloatRange(0), default=60, metavar="SECONDS", help="A subject.")
@click.option("--dtype", type=click.Choice(DTYPES), help="By default, the file's.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a subject.")
def verify_command(machine: str, subjects: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Ask whether each subject agrees with MACHINE on every string of some lengths.

    Exits 0 if so, 1 with a counterexample, 2 on bad input, and 3 if it is unknown.
    """
    from hardwire.verify import Interrupted, verify

    with progress():
        key = load_machine(machine)
    statuses = []
    for path in subjects:
        label, interrupted = f"{path}: " if len(subjects) > 1 else "", False
        try:
            with progress():
                verdict = verify(key, hardwire.load(path), **options)
        except Interrupted as stop:
            verdict, interrupted = stop.verdict, True
        except HardwireError as error:
            if len(subjects) == 1:
                raise
            complain("error", error)
            row = {"schema": 1, "subject": path, "verdict": "error", "detail": str(error)}
            say(json.dumps(row) if as_json else f"{label}error: {error.cause}")
            statuses.append(exits.BAD_INPUT)
            continue
        say(json.dumps(verdict.to_json() | {"subject": path}) if as_json else f"{label}{verdict}")
        statuses.append(exits.OF_VERDICT[verdict.verdict])
        if interrupted:
            return exits.worst([*statuses, exits.UNKNOWN])
    return exits.worst(statuses)
