"""All that a file holds: its tensors, the settings stored beside them, and its layers' classes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.networks.dtypes import Array
from hardwire.networks.io.unpickling import Pickled, as_list, as_view, is_tensor, unpickle

_MODULE_PARTS = ("_modules", "_parameters", "_buffers")
# A module's hooks are read apart. The others only point at its weights again.
_NOT_CONTENT = re.compile(r"_\w*hooks\w*|_flat_weight\w*|_all_weights|_?trainer|dynamo_ctx")
_PLAIN = ("RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell", "Linear", "Embedding")
_IDLE = re.compile(r"Identity|(Alpha)?Dropout(\dd)?|\w+Loss")  # once training is over
_FOLDED_HOOKS = ("torch.nn.utils.weight_norm.", "torch.nn.utils.prune.")
_RECORDS = re.compile(
    r"(\w+_)?(optimi[sz]er|sched(uler)?|scaler|callback|loop|rng|random)s?(_states?)?(_dicts?)?"
)
_SCORES = re.compile(
    r"((best|last|final|min|max|mean|avg|train(ing)?|val(id(ation)?)?|dev|test|eval|global|cur(rent)?"
    r"|start|num|n)_)*(loss(es)?|acc(uracy|uracies|s)?|epochs?|steps?|iter(ation)?s?|scores?|f1|ppl"
    r"|perplexity|lr|history|metrics?|logs?|results|averaged)(_(history|list|log))?"
)
_SETTING = re.compile(r"[^\W\d][\w.-]{0,60}")


@dataclass
class Contents:
    """Everything goes by its dotted path in the file."""

    tensors: Mapping[str, Array]
    settings: dict[str, Any] = field(default_factory=dict)  # named values that are not tensors
    classes: dict[str, str] = field(default_factory=dict)  # of pickled modules of torch.nn
    remarks: list[str] = field(default_factory=list)  # what such modules compute besides
    holders: dict[str, str] = field(default_factory=dict)  # the state dict or module of a tensor

    def class_of(self, tensor: str) -> str:
        """That of the stock module which holds a tensor, or "" if the file does not say."""
        return self.classes.get(tensor.rpartition(".")[0], "")

    def without(self, paths: list[str]) -> "Contents":
        dropped = set(paths)

        def keeps(name: str) -> bool:
            return dropped.isdisjoint(accumulate(name.split("."), "{}.{}".format))

        return replace(
            self,
            tensors={name: tensor for name, tensor in self.tensors.items() if keeps(name)},
            settings={name: value for name, value in self.settings.items() if keeps(name)},
            remarks=list(filter(keeps, self.remarks)),
        )


def read_checkpoint(source: str) -> Contents:
    try:
        walk = _Walk(source)
        walk.visit(unpickle(source), (), None)
    except HardwireError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        cause = f"not a whole torch file; it may be truncated ({type(error).__name__}: {error})"
        raise HardwireError(cause[:200], Place(source)) from None
    limits.NETWORK_BYTES.check(sum(t.nbytes for t in walk.tensors.values()), Place(source))
    walk.found.tensors = {name: np.array(view, order="C") for name, view in walk.tensors.items()}
    return walk.found


def entries(part: Any) -> dict[Any, Any]:
    """What a dict, a list or an object holds."""
    if isinstance(part, dict):
        return part
    if isinstance(part, list | tuple):
        return dict(enumerate(part))
    if not isinstance(part, Pickled):
        return {}
    if part.kind == "collections.OrderedDict":  # its attributes are only a state dict's versions
        return dict(*part.args) | part.entries
    states = part.state if isinstance(part.state, tuple) else [part.state]
    attributes = {k: v for state in states if isinstance(state, dict) for k, v in state.items()}
    return part.entries | attributes if part.entries or attributes else dict(enumerate(part.args))


def stock_class(part: Any) -> str:
    """The name of a module's class, if that is one of torch.nn."""
    kind = part.kind if isinstance(part, Pickled) else ""
    return kind.rpartition(".")[2] if kind.startswith("torch.nn.modules.") else ""


class _Walk:
    def __init__(self, source: str) -> None:
        self.tensors: dict[str, Array] = {}
        self.found, self._place = Contents({}), Place(source)
        self._open: set[int] = set()  # the containers around the one in hand
        self._barren: dict[int, Any] = {}  # containers of plain values that have been seen
        self._parts = 0

    def visit(self, part: Any, path: tuple[Any, ...], holder: str | None) -> None:
        """`holder` names the state dict or the outermost module that this lies in."""
        if not isinstance(part, dict | list | tuple | Pickled) or id(part) in self._open:
            return
        self._parts += 1
        limits.CHECKPOINT_PARTS.check(self._parts, self._place)
        name = _dotted(path)
        if isinstance(part, Pickled) and is_tensor(part):
            self._tensor(part, name, holder)
            return
        if id(part) in self._barren:
            return
        inside, before = entries(part), self._parts
        if "param_groups" in inside:  # an optimiser, under any name
            return
        if isinstance(part, Pickled) and "_modules" in inside:
            if stock_class(part).endswith("Loss") or part.kind.startswith("torchmetrics."):
                return
            self._module(part, name, inside)
            inside = {k: v for k, v in inside.items() if not _NOT_CONTENT.fullmatch(str(k))}
            holder = name if holder is None else holder
        elif holder is None and any("weight" in str(k) and is_tensor(v) for k, v in inside.items()):
            holder = name
        self._open.add(id(part))
        for key, value in inside.items():
            if holder is None and _is_training_state(key, value):
                continue
            if _is_setting(key, value):
                self.found.settings[_dotted((*path, key))] = as_list(value)
            self.visit(value, (*path, key), holder)
        self._open.remove(id(part))
        if self._parts == before:
            self._barren[id(part)] = part

    def _tensor(self, part: Pickled, name: str, holder: str | None) -> None:
        if name in self.tensors:
            raise HardwireError(f"two tensors have the name {name}", self._place)
        if (view := as_view(part)) is None:
            how = part.kind.rpartition("._rebuild_")[2]
            cause = f"{name} is not a plain dense tensor: torch calls it a {how}"
            hint = "for a quantised or sparse model, export it to ONNX"
            raise HardwireError(cause, self._place, hint=hint)
        self.tensors[name], self.found.holders[name] = view, holder or ""

    def _module(self, module: Pickled, name: str, attributes: dict[Any, Any]) -> None:
        kind = self.found.classes[name] = stock_class(module)
        self.found.remarks += [f"{name}.<{r}>".lstrip(".") for r in _remarks(module, attributes)]
        if kind == "RNN":  # it runs by its `mode`, whatever its `nonlinearity` was set to since
            attributes.pop("nonlinearity", None)
        if kind.endswith("Softmax") and attributes.get("dim") in (0, -2):
            self.found.classes[name] = f"{kind} over a batch"


def _remarks(module: Pickled, attributes: dict[Any, Any]) -> Iterator[str]:
    kind = stock_class(module)
    hooks = [h for k in ("_forward_hooks", "_forward_pre_hooks") for h in _values(attributes, k)]
    if not all(isinstance(hook, Pickled) and hook.kind.startswith(_FOLDED_HOOKS) for hook in hooks):
        yield "hooks"
    if attributes.get("max_norm") is not None:
        yield "max_norm"
    if "forward" in attributes:
        yield "forward"
    if not _values(attributes, "_modules") and kind not in _PLAIN and not _IDLE.fullmatch(kind):
        yield module.kind.rpartition(".")[2]


def _values(attributes: dict[Any, Any], key: str) -> list[Any]:
    return list(entries(attributes.get(key)).values())


def _dotted(path: tuple[Any, ...]) -> str:
    return ".".join(str(key) for key in path if key not in _MODULE_PARTS)


def _is_setting(key: Any, value: Any) -> bool:
    """A module is not one, since its class is read for what it computes."""
    if not isinstance(key, str) or key in _MODULE_PARTS or not _SETTING.fullmatch(key):
        return False
    return not isinstance(value, Pickled) or not (is_tensor(value) or "_modules" in entries(value))


def _is_training_state(key: Any, value: Any) -> bool:
    """What a training loop keeps beside a model. It is known by name, and holds no model itself."""
    if not _RECORDS.fullmatch(str(key).lower()) and not _SCORES.fullmatch(str(key).lower()):
        return False
    if is_tensor(value):
        view = as_view(value)
        return view is not None and view.ndim < 2
    names = entries(value)
    return "_modules" not in names and not any(
        "weight" in str(name) and is_tensor(held) for name, held in names.items()
    )
