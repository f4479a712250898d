"""Hardwire compiles automata to neural networks, and verifies networks against automata.

The names in `__all__` here and in `hardwire.verify` are public. Everything else is private.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hardwire.base.display import Drawn
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import PathLike
from hardwire.toolkit import classify, extract, report, sample, train

if TYPE_CHECKING:
    from hardwire.automata.machine import Machine
    from hardwire.networks.modules.stack_rnn import StackRNN
    from hardwire.networks.network import Network
    from hardwire.networks.onnx.acceptor import OnnxAcceptor
    from hardwire.render.tracing import Trace

__all__ = [
    "HardwireError",
    "HardwireWarning",
    "Machine",
    "Network",
    "StackRNN",
    "Trace",
    "classify",
    "compile",
    "extract",
    "from_automaton",
    "from_module",
    "from_step",
    "from_torch",
    "load",
    "ngram",
    "parse",
    "report",
    "sample",
    "scramble",
    "trace",
    "train",
]

# Imported on first use, so that `import hardwire` costs neither torch nor NumPy.
_LAZY = {
    "Machine": "hardwire.automata.machine",
    "Network": "hardwire.networks.network",
    "StackRNN": "hardwire.networks.modules.stack_rnn",
    "Trace": "hardwire.render.tracing",
}
Drawn.painter = lambda subject: import_module("hardwire.render.notebook").mimebundle(subject)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hardwire' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def load(
    path: PathLike,
    *,
    alphabet: str | Sequence[str] | None = None,
    start: str | Sequence[str] | None = None,
    labels: str | None = None,
    epsilon: str | None = None,
    accept_by: str | None = None,
    rescale: bool = False,
    describe: PathLike | Mapping[str, Any] | None = None,
) -> "Machine | Network | OnnxAcceptor":
    """Reads a machine or a network, by its kind. "example:NAME" is a machine that ships.

    A Hugging Face folder is a network. So is "file.py:name", which alone runs the file's code.
    The keywords say what another tool's machine file leaves open (docs/formats.md). For someone
    else's checkpoint, `describe` does, as a JSON file or a mapping (docs/checkpoints.md).
    A keyword that cannot apply to the file is an error.
    """
    from hardwire.automata.formats.drawing import Reading, split_symbols
    from hardwire.automata.loading import load_machine
    from hardwire.networks.external.loading import is_external, load_external
    from hardwire.networks.io import description
    from hardwire.networks.io.storage import holds_network, load_network

    reading = Reading(alphabet, start, labels, epsilon, accept_by, rescale)
    given = vars(reading) | {"describe": describe}
    for name in sorted(_said(given).keys() - _keywords_for(path)):
        raise HardwireError(f"`{name}` does not apply to this kind of file", Place(str(path)))
    if not (is_external(path) or holds_network(path)):
        return load_machine(path, reading)
    symbols = split_symbols(alphabet, Place(str(path))) if isinstance(alphabet, str) else alphabet
    read = load_external if is_external(path) else load_network
    return read(path, description.describe(describe, symbols))


def _keywords_for(path: PathLike) -> tuple[str, ...]:
    """Those of `load` that this file can obey."""
    from hardwire.automata.loading import flags_for
    from hardwire.networks.external.loading import is_external
    from hardwire.networks.io.storage import holds_network

    return ("alphabet", "describe") if is_external(path) or holds_network(path) else flags_for(path)


def _said(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given. 0 and "" are values, such as a class or the label of an empty move."""
    return {name: value for name, value in keywords.items() if value or type(value) in (int, str)}


def from_automaton(automaton: object) -> "Machine":
    """Takes automata-lib's DFA, NFA, DPDA or NPDA, or AALpy's Dfa, Vpa or Sevpa."""
    from hardwire.automata.formats import libraries

    return libraries.from_automaton(automaton)


def from_torch(
    rnn: Any,
    readout: Any,
    embedding: Any = None,
    h0: Any = None,
    c0: Any = None,
    **description: Any,
) -> "Network":
    """Copies live stock modules. `rnn` is an RNN, GRU or LSTM, a cell of one, or a list of those.

    The keywords are those of a `--describe` file.
    """
    from hardwire.networks.io.live import from_parts

    return from_parts(rnn, readout, embedding, h0, c0, description)


def from_module(model: Callable[..., Any], **description: Any) -> "Network":
    """Any callable from int64 tokens (batch, length) to logits, or to an object with `.logits`.

    Logits are (batch), (batch, k) or (batch, length, k). The keywords are those of a `--describe`
    file. The model is not copied: it is called in eval mode, and left as it was found.
    """
    from hardwire.networks.external.module import Module
    from hardwire.networks.external.network import external
    from hardwire.networks.io.description import describe

    return external(Module(model), describe(description), "<module>")


def from_step(
    step: Callable[..., Any], state: Any, readout: Callable[..., Any], **description: Any
) -> "Network":
    """A recurrent cell, which is traced for proofs. The keywords are those of a `--describe` file.

    `step(state, one_hot)` gives the next state and `readout(state)` the logits. `state` is the
    initial one: a tensor or a tuple of them, each with a first dimension of 1 for the batch.
    """
    from hardwire.networks.external.cell import Cell
    from hardwire.networks.external.network import external
    from hardwire.networks.io.description import describe

    return external(Cell(step, state, readout), describe(description), "<cell>")


def parse(text: str) -> "Machine":
    """Reads the text of a machine file."""
    from hardwire.automata.analysis.typos import warn_of_typos
    from hardwire.automata.spec.parser import parse_machine

    machine = parse_machine(text)
    warn_of_typos(machine)
    return machine


def ngram(
    text: str,
    order: int = 3,
    *,
    characters: bool = False,
    smoothing: str = "kneser-ney",
    vocabulary: int | None = None,
) -> "Machine":
    """The pdfa of an n-gram model, estimated from text with a sentence a line."""
    from hardwire.automata.ngrams.backoff import estimate

    return estimate(text, "<text>", order, smoothing, vocabulary, characters).machine()


def compile(
    machine: "Machine",
    to: str | None = None,
    *,
    dtype: object = "float32",
    bidirectional: bool = False,
    mask: str | None = None,
    head: str | None = None,
) -> "Network":
    """Hand-sets a network's weights. By default the machine's kind picks target and head."""
    from hardwire.compiler.driver import compile_machine

    return compile_machine(machine, to, dtype, bidirectional, mask, head).network


def trace(
    machine: "Machine", network: "Network", string: str | Iterable[str], *, rows: int | None = None
) -> "Trace":
    """Configurations and activations after each prefix of the string, or `rows` of them."""
    from hardwire.render import tracing

    return tracing.trace(tracing.Pair(machine, network), string, rows)


def scramble(network: "Network", seed: int) -> "tuple[Network, dict[str, Any]]":
    """The same language in a hidden basis, and the answer key that says what each unit is."""
    from hardwire.compiler import scrambling

    return scrambling.scramble(network, seed)
