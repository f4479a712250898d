"""The commands `train` and `extract`."""

import json
import os
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import hardwire
from hardwire.base.outputs import CHECKPOINT
from hardwire.cli import exits
from hardwire.cli.inputs import guard_outputs, load_machine, load_network, reading_flags
from hardwire.cli.options import HEADS, verify_options
from hardwire.cli.terminal import complain, progress, say

if TYPE_CHECKING:
    from hardwire.experiments.training.driver import Outcome

_SIZE, _NATURAL = click.IntRange(1, 2**31), click.IntRange(0, 2**53)
_ENDINGS = {
    "fitted": "",
    "agrees": "",
    "epochs": "the epochs ran out; raise --epochs and add --resume to go on",
    "time": "the time ran out; add --resume to go on",
    "interrupted": "interrupted; add --resume to go on",
    "too long": "the counterexamples are too long to train on",
}


@click.command(
    "train",
    epilog="Example: hardwire train example:tomita4 --arch gru --repair -o t4.safetensors",
    context_settings={"show_default": True},
)
@click.argument("source", metavar="MACHINE|FOLDER")
@click.option("-o", "--output", metavar="NET", required=True, help="A network file.")
@click.option(
    "--arch",
    metavar="NAME",
    help="srnn, relu, gru, lstm, stack-rnn, joulin-stack, grefenstette-stack, linear, cnn, "
    "feedforward or transformer.",
)
@click.option("--init", metavar="NET", help="Start from these weights, in place of --arch.")
@click.option(
    "--head", type=click.Choice(HEADS), help="By default class, if there are outputs; else accept."
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="An lm allows the symbols that are likelier than this.",
)
@click.option("--hidden", type=_SIZE, default=16, metavar="N", help="Units in a layer.")
@click.option("--layers", type=_SIZE, metavar="N")
@click.option("--bidirectional", is_flag=True, default=None, help="For a Transformer, no mask.")
@click.option("--stack-width", type=_SIZE, metavar="N", help="Numbers in a stack cell.")
@click.option("--window", type=_SIZE, metavar="N", help="Of a cnn or a feedforward network.")
@click.option("--attention-heads", type=_SIZE, metavar="N")
@click.option("--count", type=_SIZE, default=2000, metavar="N", help="Strings to draw.")
@click.option("--min-length", type=_NATURAL, default=0, metavar="N")
@click.option("--max-length", type=_NATURAL, default=20, metavar="N")
@click.option("--epochs", type=_SIZE, default=50, metavar="N", help="With --repair, in a round.")
@click.option("--batch", type=_SIZE, default=32, metavar="N")
@click.option("--rate", type=click.FloatRange(0), default=0.01, metavar="X", help="Adam's.")
@click.option("--clip", type=click.FloatRange(0), default=1, metavar="X", help="0 is no clipping.")
@click.option("--truncate", type=_SIZE, metavar="N", help="Cut gradients every N symbols.")
@click.option("--squared", is_flag=True, help="Squared error, in place of cross-entropy.")
@click.option("--loss", type=click.FloatRange(0), default=1e-3, metavar="X", help="Stop below it.")
@click.option("--time", type=click.FloatRange(0), metavar="SECONDS", help="300 with --repair.")
@click.option("--seed", type=_NATURAL, default=0, metavar="N")
@click.option("--device", default="cpu", metavar="NAME", help="Such as cuda or cuda:1.")
@click.option("--resume", is_flag=True, help="Go on from NET.checkpoint.")
@click.option("--repair", is_flag=True, help="Train on counterexamples until it is proved.")
@click.option("--repair-to", type=_NATURAL, metavar="N", help="The length to verify up to.")
@reading_flags
def train_command(source: str, output: str, init: str | None, reading: Any, **options: Any) -> int:
    """Train a network on strings drawn from MACHINE, or on a FOLDER in FLaRe's layout.

    Exits 2 if training diverges. With --repair, it exits as `verify` does.
    """
    from hardwire.experiments.training.options import NeverBegan

    guard_outputs((output, None), (f"{output}.checkpoint", CHECKPOINT))
    source_of = click.get_current_context().get_parameter_source
    given = {k: v for k, v in options.items() if source_of(k) == ParameterSource.COMMANDLINE}
    try:
        with progress():
            start = load_network(init, **reading) if init else None
            if os.path.isdir(source):
                given["alphabet"] = reading["alphabet"]
            data = source if os.path.isdir(source) else load_machine(source, **reading)
            outcome = hardwire.train(data, init=start, output=output, **given)
    except NeverBegan as error:
        complain("note", error)
        return exits.UNKNOWN
    return _report(outcome, output, options["repair"] or options["repair_to"] is not None)


def _report(outcome: "Outcome", output: str, repair: bool) -> int:
    network, (loss, right, strings) = outcome.network, outcome.measure
    sizes = f"{len(network.units):,} units, {network.parameters:,} parameters"
    say(f"wrote {output}: {network.architecture}, {sizes}, {network.dtype}")
    work = (
        f"epochs: {outcome.epochs:,}" + f"; counterexamples: {outcome.counterexamples:,}" * repair
    )
    fit = f"{right:,} of {strings:,} strings right"
    say(f"{work}; validation: loss {loss:.3g}" + f", {fit}" * (not network.head_type.is_model))
    if outcome.verdict is not None:
        say(outcome.verdict)
    if note := _ENDINGS[outcome.ending]:
        complain("note", note)
    if outcome.ending == "interrupted":
        return exits.INTERRUPTED
    if outcome.verdict is not None:
        return exits.OF_VERDICT[outcome.verdict.verdict]
    return exits.UNKNOWN if repair else exits.OK


@click.command(
    "extract",
    epilog="Example: hardwire extract t4.safetensors -o t4.machine",
    context_settings={"show_default": True},
)
@click.argument("net")
@click.option("-o", "--output", metavar="FILE", help="By default the spec is printed.")
@click.option("--max-states", type=_SIZE, default=100, metavar="N")
@verify_options("method")
@click.option("--min-length", type=_NATURAL, default=0, metavar="N")
@click.option("--max-length", type=_NATURAL, metavar="N", help="Ask for agreement this far only.")
@click.option("--time", type=click.FloatRange(0), default=60, metavar="SECONDS")
@click.option("--seed", type=_NATURAL, default=0, metavar="N", help="For the search.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict, with the spec in it.")
@reading_flags
def extract_command(
    net: str, output: str | None, as_json: bool, reading: Any, **options: Any
) -> int:
    """Learn a DFA or a Moore machine from a network, and say whether the two are proved equal.

    Exits as `verify` does on that machine and the network.
    """
    from hardwire.automata.loading import require_savable

    guard_outputs((output, None))
    with progress():
        network = load_network(net, **reading)
        if output:
            require_savable(output, network.alphabet)
        found = hardwire.extract(network, **options)
    machine, verdict = found.machine, found.verdict
    if as_json:
        say(json.dumps(verdict.to_json() | {"machine": str(machine), "stopped": found.stopped}))
    elif not output:  # with the verdict as a comment, so that what is printed is a machine file
        say("".join(f"# {line}\n" for line in str(verdict).split("\n")) + str(machine).rstrip("\n"))
    if output:
        machine.save(output)
    if output and not as_json:
        sizes = f"states: {len(machine.states):,}; hypotheses: {found.hypotheses:,}"
        say(f"wrote {output}: {machine.kind}; {sizes}\n{verdict}")
    if found.stopped:
        complain("note", f"{found.stopped}; this is the hypothesis with the longest counterexample")
    return exits.OF_VERDICT[verdict.verdict]
