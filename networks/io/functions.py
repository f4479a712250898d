"""The parts of a checkpoint's model that have no weights: its activation, and what comes last.

`names` maps our tensors' names to the file's.
"""

from collections.abc import Mapping

from hardwire.base.errors import listing
from hardwire.networks.io.contents import Contents
from hardwire.networks.io.description import Description
from hardwire.networks.io.settings import Settings


def activation(
    settings: Settings, names: Mapping[str, str], elman: bool, description: Description, source: str
) -> str:
    """Only an Elman network has a choice, and its weights do not show which was made."""
    stated = settings.activations()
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
    for name, word in settings.finals().items():
        if word not in harmless:
            raise settings.refusal(
                name, f"is {word}, which does not suit the head {description.head}"
            )
    settings.require_stock_steps()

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


def _followers(contents: Contents, weight: str) -> list[str]:
    """The layer that is sure to run next after a weight's, which only a Sequential shows."""
    layer = weight.rpartition(".")[0]
    parent = layer.rpartition(".")[0]
    if not layer or layer not in contents.classes or contents.classes.get(parent) != "Sequential":
        return []
    layers = [path for path in contents.classes if path and path.rpartition(".")[0] == parent]
    return layers[layers.index(layer) + 1 :][:1]
