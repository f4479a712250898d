"""Opens an `.onnx` file, which may name no other file and no operator from outside the standard.

A file is taken for one of our networks only if its graph is exactly the one that we would write
from its tensors and metadata. Any other is an acceptor that can be run, and nothing more.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import numpy_helper

from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import read_bytes
from hardwire.base.names import quote
from hardwire.networks.io.description import Description
from hardwire.networks.io.restating import restated
from hardwire.networks.io.settings import Settings
from hardwire.networks.metadata import KEY, Metadata, decode_metadata
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.networks.onnx.export import export

_STANDARD = ("", "ai.onnx", "ai.onnx.ml")
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_DESCRIBED = ("inputs", "before", "after", "accept_class", "output_kind", "threshold", "ignore")
# These say nothing about what a model computes.
_REMARKS = ("producer_name", "producer_version", "model_version", "doc_string", "metadata_props")


def read_onnx(source: str, description: Description) -> Network | OnnxAcceptor:
    model = _parsed(source)
    stored: dict[str, Any] = {entry.key: entry.value for entry in model.metadata_props}
    _strip(model)
    head = description.head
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
    hint = f"describe only its {', '.join(_DESCRIBED)}"
    if head != "accept":
        cause = "another program's ONNX file is taken only as an acceptor"
        raise HardwireError(cause, Place(source), hint=hint)
    if unusable := description.given.keys() - {"head", *_DESCRIBED}:
        cause = f"an ONNX graph is run as it is, so `{min(unusable)}` cannot apply to it"
        raise HardwireError(cause, Place(source), hint=hint)
    description = Settings(stored, description, source).completed()
    return OnnxAcceptor(model, source, description.wiring(), description.output_kind)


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


def _parsed(source: str) -> onnx.ModelProto:
    with suppress(DecodeError):
        model: onnx.ModelProto = onnx.ModelProto.FromString(read_bytes(source, limits.ONNX_BYTES))
        parts = list(_parts(model))
        if model.graph.output and model.opset_import:
            _require_self_contained(model, parts, source)
            return model
    raise HardwireError("not a whole ONNX file; it may be truncated", Place(source))


def _parts(message: Message) -> Iterator[Message]:
    """Everything inside, however deep. The parser has limited the depth."""
    yield message
    for field, value in message.ListFields():
        values = [value] if isinstance(value, Message | str | bytes) else value
        if field.type == field.TYPE_MESSAGE:
            for part in values:
                yield from _parts(part)
        elif field.type == field.TYPE_STRING and bytes in map(type, values):
            raise DecodeError  # protobuf hands over text that is not UTF-8 as it is


def _require_self_contained(model: onnx.ModelProto, parts: list[Message], source: str) -> None:
    # onnxruntime has operators of its own, some of which load files. No function may stand for one.
    defined = {(f.domain, f.name) for f in model.functions if not f.domain.startswith("com.m")}
    for part in parts:
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            cause = f"the tensor {quote(part.name)} is kept in another file, which is not read"
            hint = "save the model as one file: onnx.save(onnx.load(path), new_path)"
            raise HardwireError(cause, Place(source), hint=hint)
        if not isinstance(part, onnx.NodeProto):
            continue
        if part.domain not in _STANDARD and (part.domain, part.op_type) not in defined:
            cause = f"{quote(f'{part.domain}.{part.op_type}')} is not a standard ONNX operator"
            raise HardwireError(cause, Place(source))
        if part.op_type.startswith(_RANDOM) or (part.op_type == "Dropout" and any(part.input[2:])):
            cause = f"{quote(part.op_type)} makes the answers random"
            raise HardwireError(cause, Place(source), hint="export the model in eval mode")
