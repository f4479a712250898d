"""The commands `verify`, `check-proof` and `selftest`."""

import json
import math
from typing import Any

import click

from hardwire.base.errors import HardwireError
from hardwire.base.outputs import PROGRESS, PROOF, SMT_LIB
from hardwire.cli import exits
from hardwire.cli.inputs import guard_outputs, load_any, load_machine, load_network, reading_flags
from hardwire.cli.options import DTYPES, dtype_option, verify_options
from hardwire.cli.terminal import complain, progress, say


@click.command("verify", epilog="Example: hardwire verify example:anbn anbn.safetensors")
@click.argument("machine")
@click.argument("subjects", metavar="(NET|MACHINE)...", nargs=-1, required=True)
@verify_options()
@dtype_option("real")
@click.option("--proof", metavar="F", help="Write the certificate here, if it is proved.")
@click.option("--count", type=click.IntRange(1), default=1, metavar="N", help="Counterexamples.")
@click.option("-o", "--output", metavar="FOLDER", help="Write them there, as training data.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster.")
@click.option("--resume", metavar="F", help="Keep enumeration's progress here, and go on from it.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a subject.")
@reading_flags
def verify_command(
    machine: str,
    subjects: tuple[str, ...],
    as_json: bool,
    output: str | None,
    reading: Any,
    **options: Any,
) -> int:
    """Ask whether each subject agrees with MACHINE on every string of some lengths.

    Exits 0 if so, 1 with a counterexample, 2 on bad input, and 3 if it is unknown.
    """
    from hardwire.verify import Interrupted
    from hardwire.verify.dataset import dataset_files, require_new_folder, write_dataset
    from hardwire.verify.several import verify_each

    if (options["proof"] or output or options["resume"]) and len(subjects) > 1:
        raise click.UsageError("--proof, --output and --resume take one subject")
    files = (options["proof"], PROOF), (options["resume"], PROGRESS), *dataset_files(output)
    guard_outputs(*files, flags=("proof", "resume", "output"))
    if output:
        require_new_folder(output)
    with progress():
        key = load_machine(machine, **reading)
        options["within"] = options["within"] and load_machine(options["within"], **reading)
    statuses, width = [], max(map(len, subjects))
    assumptions: dict[str, list[str]] = {}
    pending = verify_each(key, subjects, lambda path: load_any(path, **reading), **options)
    for path, wait in zip(subjects, pending, strict=True):
        label, interrupted = f"{path:{width}}  " if len(subjects) > 1 else "", False
        try:
            with progress():
                verdict = wait()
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
        if as_json:
            say(json.dumps(verdict.to_json() | {"subject": path}))
        else:  # a subject among several gets one row
            say(label + verdict._row() if label else verdict)
        statuses.append(exits.OF_VERDICT[verdict.verdict])
        if label and verdict.assumed and not as_json:
            assumptions.setdefault(verdict._assumptions(), []).append(path)
        if options["proof"] and verdict.verdict != "proved":
            complain("note", f"{options['proof']} was not written, since this is not proved")
        if output and verdict.counterexamples:
            write_dataset(output, verdict.counterexamples)
        if interrupted:
            statuses.append(exits.UNKNOWN)
            break
    for text, paths in assumptions.items():
        say(f"assumed of {'each' if len(paths) == len(subjects) else ', '.join(paths)}: {text}")
    return exits.worst(statuses)


@click.command(
    "check-proof", epilog="Example: hardwire check-proof anbn.proof example:anbn anbn.pt"
)
@click.argument("proof", metavar="F")
@click.argument("machine")
@click.argument("net")
@verify_options("min_length", "max_length", "within", "errors", "tolerance")
@dtype_option("real")
@click.option("--z3", is_flag=True, help="Have z3 derive the obligations again.")
@click.option("--smt-lib", metavar="F", help="Write z3's obligations here.")
@click.option("--time", type=click.FloatRange(0), default=math.inf, metavar="SECONDS")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_flags
def check_proof_command(
    proof: str, machine: str, net: str, as_json: bool, reading: Any, **options: Any
) -> int:
    """Check a certificate from `verify --proof`, with no search.

    The options put the question as they do to `verify`. Exits 0 if the proof answers it, 3 if the
    proof is valid but of less, and 2 if it is rejected.
    """
    from hardwire.verify import Interrupted, check_proof

    guard_outputs((options["smt_lib"], SMT_LIB), flags=("smt_lib",))
    try:
        with progress():
            key, network = load_machine(machine, **reading), load_network(net, **reading)
            options["within"] = options["within"] and load_machine(options["within"], **reading)
            verdict = check_proof(proof, key, network, **options)
    except Interrupted as stop:
        verdict = stop.verdict
    say(json.dumps(verdict.to_json()) if as_json else verdict)
    return exits.OF_VERDICT[verdict.verdict]


@click.command("selftest", epilog="Example: hardwire selftest --dtype bfloat16")
@click.option("--dtype", "dtypes", type=click.Choice(DTYPES), multiple=True, default=DTYPES)
def selftest_command(dtypes: tuple[str, ...]) -> int:
    """Measure what proofs assume of torch and onnxruntime. Exits 1 if an assumption fails."""
    from hardwire.verify.selftest.assumptions import arithmetics, measure

    failed = []
    for arithmetic in arithmetics(dtypes):
        with progress():
            measurements = list(measure(arithmetic))
        where = f"{arithmetic.runtime:11} {arithmetic.name:9}"
        for what, values, failures, example in measurements:
            outcome = f"FAILS {failures:,} times: {example}" if failures else "holds"
            say(f"{where} {what:33} {values:9,} values  {outcome}")
        if any(measurement.failures for measurement in measurements):
            failed.append(f"{arithmetic.runtime} in {arithmetic.name}")
    say(f"proofs do not cover {', '.join(failed)}" if failed else "all hold")
    return exits.REFUTED if failed else exits.OK
