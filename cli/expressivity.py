"""The commands `classify` and `claims`."""

import json
from typing import Any

import click

import hardwire
from hardwire.cli import exits
from hardwire.cli.inputs import guard_outputs, load_machine, reading_flags
from hardwire.cli.terminal import complain, progress, say


@click.command("classify", epilog="Example: hardwire classify example:dyck2")
@click.argument("machine")
@click.option("--no-architectures", is_flag=True, help="Give the classes, and compile nothing.")
@click.option("--time", type=click.FloatRange(0), default=60, metavar="SECONDS")
@click.option("-o", "--output", metavar="FILE", help="Write the minimal DFA here, if it has one.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_flags
def classify_command(
    machine: str, no_architectures: bool, time: float, output: str, as_json: bool, reading: Any
) -> int:
    """Say which classes MACHINE's language is in, and which architectures can recognise it.

    Exits 0, or 3 if the work was cut short.
    """
    from hardwire.automata.loading import require_savable

    guard_outputs((output, None))
    with progress():
        loaded = load_machine(machine, **reading)
        if output:
            require_savable(output, loaded.alphabet)
        found = hardwire.classify(loaded, architectures=not no_architectures, time=time)
    say(json.dumps(found.to_json()) if as_json else found)
    if output and found.dfa:
        found.dfa.save(output)
    elif output:
        complain("note", f"{output} was not written, since no DFA was found")
    return exits.UNKNOWN if found.stopped else exits.OK


@click.command("claims", epilog="Example: hardwire claims --only stack-rnn-dyck")
@click.argument("file", metavar="[FILE.toml]", required=False)
@click.option("--only", metavar="NAME", multiple=True, help="Run just this claim.")
@click.option("--time", type=click.FloatRange(0), default=120, metavar="SECONDS", help="A claim.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a claim.")
def claims_command(file: str | None, only: tuple[str, ...], time: float, as_json: bool) -> int:
    """Run the claims in FILE.toml, or else those from the literature.

    Exits 0 if each comes out as stated, 1 if one is contradicted, and otherwise 3.
    """
    from hardwire.experiments.claims.reading import read_claims
    from hardwire.experiments.claims.running import run_claim

    statuses = []
    for claim in read_claims(file, only):
        with progress():
            result = run_claim(claim, time)
        say(json.dumps(result.to_json()) if as_json else f"{result}\n")
        missed = exits.UNKNOWN if result.outcome == "unknown" else exits.REFUTED
        statuses.append(exits.OK if result.as_stated else missed)
    if not as_json:
        say(f"{statuses.count(exits.OK)} of {len(statuses)} came out as stated")
    return exits.worst(statuses)
