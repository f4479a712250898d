"""Claims that `verify` settles: a network is right to some length, or it is not."""

from collections.abc import Iterator
from pathlib import Path

from hardwire.automata.classes.hierarchy import Classes
from hardwire.automata.machine import Machine
from hardwire.base.errors import HardwireError, Place
from hardwire.base.progress import seconds_left, tick
from hardwire.base.strings import format_string
from hardwire.experiments.claims.instances import named, no_network, random_machine
from hardwire.experiments.claims.schema import Finding, Recognises
from hardwire.experiments.classification import impossibility, network_for
from hardwire.networks.io.description import describe
from hardwire.networks.io.storage import load_network
from hardwire.networks.network import Network
from hardwire.verify import verify

_SEARCHED = 1_000_000  # how far to look for an error, when a claim is about all lengths


def agreement(
    subject: str, machine: Machine, network: Network, length: int | str, dtype: str | None = None
) -> Finding:
    """Holds if the two agree on every string up to `length`, which may be "all"."""
    asked = length if isinstance(length, int) else _SEARCHED
    verdict = verify(machine, network, max_length=asked, dtype=dtype, time=max(0, seconds_left()))
    if (string := verdict.counterexample) is not None:
        size = f"length {len(string):,}{', a shortest' * verdict.shortest}"
        wrongly = "rejects" if machine.accepts(string) else "accepts"
        detail = f"in {verdict.dtype} it wrongly {wrongly} {format_string(string)} ({size})"
        return Finding(subject, False, detail, string)
    if not verdict:
        tick()  # running out of time is not the same as an open question
    reach = "all lengths" if verdict.max_length is None else f"lengths 0 to {verdict.max_length:,}"
    detail = f"{verdict.verdict} in {verdict.dtype} for {reach}" if verdict else verdict.detail
    enough = verdict and (length != "all" or verdict.max_length is None)
    return Finding(subject, True if enough else None, detail)


def recognises(claim: Recognises) -> Iterator[Finding]:
    machines = list(named(claim.machines))
    machines += [(f"random DFA {n}", random_machine(n)) for n in range(claim.random_dfas)]
    machines += [(f"random SKCM {n}", random_machine(n, "nm")) for n in range(claim.random_skcms)]
    for name, machine in machines:
        for path in claim.networks:
            if not isinstance(given := load_network(path, describe()), Network):
                raise HardwireError("a claim needs weights that can be read", Place(path))
            yield _judged(claim, f"{name} on {Path(path).name}", machine, given)
        for target in claim.targets or ([] if claim.networks else [""]):
            try:
                network = network_for(machine, target, claim.dtype or "float32")
            except HardwireError as error:
                yield _refused(
                    claim, f"{name} on {target or 'its default'}", machine, target, error
                )
            else:
                yield _judged(claim, f"{name} on {network.architecture}", machine, network)


def _judged(claim: Recognises, subject: str, machine: Machine, network: Network) -> Finding:
    units = len(network.units)
    size = f"{units:,} unit{'s' * (units != 1)}"
    if claim.max_units and units > claim.max_units:
        return Finding(subject, False, f"it has {size}, which is more than {claim.max_units:,}")
    finding = agreement(subject, machine, network, claim.length, claim.dtype)
    return finding._replace(detail=f"{size}, {finding.detail}")


def _refused(
    claim: Recognises, subject: str, machine: Machine, target: str, error: HardwireError
) -> Finding:
    """A refusal refutes nothing. A theorem does, but only a claim about all lengths."""
    (classes := Classes(machine)).decide()
    if claim.length == "all" and (impossible := impossibility(classes, target)):
        return Finding(subject, False, "impossible: " + impossible.detail.replace("\n", "; "))
    return no_network(subject, error)
