"""Someone else's tensors -> a Network, by their shapes and suffixes and by a description."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import msgspec
import numpy as np

from hardwire.base.errors import HardwireError, Place, listing
from hardwire.networks.dtypes import Array
from hardwire.networks.io.description import Description
from hardwire.networks.metadata import Architecture, Metadata
from hardwire.networks.network import Network

_RECURRENT = re.compile(r"(?P<prefix>.*)weight_hh(?P<suffix>(_l\d+)?)")
_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_BY_GATES: dict[int, Architecture] = {1: "srnn", 3: "gru", 4: "lstm"}
# Names that leave no doubt. The Stack-RNN's are those of Suzgun et al.'s code.
_KNOWN = {
    "stack.read.weight": r"(W_sh|stack\.read)\.weight",
    "stack.action.weight": r"(W_a|stack\.action)\.weight",
    "stack.value.weight": r"(W_n|stack\.value)\.weight",
    "h0": r"h_?0|init(ial)?_h(idden)?|h(idden)?_init",
    "c0": r"c_?0|init(ial)?_c(ell)?|c(ell)?_init",
}


def foreign_network(tensors: Mapping[str, Array], description: Description, source: str) -> Network:
    return _Reader(tensors, description, source).network()


class _Reader:
    def __init__(self, tensors: Mapping[str, Array], description: Description, source: str) -> None:
        self.description, self.source, self.theirs = description, source, tensors
        self.names: dict[str, str] = {}  # ours -> theirs
        self.free = {
            name: tensor
            for name, tensor in tensors.items()
            if not any(
                name == pattern or name.startswith(f"{pattern}.") or fnmatchcase(name, pattern)
                for pattern in description.ignore
            )
        }

        self.ignored = [name for name in tensors if name not in self.free]

    def network(self) -> Network:
        for ours, theirs in self.description.tensors.items():
            self._take_described(ours, theirs)
        self._find_layers()
        rows, hidden = self._matrix("rnn.weight_hh_l0")
        if rows % hidden or rows // hidden not in _BY_GATES:
            raise self._refusal(
                f"unknown architecture: the recurrent weights are {rows} x {hidden}"
            )
        for ours, pattern in _KNOWN.items():
            self._take_only(ours, [n for n in self.free if re.fullmatch(rf"(.*\.)?({pattern})", n)])
        ways = ("forward ", "backward ") if "rnn.weight_hh_l0_reverse" in self.names else ("",)
        self._find_ends(hidden * len(ways))
        architecture = self._architecture(rows // hidden)
        if self.free:
            cause = f"nothing explains the tensors {listing(self.free)}"
            raise self._refusal(cause, ignore=[*self.description.ignore, *self.free])
        tensors = self._tensors(hidden)
        layers = sum(name.startswith("rnn.weight_hh") for name in tensors) // len(ways)
        symbols = self._symbols(tensors)
        self._check_head(tensors, symbols)
        metadata = Metadata(
            architecture=architecture,
            alphabet=symbols,
            head=self.description.head,
            units=tuple(
                f"layer {k} {way}unit {n}"
                for k in range(layers)
                for way in ways
                for n in range(hidden)
            ),
            wiring=self.description.wiring(),
            foreign=True,
        )
        origins = {k: v for k, v in self.names.items() if k != v and not re.search("bias|_ih", k)}
        return Network(
            metadata, tensors, self.source, origins | dict.fromkeys(self.ignored, "ignored")
        )

    def _refusal(self, cause: str, **draft: Any) -> HardwireError:
        keys = msgspec.to_builtins(self.description) | draft
        hint = f"edit this draft and give it to --describe: {msgspec.json.encode(keys).decode()}"
        return HardwireError(cause, Place(self.source), hint=hint if draft else "")

    def _take(self, ours: str, theirs: str) -> None:
        """A weight brings its bias with it, unless the description names another."""
        self.names[ours] = theirs
        self.free.pop(theirs, None)
        bias = "bias".join(theirs.rsplit("weight", 1))
        ours = ours.replace("weight", "bias")
        if bias in self.free and ours not in (
            *self.description.tensors,
            *self.names,
            "embedding.bias",
        ):
            self._take(ours, bias)

    def _take_only(self, ours: str, candidates: list[str]) -> None:
        if ours in self.names or not candidates:
            return
        if len(candidates) > 1:
            others = [name.removesuffix(".weight") for name in candidates[1:]]
            raise self._refusal(
                f"any of {listing(candidates)} could be {ours}",
                tensors=self.description.tensors | {ours: candidates[0]},
                ignore=[*self.description.ignore, *others],
            )
        self._take(ours, candidates[0])

    def _take_described(self, ours: str, theirs: str) -> None:
        """Either is a tensor's name, or both are prefixes."""
        inside = [name for name in self.theirs if f"{name}.".startswith(f"{theirs}.")]
        if not inside:
            raise self._refusal(
                f"there is no tensor {theirs}; there are {listing(self.theirs, 30)}"
            )
        for name in inside:
            target = ours + name.removeprefix(theirs)
            self._take(re.sub(r"(?<=_[ih]h)$", "_l0", target), name)

    def _find_layers(self) -> None:
        """Stock modules and cells, in the natural order of their names."""
        if not any(name.startswith("rnn.") for name in self.names):
            found = [match for name in self.free if (match := _RECURRENT.fullmatch(name))]
            found.sort(key=lambda match: re.sub(r"\d+", lambda n: n[0].zfill(9), match[0]))
            draft = {
                f"rnn.{part}_l{k}{end}": name
                for k, match in enumerate(found)
                for part in _PARTS
                for end in ("", "_reverse")
                if (name := f"{match['prefix']}{part}{match['suffix']}{end}") in self.free
            }
            if len({re.sub(r"\d+", "", match[0]) for match in found}) > 1:
                cause = "the names do not say in which order the recurrent layers run"
                raise self._refusal(cause, tensors=self.description.tensors | draft)
            for ours, theirs in draft.items():
                self._take(ours, theirs)
        if "rnn.weight_hh_l0" not in self.names:
            raise self._refusal(
                "unknown architecture: no tensor is the weight_hh of a stock RNN, GRU or LSTM "
                f"(there are {listing(self.theirs, 6) or 'none'})"
            )

    def _matrix(self, ours: str) -> tuple[int, int]:
        if ours not in self.names:
            draft = self.description.tensors | {ours: next(iter(self.free), "")}
            raise self._refusal(f"no tensor fits as {ours}", tensors=draft)
        tensor = self.theirs[self.names[ours]]
        if tensor.ndim != 2 or not tensor.size:
            raise self._refusal(
                f"{self.names[ours]} has shape {tensor.shape}, not that of a matrix"
            )
        return tensor.shape[0], tensor.shape[1]

    def _find_ends(self, hidden: int) -> None:
        """The embedding and the readout. A matrix that could be either goes by its name."""

        def matrices(width: int) -> list[str]:
            return [n for n, tensor in self.free.items() if tensor.shape[1:] == (width,)]

        inputs = self._matrix("rnn.weight_ih_l0")[1]
        unbiased = [
            n for n in matrices(inputs) if n.removesuffix("weight") + "bias" not in self.free
        ]
        # Its shape does not tell a square Embedding from a Linear, which is its transpose.
        if inputs == hidden or any(len(self.free[name]) == inputs for name in unbiased):
            unbiased = [name for name in unbiased if re.search("emb", name, re.IGNORECASE)]
        self._take_only("embedding.weight", unbiased)
        if "readout.0.weight" not in self.names:
            self._take_only("readout.weight", matrices(hidden))
            self._matrix("readout.weight")

    def _tensors(self, hidden: int) -> dict[str, Array]:
        """Under our names, with zeros for absent biases, which change no sum."""
        tensors = {ours: self.theirs[theirs] for ours, theirs in self.names.items()}
        for name, tensor in list(tensors.items()):
            if "weight" in name and name != "embedding.weight":
                zeros = np.zeros(self._matrix(name)[0], tensor.dtype)
                tensors.setdefault(name.replace("weight", "bias"), zeros)
            elif name in ("h0", "c0") and tensor.size % hidden == 0:
                tensors[name] = tensor.reshape(-1, hidden)
        return tensors

    def _architecture(self, gates: int) -> Architecture:
        stack = any(name.startswith("stack.") for name in self.names)
        stated = {self.description.activation} - {None}
        for name in [name for name in self.free if name.endswith(("<tanh>", "<relu>"))]:
            del self.free[name]  # a pickled module says its activation
            stated.add("relu" if name.endswith("<relu>") else "tanh")
        if len(stated) > 1:
            raise self._refusal("the layers and the description do not agree on one activation")
        if "relu" in stated and (gates > 1 or stack):
            raise self._refusal("only a plain nn.RNN can have the activation relu")
        if "relu" in stated:
            return "relu"
        return "stack-rnn" if stack else _BY_GATES[gates]

    def _symbols(self, tensors: Mapping[str, Array]) -> tuple[str, ...]:
        """Until a machine or the description names them, the inputs go by their numbers."""
        embedding = tensors.get("embedding.weight")
        count = tensors["rnn.weight_ih_l0"].shape[1] if embedding is None else len(embedding)
        inputs = self.description.inputs
        if inputs is None:
            fed = {*self.description.before, *self.description.after}
            return tuple(str(n) for n in range(count) if n not in fed)
        if len(inputs) != count:
            draft = [*inputs, *[None] * count][:count]
            raise self._refusal(f"the network has {count} inputs, not {len(inputs)}", inputs=draft)
        return tuple(symbol for symbol in inputs if symbol is not None)

    def _check_head(self, tensors: Mapping[str, Array], symbols: tuple[str, ...]) -> None:
        logits = len(tensors.get("readout.2.bias", tensors.get("readout.bias", ())))
        outputs, head = self.description.outputs, self.description.head
        expected = len(symbols) + 1 if outputs is None else len(outputs)
        if logits > 2 if head == "accept" else logits != expected:
            draft: dict[str, Any] = {"head": "next" if head == "accept" else head}
            draft["outputs"] = [*symbols, "", *[None] * logits][:logits]
            if self.description.inputs is None:
                draft["inputs"] = symbols
            raise self._refusal(
                f"the readout's {logits} outputs do not fit the head {head}", **draft
            )
