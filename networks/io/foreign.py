"""Someone else's tensors -> a Network, by their shapes and suffixes and by a description."""

import re
from typing import Any

import numpy as np

from hardwire.base.errors import HardwireError, listing
from hardwire.networks.architectures.registry import BY_GATES
from hardwire.networks.dtypes import Array
from hardwire.networks.heads import head_named
from hardwire.networks.io.ambiguities import require_embedding, settled_wiring
from hardwire.networks.io.completing import completed
from hardwire.networks.io.contents import Contents
from hardwire.networks.io.description import ONNX_KEYS, Description, is_under
from hardwire.networks.io.functions import activation, require_explained
from hardwire.networks.io.inputs import named
from hardwire.networks.io.selecting import folded, unused_copies
from hardwire.networks.io.settings import Settings
from hardwire.networks.metadata import Metadata
from hardwire.networks.network import Network

_RECURRENT = re.compile(r"(?P<prefix>.*)weight_hh(?P<suffix>(_l\d+)?)")
_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
# What a weight is computed from, in a way that was not folded in.
_INGREDIENT = re.compile(r"(.*\.)?parametrizations\..*|.*weight\w*_(orig|mask|raw|[guv])")
# Names that leave no doubt. The Stack-RNN's are those of Suzgun et al.'s code.
_KNOWN = {
    "transition.weight": r"transition\.weight",
    "stack.read.weight": r"(W_sh|stack\.read)\.weight",
    "stack.action.weight": r"(W_a|stack\.action)\.weight",
    "stack.value.weight": r"(W_n|stack\.value)\.weight",
    "h0": r"h_?0|init(ial)?_h(idden)?|h(idden)?_init",
    "c0": r"c_?0|init(ial)?_c(ell)?|c(ell)?_init",
}


def foreign_network(contents: Contents, description: Description, source: str) -> Network:
    if strange := description.given.keys() & ONNX_KEYS:
        raise description.refusal(f"`{min(strange)}` is for an ONNX graph, not for weights", source)
    if unused := unused_copies(contents, description, source):
        contents = contents.without(unused)
    return _Reader(contents, description, source, unused).network()


class _Reader:
    def __init__(
        self, contents: Contents, description: Description, source: str, unused: list[str]
    ) -> None:
        self.contents, self.description, self.source = contents, description, source
        self.settings = Settings(contents.settings, description, source)
        self.theirs = folded(contents.tensors)
        self.names: dict[str, str] = {}  # ours -> theirs
        self.free = {n: tensor for n, tensor in self.theirs.items() if not description.ignores(n)}
        self.ignored = [*unused, *filter(description.ignores, [*self.theirs, *contents.remarks])]

    def network(self) -> Network:
        for ours, theirs in self.description.tensors.items():
            self._take_described(ours, theirs)
        for ours, pattern in _KNOWN.items():
            self._take_only(ours, [n for n in self.free if re.fullmatch(rf"(.*\.)?({pattern})", n)])
        transition = self.theirs.get(self.names.get("transition.weight", ""))
        if transition is not None and transition.ndim == 3 and transition.size:
            (count, hidden, _), gates = transition.shape, 0
        else:
            count, hidden, gates = self._stock_sizes()
        ways = ("forward ", "backward ") if "rnn.weight_hh_l0_reverse" in self.names else ("",)
        self._find_ends(count if gates else 0, hidden * len(ways))
        if self.free:
            hint = (
                "if they play no part in the answer, list them under `ignore` in --describe, or "
                "pick the model with --weights; if they do, export the model to ONNX"
            )
            cause = f"nothing explains the tensors {listing(self.free)}"
            raise self.description.refusal(cause, self.source, hint)
        tensors = self._tensors(hidden)
        logits = len(tensors.get("readout.2.bias", tensors.get("readout.bias", ())))
        if "head" not in self.description.given and (logits > 2 or self.description.outputs):
            self.description = self.description.adding(head="class")
            self.settings = Settings(self.contents.settings, self.description, self.source)
        architecture = self._architecture(gates)
        layers = sum(name.startswith("rnn.weight_hh") for name in tensors) // len(ways) or 1
        count = len(tensors["embedding.weight"]) if "embedding.weight" in tensors else count
        require_explained(
            self.contents, self.settings, self.names, logits, self.description, self.source
        )
        self.description = completed(self.settings, count, logits)
        symbols = self._symbols(count)
        self._check_head(logits, symbols)
        keys = settled_wiring(tensors, self.names, self.settings, self.description)
        self.description = self.description.adding(**keys)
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
            max_length=self.description.max_length,
        )
        origins = {k: v for k, v in self.names.items() if k != v and not re.search("bias|_ih", k)}
        origins |= self.settings.obeyed | dict.fromkeys(self.ignored, "ignored")
        return Network(metadata, tensors, self.source, origins)

    def _refusal(self, cause: str, **draft: Any) -> HardwireError:
        return self.description.refusal(cause, self.source, **draft)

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
            raise self._refusal(
                f"any of {listing(candidates)} could be {ours}",
                tensors=self.description.tensors | {ours: candidates[0]},
            )
        self._take(ours, candidates[0])

    def _take_described(self, ours: str, theirs: str) -> None:
        """Either is a tensor's name, or both are prefixes."""
        inside = [name for name in self.theirs if is_under(name, theirs)]
        if not inside:
            raise self._refusal(
                f"there is no tensor {theirs}; there are {listing(self.theirs, 30)}"
            )
        for name in inside:
            target = ours + name.removeprefix(theirs)
            self._take(re.sub(r"(?<=_[ih]h)$", "_l0", target), name)

    def _stock_sizes(self) -> tuple[int, int, int]:
        """The inputs, the hidden units and the gates of the first recurrent layer."""
        self._find_layers()
        rows, hidden = self._matrix("rnn.weight_hh_l0")
        if rows % hidden or rows // hidden not in BY_GATES:
            raise self._refusal(
                f"unknown architecture: the recurrent weights are {rows} x {hidden}"
            )
        return self._matrix("rnn.weight_ih_l0")[1], hidden, rows // hidden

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
            if made := list(filter(_INGREDIENT.fullmatch, self.free)):
                cause = f"{listing(made)} are parts of a weight, and only weight_norm and pruning"
                raise self._refusal(f"{cause} are folded in; remove any other before saving")
            draft = self.description.tensors | {ours: next(iter(self.free), "")}
            raise self._refusal(f"no tensor fits as {ours}", tensors=draft)
        tensor = self.theirs[self.names[ours]]
        if tensor.ndim != 2 or not tensor.size:
            raise self._refusal(
                f"{self.names[ours]} has shape {tensor.shape}, not that of a matrix"
            )
        return tensor.shape[0], tensor.shape[1]

    def _find_ends(self, inputs: int, hidden: int) -> None:
        """The embedding and the readout. One that could be either goes by its class or name."""

        def matrices(axis: int, width: int, *classes: str) -> list[str]:
            return [
                name
                for name, tensor in self.free.items()
                if tensor.ndim == 2
                and tensor.shape[axis] == width
                and self.contents.class_of(name) in classes
                and not _INGREDIENT.fullmatch(name)
            ]

        unbiased = [
            name
            for name in matrices(1, inputs, "", "Embedding") + matrices(0, inputs, "Linear")
            if name.removesuffix("weight") + "bias" not in self.free
        ]
        # Here the shape would fit a readout too, or some other Linear.
        if inputs == hidden or any(len(self.free[name]) == inputs for name in unbiased):
            unbiased = [
                name
                for name in unbiased
                if re.search("emb", name, re.I) or self.contents.class_of(name) == "Embedding"
            ]
        described = "embedding.weight" in self.names
        self._take_only("embedding.weight", unbiased)
        for name in () if described else unbiased:
            if not self.contents.class_of(name):
                require_embedding(self.theirs[name], name, self.description, self.source)
        if "readout.0.weight" not in self.names:
            self._take_only("readout.weight", matrices(1, hidden, "", "Linear"))
            self._matrix("readout.weight")

    def _tensors(self, hidden: int) -> dict[str, Array]:
        """Under our names, with zeros for absent biases, which change no sum."""
        tensors = {ours: self.theirs[theirs] for ours, theirs in self.names.items()}
        if self.contents.class_of(self.names.get("embedding.weight", "")) == "Linear":
            tensors["embedding.weight"] = tensors["embedding.weight"].T.copy()  # of a one-hot input
        for name, tensor in list(tensors.items()):
            if "weight" in name and name not in ("embedding.weight", "transition.weight"):
                zeros = np.zeros(self._matrix(name)[0], tensor.dtype)
                tensors.setdefault(name.replace("weight", "bias"), zeros)
            elif name in ("h0", "c0") and tensor.size % hidden == 0:
                tensors[name] = (
                    tensor.ravel() if "transition.weight" in tensors else tensor.reshape(-1, hidden)
                )
        return tensors

    def _architecture(self, gates: int) -> str:
        stack = any(name.startswith("stack.") for name in self.names)
        elman = gates == 1 and not stack
        if activation(self.settings, self.names, elman, self.description, self.source) == "relu":
            return "relu"
        return "stack-rnn" if stack else BY_GATES[gates] if gates else "linear"

    def _symbols(self, count: int) -> tuple[str, ...]:
        """Until a machine or the description names them, the inputs go by their numbers."""
        inputs = self.description.inputs
        if inputs is None:
            fed = {*self.description.before, *self.description.after}
            return tuple(str(n) for n in range(count) if n not in fed)
        if len(inputs) != count:
            draft = [*inputs, *[None] * count][:count]
            raise self._refusal(f"the network has {count} inputs, not {len(inputs)}", inputs=draft)
        return named(inputs)

    def _check_head(self, logits: int, symbols: tuple[str, ...]) -> None:
        outputs, head = self.description.outputs, self.description.head
        names = head_named(head).outputs(symbols) if outputs is None else outputs
        if head_named(head).classifies:
            if outputs is not None and len(outputs) != logits:
                cause = f"the readout has {logits} logits, and `outputs` names {len(outputs)}"
                raise self._refusal(cause, outputs=[*outputs, *[None] * logits][:logits])
        elif logits > 2 if head == "accept" else logits != len(names):
            draft: dict[str, Any] = {"head": "next" if head == "accept" else head}
            draft["outputs"] = [*symbols, "", *[None] * logits][:logits]
            if logits == len(self.description.inputs or ()):
                draft["outputs"] = self.description.inputs
            if self.description.inputs is None:
                draft["inputs"] = symbols
            raise self._refusal(
                f"the readout's {logits} outputs do not fit the head {head}", **draft
            )
