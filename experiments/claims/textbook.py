"""Where the textbook LSTM for a^n b^n breaks: between the end of its proof and its first error."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from hardwire.automata.loading import load_machine
from hardwire.base.progress import seconds_left, tick
from hardwire.base.strings import String, format_string
from hardwire.experiments.claims.instances import textbook_counter
from hardwire.experiments.claims.schema import Finding, Textbook
from hardwire.networks.runtime import Runtime
from hardwire.verify import verify

_GRID = 16


def textbook(claim: Textbook) -> Iterator[Finding]:
    machine = load_machine("example:anbn")
    for dtype, gain in product(claim.dtypes, claim.gains):
        subject, network = f"gain {gain:g} in {dtype}", textbook_counter(gain, dtype)
        time = max(0, seconds_left())
        proof = verify(machine, network, method="prove", max_length=claim.length, time=time)
        reach = max(proof.max_length or 0, 0)
        proved = f"right to length {reach:,}" if reach else "no length is proved"
        if proof:
            yield Finding(subject, False, f"it is proved {proved}")
            continue
        string = proof.counterexample or _error(Runtime(network), claim.length)
        if string is None or (accepts := network.accepts(string)) == machine.accepts(string):
            yield Finding(subject, None, f"{proved}, and no error was found")
            continue
        wrong = f"wrongly {'accepts' if accepts else 'rejects'} {format_string(string)}"
        yield Finding(subject, True, f"{proved}; {wrong} (length {len(string):,})", string)


def _error(runtime: Runtime, length: int) -> String | None:
    """Tries each a^n b^m with m <= n + 1, for n on a grid that grows and then narrows."""
    right, high, found = -1, _GRID, None
    while (high := min(high, length // 2)) > right:
        tick(f"running the textbook counter: n = {high:,}")
        grid = np.unique(np.linspace(right + 1, high, _GRID).round().astype(int))[:, None]
        lengths = np.arange(min(2 * high + 1, length) + 1)
        accepted = runtime.prefixes((lengths[:-1] >= grid).astype(np.int64), lengths)[..., 0] > 0
        wrong = (accepted != (lengths == 2 * grid)) & (lengths >= grid) & (lengths <= 2 * grid + 1)
        if wrong.any():
            row, end = map(int, np.argwhere(wrong)[0])
            n = int(grid[row, 0])
            found = ("a",) * n + ("b",) * (end - n)
            right, high = int(grid[row - 1, 0]) if row else right, n - 1
        else:
            right, high = high, high if found else high * 4
    return found
