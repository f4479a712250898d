"""The parts of a checkpoint's model that have no weights: its activation, and any other step.

`names` maps our tensors' names to the file's.
"""

import re
from collections.abc import Mapping

from hardwire.base.errors import listing
from hardwire.networks.io.contents import Contents
from hardwire.networks.io.description import Description
from hardwire.networks.io.settings import NOTHING, Settings, word_for

_FUNCTION = r"(non_?lin(earity)?|act(ivation)?)(_?(fn|func(tion)?|name|type))?"
_ACTIVATION = re.compile(rf"_?((rnn|hidden|cell|recurrent)_)?{_FUNCTION}")
_FINAL = re.compile(rf"(final|out(put)?|last)_{_FUNCTION}")
_CELL = re.compile(r"mode|((rnn|cell|model|net(work)?|arch(itecture)?)_?)+(type|name|kind)?")
_ELMAN = re.compile(r"((rnn|elman|srn)[_ -]?)?(relu|tanh)([_ -]?(rnn|elman|srn))?")
_POOLING = re.compile(r"(pool(ing)?|agg(regation)?|readout)(_(type|mode|method|strategy))?")
_POOLS = r"(mean|avg|average|max|sum|att(entio)?n)"
_OTHER_STATES = re.compile(rf"(^|[\W_])({_POOLS}|first)")
# Switches for steps that have no weights to give them away.
_STRINGS = r"(inputs?|seq(uence)?s?|strings?|source|src|tokens|text|order|time)"
_ANSWERS = r"(labels?|targets?|outputs?|logits?|classes)"
_STEPS = re.compile(
    rf"(use_|is_|do_)?(({_POOLS}_?)?pool(ing)?|residuals?|(residual|skip)_connections?"
    r"|((go|read|run)_)?backwards?|right_to_left|rtl|scale_emb(ed(ding)?)?s?"
    rf"|(reversed?|flip(ped)?|invert(ed)?|negated?|swap(ped)?)(_({_STRINGS}|{_ANSWERS}))?"
    rf"|({_STRINGS}|{_ANSWERS})_(reversed?|flipped|inverted))"
)
_DIRECTION = re.compile(r"((input|read(ing)?)_)?(direction|order)")
_BACKWARD = re.compile(r"backwards?|reversed?|right[_ -]to[_ -]left|rtl")
_START = re.compile(r"[hc]_?0|init(ial)?_(h(idden)?|c(ell)?|state)|(h(idden)?|c(ell)?)_init")


def activation(
    settings: Settings, names: Mapping[str, str], elman: bool, description: Description, source: str
) -> str:
    """Only an Elman network has a choice, and its weights do not show which was made."""
    stated = _activations(settings)
    chosen: str | None = description.activation
    if "readout.0.weight" in names:  # a bare `activation` may be the one inside the readout
        stated = {n: w for n, w in stated.items() if w != "relu" or "act" not in n.split(".")[-1]}
    if chosen == "relu" and not elman:
        raise description.refusal("only a plain nn.RNN can have the activation relu", source)
    said = "was given" if chosen else ""
    for name, word in stated.items():
        if word != "tanh" and not (word == "relu" and elman):
            raise settings.refusal(name, f"is {word}, which these stock layers do not apply")
        if chosen not in (None, word):
            raise settings.refusal(name, f"is {word}, but {chosen} {said}")
        chosen, said = word, said or f"is its {name}"
        if elman:
            settings.obeyed["activation"] = name
    if elman and chosen is None:
        cause = "this is an nn.RNN, and the file does not say whether it applies tanh or ReLU"
        hint = "give --activation tanh, which is torch's default, or --activation relu"
        raise description.refusal(cause, source, hint)
    return chosen or "tanh"


def require_explained(
    contents: Contents,
    settings: Settings,
    names: Mapping[str, str],
    logits: int,
    description: Description,
    source: str,
) -> None:
    """Nothing may be left that the file says the model computes, and that could alter an answer."""
    # After a readout, these keep each decision as its logits make it.
    # A sigmoid does not where argmax decides, as two large logits would tie.
    harmless = ["sigmoid"] * (logits == 1 or description.head == "next")
    if logits > 1 and description.head != "next":
        harmless += ["softmax", "logsoftmax"]
    for name, word in _finals(settings).items():
        if word not in harmless:
            raise settings.refusal(
                name, f"is {word}, which does not suit the head {description.head}"
            )
    _require_stock_steps(settings)

    explained = set()
    last = names.get("readout.2.weight") or names.get("readout.weight", "")
    for path in _followers(contents, last):
        if contents.classes[path].lower() in harmless:
            explained.add(f"{path}.<{contents.classes[path]}>")
    for path in _followers(contents, names.get("readout.0.weight", "")):
        explained.add(f"{path}.<ReLU>")
    left = [r for r in contents.remarks if r not in explained and not description.ignores(r)]
    if left:
        hint = (
            "a sigmoid or softmax that is applied only to the readout's logits may be listed under "
            "`ignore` in --describe; for anything else, export the model to ONNX"
        )
        raise description.refusal(f"nothing explains the model's {listing(left)}", source, hint)


def _activations(settings: Settings) -> dict[str, str]:
    """Each setting that names the recurrent layers' activation, and the name."""
    stated = {name: word_for(value) for name, value in settings.named(_ACTIVATION).items()}
    for name, value in settings.named(_CELL).items():
        if match := _ELMAN.fullmatch(word_for(value)):
            stated[name] = match[3]
    return {name: word for name, word in stated.items() if word != "none"}


def _finals(settings: Settings) -> dict[str, str]:
    """The same for a function that is applied to the readout's logits."""
    stated = {
        name: word_for(value).replace("_", "") for name, value in settings.named(_FINAL).items()
    }
    return {name: word for name, word in stated.items() if word not in NOTHING}


def _require_stock_steps(settings: Settings) -> None:
    for name, value in settings.named(_POOLING).items():
        if _OTHER_STATES.search(word := word_for(value)):
            raise settings.refusal(name, f"is {word}, but a readout sees only one state, the last")
    for name, value in settings.named(_STEPS).items():
        if value in (True, "True", "true"):
            raise settings.refusal(name, "is on, but these stock layers have no such step")
    for name, value in settings.named(_DIRECTION).items():
        if _BACKWARD.fullmatch(word := word_for(value)):
            raise settings.refusal(name, f"is {word}, but these stock layers read from the left")
    for name, value in settings.named(_START).items():
        if isinstance(value, list) or getattr(value, "kind", "").startswith("numpy."):
            raise settings.refusal(name, "may be an initial state, but is not a torch tensor")


def _followers(contents: Contents, weight: str) -> list[str]:
    """The layer that is sure to run next after a weight's, which only a Sequential shows."""
    layer = weight.rpartition(".")[0]
    parent = layer.rpartition(".")[0]
    if not layer or layer not in contents.classes or contents.classes.get(parent) != "Sequential":
        return []
    layers = [path for path in contents.classes if path and path.rpartition(".")[0] == parent]
    return layers[layers.index(layer) + 1 :][:1]
