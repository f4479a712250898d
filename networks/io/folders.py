"""A Hugging Face folder with `hardwire.json`, which says how strings go in and answers come out."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.files import PathLike, naming, read_text, replacing, write_text
from hardwire.base.outputs import FileKind, Output
from hardwire.networks.architectures.registry import PRETRAINED
from hardwire.networks.dtypes import Array
from hardwire.networks.heads import head_named
from hardwire.networks.io.streaming import write_safetensors
from hardwire.networks.layouts import Layout
from hardwire.networks.metadata import Folder, Index, Metadata, Wiring
from hardwire.networks.network import Network
from hardwire.networks.sparse import Matrix, Tensors, held

CONFIG, WEIGHTS, READING = "config.json", "model.safetensors", "hardwire.json"
ACCEPTANCE = "reject", "accept"
_PART = FileKind("a part of a model's folder", rb"(?!)", makes_folders=True)
# With one of these, `from_pretrained` would load other code or other weights than we judge.
_ELSEWHERE = ("auto_map", "quantization_config", "transformers_weights", "configuration_files")

_Parsed = TypeVar("_Parsed")


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    format: Literal[1]
    head: Literal["accept", "class"]
    before: tuple[Index, ...]  # the tokens that start every input
    tokens: dict[str, tuple[Index, ...]]  # of each symbol
    outputs: tuple[str | None, ...]  # what each logit stands for
    machine: str = ""
    units: tuple[str, ...] = ()


def is_own_folder(path: PathLike) -> bool:
    return os.path.isfile(Path(path, READING))


def folder_outputs(path: PathLike) -> list[Output]:
    """For the guard on outputs. An empty folder, as `mktemp -d` makes, has nothing to lose."""
    with naming(path, "write"):
        if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
            cause = "this exists already, and a model's folder replaces nothing"
            raise HardwireError(cause, Place(str(path)), hint="remove it, or give another name")
    return [(Path(path, name), _PART) for name in (CONFIG, WEIGHTS, READING)]


def write_folder(network: Network, path: PathLike) -> None:
    folder, names = network.layout.folder, network.logit_names or ACCEPTANCE
    assert folder
    if not network.logit_names and network.wiring.accept_class == 0:
        names = names[::-1]
    architecture = PRETRAINED[network.architecture]
    config = json.loads(folder.config) | {
        "architectures": [architecture.class_name],
        "model_type": architecture.model_type,
        "dtype": network.dtype,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id")),
    }
    named = dict(zip(folder.columns, names, strict=True))
    reading = Reading(
        format=1,
        head="class" if network.head_type.classifies else "accept",
        before=tuple(token for n in network.wiring.before for token in folder.spellings[n]),
        tokens={
            s: folder.spellings[n] for s, n in zip(network.alphabet, network.tokens, strict=True)
        },
        outputs=tuple(map(named.get, range(config["vocab_size"]))),
        machine=network.metadata.machine,
        units=network.units,
    )
    with replacing(Path(path, WEIGHTS), parents=True) as scratch:
        write_safetensors(scratch, held(network.tensors), {"format": "pt"})
    write_text(Path(path, CONFIG), json.dumps(config, indent=2, sort_keys=True) + "\n")
    write_text(Path(path, READING), json.dumps(msgspec.to_builtins(reading), indent=1) + "\n")


def read_folder(path: PathLike, stored: Mapping[str, Array]) -> Network:
    """`stored` holds the tensors of its weights' file."""
    source, reading = os.fspath(path), _parsed(Path(path, READING), Reading)
    given, place = _parsed(Path(path, CONFIG), dict[str, Any]), Place(str(Path(path, CONFIG)))
    names = [name for name, a in PRETRAINED.items() if a.model_type == given.get("model_type")]
    if not names:
        known = listing([architecture.model_type for architecture in PRETRAINED.values()])
        raise HardwireError(f"beside {READING}, `model_type` must be one of {known}", place)
    for key in filter(given.get, _ELSEWHERE):
        raise HardwireError(f"`{key}` asks for code or weights that are not read", place)
    if os.path.exists(adapter := Path(path, "adapter_config.json")):
        raise HardwireError("an adapter is not read; merge it first", Place(str(adapter)))
    architecture = PRETRAINED[names[0]]
    config = architecture.config(Folder(json.dumps(architecture.completed(given)), (), ()), source)

    tensors = architecture.renamed(dict(stored))
    if config.tie_word_embeddings and (table := tensors.get(architecture.embedding)) is not None:
        if not np.array_equal(tensors.setdefault("lm_head.weight", table), table):
            raise HardwireError("`tie_word_embeddings` is set, but the two tensors differ", place)
        config = msgspec.structs.replace(config, tie_word_embeddings=False)
    network = pretrained_network(names[0], config, reading, tensors, source)
    if (dtype := given.get("dtype") or given.get("torch_dtype") or network.dtype) != network.dtype:
        raise HardwireError(f"`dtype` is {dtype}, but the weights are {network.dtype}", place)
    return network


def pretrained_network(
    name: str,
    config: Any,
    reading: Reading,
    tensors: Mapping[str, Matrix],
    source: str = "<network>",
) -> Network:
    """The head `accept` compares two of the logits. Under `class`, all of them compete."""
    outputs, classifies = reading.outputs, head_named(reading.head).classifies
    if len(outputs) != config.vocab_size:
        cause = f"`outputs` names {len(outputs)} logits, and the model has {config.vocab_size}"
        raise HardwireError(cause, Place(source))
    if not classifies and sorted(filter(None, outputs)) != sorted(ACCEPTANCE):
        raise HardwireError("`outputs` must name `accept` and `reject`, once each", Place(source))
    columns = range(len(outputs)) if classifies else map(outputs.index, ACCEPTANCE)
    spellings = *reading.tokens.values(), reading.before
    folder = Folder(msgspec.json.encode(config).decode(), spellings, tuple(columns))
    PRETRAINED[name].layout(layout := Layout(Tensors(tensors), source, None, folder))
    limits.UNITS.check(layout.units, Place(source))
    metadata = Metadata(
        architecture=name,
        alphabet=tuple(reading.tokens),
        head=reading.head,
        units=reading.units or tuple(f"unit {n}" for n in range(layout.units)),
        machine=reading.machine,
        wiring=Wiring(before=(len(reading.tokens),), outputs=outputs if classifies else None),
        folder=folder,
    )
    return Network(metadata, Tensors(tensors), source)


def _parsed(path: Path, kind: type[_Parsed]) -> _Parsed:
    try:
        return msgspec.json.decode(read_text(path, limits.MACHINE_BYTES), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HardwireError(f"bad {path.name}: {error}", Place(str(path))) from None
