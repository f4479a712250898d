"""Opens an `.onnx` file. It may name no file outside its folder, nor an operator that loads one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import naming, read_bytes
from hardwire.base.names import quote
from hardwire.networks.io.mistaken import unreadable

_STANDARD = ("", "ai.onnx", "ai.onnx.ml")
# What onnxruntime's quantiser and optimiser write. Some of its other operators load files.
_ARITHMETIC = re.compile(
    r"(Deq|Q)uantizeLinear|QLinear\w+|QGemm|QAttention|DynamicQuantize(LSTM|MatMul)"
    r"|MatMul(Integer16|IntegerToFloat|NBits|Bnb4)|GatherBlockQuantized|Fused(MatMul|Gemm|Conv)"
    r"|(Bias|Fast|Quick)?Gelu|(Q?Embed|Skip|SkipSimplified)LayerNormalization|(MultiHead)?Attention"
)
_RANDOM = ("Random", "Bernoulli", "Multinomial")


def parse_onnx(source: str) -> onnx.ModelProto:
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
