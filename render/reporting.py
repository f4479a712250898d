"""`report`: verifies, and gives the verdict with the page that explains it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike
from hardwire.base.outputs import guard
from hardwire.base.strings import as_string
from hardwire.base.writing import write_text
from hardwire.networks.network import Network
from hardwire.render.diagram import require_graphviz
from hardwire.render.report import report
from hardwire.render.tracing import Pair
from hardwire.verify import Interrupted, Verdict, verify
from hardwire.verify.subjects.binding import bind

_NARROWING = ("min_length", "within", "errors", "tolerance")  # the page's traces obey these too


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    html: str = field(repr=False)


def require_page_name(output: PathLike) -> None:
    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise HardwireError("a report's name must end in .html", Place(os.fspath(output)))


def verify_and_report(
    machine: Machine,
    network: Network,
    output: PathLike | None,
    strings: Iterable[str | Iterable[str]],
    options: Mapping[str, Any],
) -> Report:
    """`options` are keywords of `verify`. At Ctrl-C the page says what was established."""
    if not isinstance(network, Network):
        raise HardwireError("expected a machine, then a network")
    if output is not None:
        require_page_name(output)
    require_graphviz()
    guard([(output, None)], [machine.source, network.source])
    network = bind(network, machine)
    network = network.cast(network.arithmetic(options.get("dtype")))
    pair = Pair(machine, network, **{key: options[key] for key in _NARROWING if key in options})
    typed = [as_string(string, machine.alphabet) for string in strings]
    try:
        verdict = verify(machine, pair.network, **options)
    except Interrupted as stop:
        verdict = stop.verdict
    html = report(pair, verdict, typed)
    if output is not None:
        write_text(output, html)
    return Report(verdict, html)
