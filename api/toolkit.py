"""`sample`, `train`, `extract`, `classify` and `report`: what the commands do, on objects."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from hardwire.base.errors import HardwireError
from hardwire.base.files import PathLike

if TYPE_CHECKING:
    from hardwire.automata.machine import Machine
    from hardwire.experiments.classification import Classification
    from hardwire.experiments.extraction import Extraction
    from hardwire.experiments.torch_data import Sample
    from hardwire.experiments.training.driver import Outcome
    from hardwire.networks.network import Network
    from hardwire.render.reporting import Report


def sample(
    source: "Machine | Network", count: int, max_length: int, *, min_length: int = 0, seed: int = 0
) -> "Sample":
    """A torch `Dataset` of strings from a machine or a language model, labelled at each prefix."""
    from hardwire.experiments.torch_data import Sample

    _expect(source, "Machine", "Network")
    return Sample(source, count, min_length, max_length, seed)


def train(
    source: "Machine | Sample | PathLike",
    arch: str | None = None,
    *,
    init: "Network | None" = None,
    output: PathLike | None = None,
    **options: Any,
) -> "Outcome":
    """Trains a new `arch`, or goes on from `init`, on a machine, a sample or a folder of strings.

    The other keywords are the command's options. With `output`, the network and a checkpoint are
    written there. The result has `network`, and with `repair=True` a `verdict`.
    """
    from hardwire.experiments.training.options import train_with_options

    if init is not None:
        _expect(init, "Network")
    return train_with_options(source, arch, init, output, options)


def extract(
    network: "Network",
    *,
    max_states: int = 100,
    method: str = "auto",
    min_length: int = 0,
    max_length: int | None = None,
    time: float = 60,
    seed: int = 0,
) -> "Extraction":
    """Learns a finite `machine` from a network, with the `verdict` on whether the two agree."""
    from hardwire.experiments import extraction

    question = {"min_length": min_length, "max_length": max_length, "seed": seed}
    return extraction.extract(network, max_states, time, method=method, **question)


def classify(
    machine: "Machine", *, architectures: bool = True, time: float = 60
) -> "Classification":
    """Which `classes` a language is in, and which `architectures` can recognise it."""
    from hardwire.experiments import classification

    _expect(machine, "Machine")
    return classification.classify(machine, time, architectures)


def report(
    machine: "Machine",
    network: "Network",
    output: PathLike | None = None,
    *,
    strings: Iterable[str | Iterable[str]] = (),
    **options: Any,
) -> "Report":
    """Verifies with `verify`'s keywords, and explains the `verdict` in one page of `html`.

    The page steps through `strings` too, and is written to `output` if that is given.
    """
    from hardwire.render.reporting import verify_and_report

    _expect(machine, "Machine")
    typed = [strings] if isinstance(strings, str) else strings
    return verify_and_report(machine, network, output, typed, options)


def _expect(given: object, *types: str) -> None:
    if not any(kind.__name__ in types for kind in type(given).__mro__):
        cause = f"expected a {' or a '.join(types)}, not {type(given).__name__}"
        raise HardwireError(cause, hint="hardwire.load reads one from a file")
