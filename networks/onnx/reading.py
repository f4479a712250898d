"""Opens an `.onnx` file, which may name no file outside its folder, and no operator that loads one.

A file is taken for one of our networks only if its graph is exactly the one that we would write
from its tensors and metadata. Any other is an acceptor that can be run, and nothing more.
"""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import numpy_helper

from hardwire.base import limits
from hardwire.base.errors import HardwireError, HardwireWarning, Place
from hardwire.base.files import naming, read_bytes
from hardwire.base.names import quote
from hardwire.networks.heads import head_named
from hardwire.networks.io.description import ONNX_KEYS, Description
from hardwire.networks.io.mistaken import unreadable
from hardwire.networks.io.restating import restated
from hardwire.networks.io.settings import Settings
from hardwire.networks.metadata import KEY, Metadata, decode_metadata
from hardwire.networks.network import Network
from hardwire.networks.onnx.acceptor import OnnxAcceptor
from hardwire.networks.onnx.export import export

_STANDARD = ("", "ai.onnx", "ai.onnx.ml")
# What onnxruntime's quantiser and optimiser write. Some of its other operators load files.
_ARITHMETIC = re.compile(
    r"(Deq|Q)uantizeLinear|QLinear\w+|QGemm|QAttention|DynamicQuantize(LSTM|MatMul)"
    r"|MatMul(Integer16|IntegerToFloat|NBits|Bnb4)|GatherBlockQuantized|Fused(MatMul|Gemm|Conv)"
    r"|(Bias|Fast|Quick)?Gelu|(Q?Embed|Skip|SkipSimplified)LayerNormalization|(MultiHead)?Attention"
)
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_DESCRIBED = (
    "inputs",
    "before",
    "after",
    "outputs",
    "accept_class",
    "threshold",
    "ignore",
    *ONNX_KEYS,
)
# These say nothing about what a model computes.
_REMARKS = ("producer_name", "producer_version", "model_version", "doc_string", "metadata_props")


def read_onnx(source: str, description: Description) -> Network | OnnxAcceptor:
    model = _parsed(source)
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

        description = Settings(stored, description.adding(head=head), source).completed()
        return external(Predicting(model), description, source)
    hint = f"describe only its {', '.join(_DESCRIBED)}"
    if head == "accept" and description.outputs:
        raise HardwireError("the head `accept` has no `outputs`", Place(source))
    description = description.adding(head=head) if head == "class" else description
    if unusable := description.given.keys() - {"head", *_DESCRIBED}:
        cause = f"an ONNX graph is run as it is, so `{min(unusable)}` cannot apply to it"
        raise HardwireError(cause, Place(source), hint=hint)
    description = Settings(stored, description, source).completed()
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


def _parsed(source: str) -> onnx.ModelProto:
    data = read_bytes(source, limits.ONNX_BYTES)
    with suppress(DecodeError):
        model: onnx.ModelProto = onnx.ModelProto.FromString(data)
        parts = list(_parts(model))
        if model.graph.output and model.opset_import:
            _require_arithmetic(model, parts, source)
            _read_external_data(model, parts, source)
            return model
    raise unreadable(data, source, "not a whole ONNX file; it may be truncated")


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


def _read_external_data(model: onnx.ModelProto, parts: list[Message], source: str) -> None:
    """Moves it into the model, so that onnxruntime never opens a file."""
    # A download cache may hold both files as links into one other folder.
    folders = Path(source).parent.resolve(), Path(source).resolve().parent
    total = model.ByteSize()
    for tensor in parts:
        if not isinstance(tensor, onnx.TensorProto) or not tensor.data_location:
            continue
        keys = {entry.key: entry.value for entry in tensor.external_data}
        location = keys.get("location", "").replace("\0", "")
        where = f"the tensor {quote(tensor.name)} is kept in another file, {quote(location)}"
        path = Path(os.path.realpath(folders[0] / location))
        if not path.is_relative_to(folders[0]) and (path.parent != folders[1] or "/" in location):
            raise HardwireError(f"{where}, which is outside this file's folder", Place(source))
        if not os.path.isfile(path):
            raise HardwireError(f"{where}, which is missing", Place(source))
        with naming(path, "read"), path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            begin = _number(keys.get("offset", "0"))
            length = _number(keys["length"]) if "length" in keys else size - begin
            if min(begin, length) < 0 or begin + length > size:
                raise HardwireError(f"{where}, which ends too soon", Place(source))
            limits.ONNX_BYTES.check(total := total + length, Place(source))
            file.seek(begin)
            tensor.raw_data = file.read(length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise DecodeError
    return int(text)


def _require_arithmetic(model: onnx.ModelProto, parts: list[Message], source: str) -> None:
    # No function may stand for one of onnxruntime's own operators.
    defined = {(f.domain, f.name) for f in model.functions if not f.domain.startswith("com.m")}
    for part in parts:
        if not isinstance(part, onnx.NodeProto):
            continue
        known = part.domain == "com.microsoft" and _ARITHMETIC.fullmatch(part.op_type)
        if (
            not known
            and part.domain not in _STANDARD
            and (part.domain, part.op_type) not in defined
        ):
            cause = f"{quote(f'{part.domain}.{part.op_type}')} is not a standard ONNX operator"
            raise HardwireError(cause, Place(source))
        if part.op_type.startswith(_RANDOM) or (part.op_type == "Dropout" and any(part.input[2:])):
            cause = f"{quote(part.op_type)} makes the answers random"
            raise HardwireError(cause, Place(source), hint="export the model in eval mode")
