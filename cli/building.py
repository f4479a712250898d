"""The command `compile`."""

import json
from typing import TYPE_CHECKING, Any

import click

import hardwire
from hardwire.base.outputs import ANSWER_KEY
from hardwire.base.writing import as_written, write_text
from hardwire.cli.inputs import guard_outputs, load_machine, reading_flags
from hardwire.cli.options import DTYPES, HEADS
from hardwire.cli.terminal import progress, say

if TYPE_CHECKING:
    from hardwire.verify import Verdict

_PROOF_SECONDS = 5


@click.command("compile", epilog="Example: hardwire compile example:anbn -o anbn.safetensors")
@click.argument("machine")
@click.option(
    "--to",
    metavar="TARGET",
    help="srnn, relu, gru, lstm, stack-rnn, linear, cnn, transformer, feedforward, "
    "mamba or deltanet.",
)
@click.option("--dtype", type=click.Choice(DTYPES), default="float32", show_default=True)
@click.option("--head", type=click.Choice(HEADS), help="By default accept; for a pdfa, lm.")
@click.option(
    "-o",
    "--output",
    metavar="NET",
    required=True,
    help="A .safetensors, .pt or .onnx file; for mamba and deltanet, a new folder.",
)
@click.option(
    "--scramble",
    type=click.IntRange(0),
    metavar="SEED",
    help="Hide the units' meaning, and write it to NET.key.json.",
)
@click.option("--bidirectional", is_flag=True, help="Read backwards, if that takes fewer units.")
@click.option("--mask", type=click.Choice(["none", "causal"]), help="Of a transformer.")
@click.option("--no-proof", is_flag=True, help="Do not end by proving the result.")
@reading_flags
def compile_command(
    machine: str,
    to: str | None,
    dtype: str,
    head: str | None,
    output: str,
    scramble: int | None,
    bidirectional: bool,
    mask: str | None,
    no_proof: bool,
    reading: Any,
) -> None:
    """Write a network that computes MACHINE, and say how far it is proved."""
    from hardwire.compiler.driver import compile_machine
    from hardwire.networks.io.storage import is_onnx_file, network_outputs

    key_file = f"{output}.key.json"
    guard_outputs(
        *network_outputs(output, to), (None if scramble is None else key_file, ANSWER_KEY)
    )
    with progress():
        loaded = load_machine(machine, **reading)
        network, margin = compile_machine(loaded, to, dtype, bidirectional, mask, head)
        if scramble is not None:
            network, key = hardwire.scramble(network, scramble)
            write_text(key_file, json.dumps(key, indent=1) + "\n")
        network.save(output)
    sizes = f"{len(network.units):,} units, {network.parameters:,} parameters"
    sizes += f", margin {margin:g}" * (not network.head_type.is_model)
    say(f"wrote {output}: {network.architecture}, {sizes}, {network.dtype}")
    if scramble is not None:
        say(f"wrote {key_file}: the answer key")
    if not no_proof:
        from hardwire.verify import verify

        with progress():
            stored = hardwire.load(as_written(output)) if is_onnx_file(output) else network
            verdict = verify(loaded, stored, method="prove", time=_PROOF_SECONDS)
        say(_how_far(verdict))


def _how_far(verdict: "Verdict") -> str:
    if verdict.max_length is not None and verdict.max_length < 0:
        return f"not proved in {verdict.dtype} ({verdict.detail}); try `hardwire verify`"
    reach = "all lengths" if verdict.max_length is None else f"lengths 0 to {verdict.max_length:,}"
    reach += f", within {verdict.tolerance:g}" if verdict.tolerance else ""
    return f"proved in {verdict.dtype} for {reach}" + f" ({verdict.detail})" * bool(verdict.detail)
