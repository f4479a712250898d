"""A Hugging Face folder with `hardwire.json`, which says how strings go in and answers come out."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.files import PathLike, naming
from hardwire.base.names import quote
from hardwire.base.outputs import FileKind, Output
from hardwire.base.writing import replacing, write_text
from hardwire.networks.architectures.registry import PRETRAINED
from hardwire.networks.dtypes import Array
from hardwire.networks.heads import head_named
from hardwire.networks.io.json_files import read_json
from hardwire.networks.io.streaming import write_safetensors
from hardwire.networks.layouts import Layout
from hardwire.networks.metadata import Folder, Index, Metadata, Wiring
from hardwire.networks.network import Network
from hardwire.networks.sparse import Matrix, Tensors, held

CONFIG, WEIGHTS, READING = "config.json", "model.safetensors", "hardwire.json"
ACCEPTANCE = "reject", "accept"
_PART = FileKind("a part of a model's folder", rb"(?!)", makes_folders=True)
# Keys of config.json that leave the logits alone. Any other that we do not read might have
# `from_pretrained` build another model than we judge, as `is_causal` and `rope_theta` do.
_IDLE = {
    *("model_type", "architectures", "transformers_version", "_name_or_path", "_commit_hash"),
    *("dtype", "torch_dtype", "pad_token_id", "bos_token_id", "eos_token_id", "use_cache"),
    *("return_dict", "output_hidden_states", "output_attentions", "id2label", "label2id"),
    *("problem_type", "chunk_size_feed_forward", "is_encoder_decoder", "max_position_embeddings"),
    # These are for training, or for `torch.compile`.
    *("initializer_range", "rescale_prenorm_residual", "attention_dropout", "time_step_scale"),
    *("time_step_min", "time_step_max", "time_step_floor", "time_step_init_scheme"),
    *("linear_a_log_min", "linear_a_log_max", "linear_dt_min", "linear_dt_max"),
    *("linear_dt_init_floor", "gradient_checkpointing", "use_associative_scan"),
    # Converted Mambas keep these from their authors' code.
    *("d_model", "d_inner", "n_layer", "ssm_cfg", "rms_norm", "fused_add_norm"),
    "pad_vocab_size_multiple",
}
_IDLE_VALUES = ("is_causal", True), ("rope_scaling", None), ("sliding_window", None)


class FolderReading(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What `hardwire.json` holds."""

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
    reading = FolderReading(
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
    source, reading = os.fspath(path), read_json(Path(path, READING), FolderReading)
    given, place = read_json(Path(path, CONFIG), dict[str, Any]), Place(str(Path(path, CONFIG)))
    names = [name for name, a in PRETRAINED.items() if a.model_type == given.get("model_type")]
    if not names:
        known = listing([architecture.model_type for architecture in PRETRAINED.values()])
        raise HardwireError(f"beside {READING}, `model_type` must be one of {known}", place)
    architecture = PRETRAINED[names[0]]
    for key in sorted(given.keys() - _IDLE - set(architecture.config_type.__struct_fields__)):
        if (key, given[key]) not in _IDLE_VALUES:
            cause = f"the key {quote(key)} is not read, and may change what the model computes"
            hint = f"remove it if it plays no part, or remove {READING} to run the model as it is"
            raise HardwireError(cause, place, hint=hint)
    if os.path.exists(adapter := Path(path, "adapter_config.json")):
        raise HardwireError("an adapter is not read; merge it first", Place(str(adapter)))
    try:
        text = json.dumps(architecture.completed(given), allow_nan=False)
    except ValueError:
        raise HardwireError("a number in this file is NaN or infinite", place) from None
    config = architecture.config(Folder(text, (), ()), source)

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
    reading: FolderReading,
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
