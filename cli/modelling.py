"""The command `ngram`."""

from typing import Any

import click

from hardwire.cli.inputs import guard_outputs
from hardwire.cli.terminal import progress, say


@click.command("ngram", epilog="Example: hardwire ngram book.txt --characters -o trigram.arpa")
@click.argument("text")
@click.option("--order", type=click.IntRange(1), default=3, show_default=True, metavar="N")
@click.option("--characters", is_flag=True, help="Model characters, not words.")
@click.option(
    "--smoothing",
    type=click.Choice(["kneser-ney", "witten-bell", "none"]),
    default="kneser-ney",
    show_default=True,
)
@click.option(
    "--vocabulary", type=click.IntRange(1), metavar="N", help="All but the N commonest are <unk>."
)
@click.option("-o", "--output", metavar="FILE", required=True, help="An .arpa or .machine file.")
def ngram_command(text: str, output: str, **options: Any) -> None:
    """Estimate an n-gram model from TEXT, a sentence a line. It loads as a pdfa."""
    from hardwire.automata.formats.arpa import save_ngrams
    from hardwire.automata.loading import require_savable
    from hardwire.automata.ngrams.backoff import estimate
    from hardwire.base import limits
    from hardwire.base.files import read_text

    require_savable(output, others=[".arpa"])
    guard_outputs((output, None))
    with progress():
        model = estimate(read_text(text, limits.STRINGS_BYTES), text, **options)
        machine = save_ngrams(model, output)
    say(f"wrote {output}: {len(machine.states):,} states, {len(machine.alphabet):,} symbols")
