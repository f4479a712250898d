"""Reads an `.onnx` file as one of our networks, or else as a graph that can only be run.

It is ours only if its graph is exactly the one that we would write from its tensors and metadata.
"""

import warnings
from typing import Any

import onnx
from onnx import numpy_helper

from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.networks.heads import head_named
from hardwire.networks.io.completing import completed
from hardwire.networks.io.description import ONNX_KEYS, Description
from hardwire.networks.io.restating import restated
from hardwire.networks.io.settings import Settings
from hardwire.networks.metadata import KEY, Metadata, decode_metadata
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.networks.onnx.export import export
from hardwire.networks.onnx.parsing import parse_onnx

_WIRING = ("inputs", "before", "after", "outputs", "accept_class", "threshold")
_DESCRIBED = (*_WIRING, "ignore", *ONNX_KEYS)
# These say nothing about what a model computes.
_REMARKS = ("producer_name", "producer_version", "model_version", "doc_string", "metadata_props")


def read_onnx(source: str, description: Description) -> Network | OnnxAcceptor:
    model = parse_onnx(source)
    stored: dict[str, Any] = {entry.key: entry.value for entry in model.metadata_props}
    _strip(model)
    head = "class" if description.outputs and "head" not in description.given else description.head
    if (text := stored.pop(KEY, None)) is not None:
        metadata = decode_metadata(text, source)
        if network := _rebuilt(model, metadata, source):
            return restated(network, description)
        cause = "this is not the graph that its metadata describes, so it can only be run"
        warnings.warn(f"{source}: {cause}", HardwireWarning, stacklevel=4)
        head = metadata.head if head == "accept" else head
        if metadata.wiring.inputs or not metadata.foreign:
            stored["alphabet"] = metadata.alphabet
        stored["accept_class"] = metadata.wiring.accept_class
        if head != "accept" and not description.outputs:
            description = description.adding(outputs=metadata.wiring.outputs)
        description = description.adding(
            threshold=description.threshold or metadata.wiring.threshold
        )
    if head_named(head).predicts:
        from hardwire.networks.external.network import external
        from hardwire.networks.external.onnx import Predicting  # it imports torch

        description = completed(Settings(stored, description.adding(head=head), source))
        return external(Predicting(model), description, source)
    hint = f"describe only its {', '.join(_DESCRIBED)}"
    if head == "accept" and description.outputs:
        raise HardwireError("the head `accept` has no `outputs`", Place(source))
    description = description.adding(head=head) if head == "class" else description
    if unusable := description.given.keys() - {"head", *_DESCRIBED}:
        cause = f"an ONNX graph is run as it is, so `{min(unusable)}` cannot apply to it"
        raise HardwireError(cause, Place(source), hint=hint)
    description = completed(Settings(stored, description, source))
    return OnnxAcceptor(model, source, description.wiring(), description)


def _strip(model: onnx.ModelProto) -> bytes:
    for name in _REMARKS:
        model.ClearField(name)
    return bytes(model.SerializeToString())


def _rebuilt(model: onnx.ModelProto, metadata: Metadata, source: str) -> Network | None:
    stored = model.graph.initializer
    if not stored or any(tensor.data_type != onnx.TensorProto.FLOAT for tensor in stored):
        return None
    try:
        tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in stored}
        network = Network(metadata, tensors, source, runtime="onnxruntime")
        return network if _strip(export(network)) == model.SerializeToString() else None
    except (HardwireError, ValueError):
        return None
