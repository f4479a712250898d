"""A folder that `save_pretrained` wrote. Only the classes of `transformers` itself are run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.extras import needing
from hardwire.networks.external.calling import first_line
from hardwire.networks.external.module import Module
from hardwire.networks.external.tokenizing import Vocabulary
from hardwire.networks.heads import head_named
from hardwire.networks.io.completing import completed
from hardwire.networks.io.description import Description
from hardwire.networks.io.json_files import read_json
from hardwire.networks.io.settings import Settings

# By how the name of the model's class ends.
_KINDS = {
    "ForCausalLM": "AutoModelForCausalLM",
    "LMHeadModel": "AutoModelForCausalLM",
    "ForSequenceClassification": "AutoModelForSequenceClassification",
    "ForTokenClassification": "AutoModelForTokenClassification",
}
_TOKENIZERS = ("tokenizer.json", "tokenizer_config.json", "tokenizer.model")
_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


class HuggingFaceModel(Module):
    more_keys = ("ignore",)

    def __init__(self, folder: str, description: Description) -> None:
        kind = _kind(folder)
        with needing("transformers"):
            import transformers
        with _loading(folder):
            model, info = getattr(transformers, kind).from_pretrained(
                folder, weights_only=True, output_loading_info=True, dtype="auto", **_SAFELY
            )
            tokenizer = None
            if any(Path(folder, name).exists() for name in _TOKENIZERS):
                tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
                tokenizer("")  # it does not look at some of its settings until it is called
        # `transformers` would go on, with random weights in place of those that are missing.
        if missing := info["missing_keys"]:
            raise HardwireError(f"the weights lack {listing(sorted(missing))}", Place(folder))
        if unused := sorted(n for n in info["unexpected_keys"] if not description.ignores(n)):
            cause = f"{type(model).__name__} has no use for {listing(unused)}"
            raise description.refusal(cause, folder, "if they play no part, list them in `ignore`")
        self._config, self._predicts = model.config, kind == "AutoModelForCausalLM"
        self._config.use_cache, self.name = False, type(model).__name__
        size = model.get_input_embeddings().num_embeddings
        self._vocabulary = Vocabulary(self._config, tokenizer, size, self._predicts)

        def singly(tokens: Tensor) -> Tensor:
            """A classifier with no padding token refuses a batch."""
            return torch.cat([model(row).logits for row in torch.split(tokens, 1)])

        batches = self._predicts or getattr(self._config, "pad_token_id", None) is not None
        super().__init__(model if batches else singly, self._config)

    def completed(
        self, description: Description, alphabet: Sequence[str] | None, source: str
    ) -> Description:
        if self._predicts and "head" not in description.given:
            description = description.adding(head="lm")
        full = self._vocabulary.completed(description, alphabet, source)
        if not self._predicts:
            full = self._labelled(full, source, alphabet is not None)
        elif full.inputs and not full.outputs:
            if not head_named(full.head).predicts:
                hint = 'give the head `class` the output at each token, in "outputs"'
                cause = (
                    f"a language model's logits stand for tokens, not for the head `{full.head}`"
                )
                raise full.refusal(cause, source, hint)
            full = full.adding(outputs=self._vocabulary.outputs(full.inputs))
        return super().completed(full, None, source)

    def _labelled(self, full: Description, source: str, against_machine: bool) -> Description:
        labels = {"id2label": self._config.id2label}
        if (len(self._config.id2label) > 2 or full.outputs) and "head" not in full.given:
            full = full.adding(head="class")
        try:
            return completed(Settings(labels, full, source), 0, len(self._config.id2label))
        except HardwireError:  # labels that are no yes and no are a machine's outputs
            if against_machine or "head" in full.given:
                raise
            return self._labelled(full.adding(head="class"), source, against_machine)


def _kind(folder: str) -> str:
    config, tokenizer = (_settings(folder, n) for n in ("config.json", "tokenizer_config.json"))
    # An implementation with a slash in its name is a kernel to fetch from the Hub.
    fetched = any("implementation" in key and "/" in str(value) for key, value in config.items())
    if config.get("auto_map") or tokenizer.get("auto_map") or fetched:
        hint = "load it in a function of your own, and name that as file.py:name"
        cause = "this folder needs remote code, which is never run"
        raise HardwireError(cause, Place(folder), hint=hint)
    names = config.get("architectures") or ["ForCausalLM"]
    name = str(names[0] if isinstance(names, list) else names)
    for ending, kind in _KINDS.items():
        if name.endswith(ending):
            return kind
    raise HardwireError(f"{name} is no causal language model or classifier", Place(folder))


def _settings(folder: str, name: str) -> dict[str, Any]:
    path = os.path.join(folder, name)
    return read_json(path, dict) if os.path.exists(path) else {}


@contextmanager
def _loading(folder: str) -> Iterator[None]:
    """Without the library's own progress bars and reports."""
    from transformers.utils import logging

    log: Any = logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = f"transformers cannot load this folder: {first_line(error)}"
        raise HardwireError(cause, Place(folder)) from None
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()
