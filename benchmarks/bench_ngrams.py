"""A character trigram of Python's own reference manual, as a table and as networks."""

import time
from functools import partial
from pydoc_data.topics import topics

import hardwire
from hardwire.automata.ngrams.sentences import UNKNOWN, sentences
from hardwire.experiments.likelihood import joint, likelihoods
from hardwire.verify import verify


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def main() -> None:
    lines = "\n".join(topics.values()).splitlines()
    text, held_out = "\n".join(lines[:-500]), "\n".join(lines[-500:])
    machine, estimating = timed(partial(hardwire.ngram, text, 3, characters=True))
    strings = [
        tuple(token if token in machine.alphabet else UNKNOWN for token in tokens)
        for _, tokens in sentences(held_out, characters=True)
    ]
    table = joint(likelihoods(machine, strings))
    print(f"{len(text):,} characters, {machine!r} in {estimating:.1f} s")
    print(f"table: perplexity {table.perplexity:.9f} over {table.predictions:,} predictions")
    for target in ("feedforward", "relu"):
        network, compiling = timed(partial(hardwire.compile, machine, target))
        perplexity = joint(likelihoods(network, strings)).perplexity
        verdict, proving = timed(partial(verify, machine, network, method="prove", time=3600))
        print(
            f"{target}: {len(network.units):,} units in {compiling:.1f} s, "
            f"perplexity {perplexity:.9f}, {verdict.verdict} in {proving:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
