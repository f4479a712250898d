"""An unmodified model of `transformers`, fed each input's tokens in one pass."""

import json
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from hardwire.base.errors import HardwireError
from hardwire.base.extras import MissingExtra, needing
from hardwire.base.progress import tick
from hardwire.networks.metadata import Folder
from hardwire.networks.model import PIECE_VALUES, Model

_OLDEST = (5, 16)  # as in pyproject.toml. Some earlier releases name the tensors otherwise.
_CHUNK = 64  # the delta rule pads a string to a multiple of this many tokens


def stock_model(class_name: str, config: str) -> Any:
    """From a config in JSON, with the weights that training starts from."""
    # Importing makes tensors, which must be real ones whatever device the caller builds on.
    with needing("transformers"), torch.device("cpu"):
        import transformers

        kind = getattr(transformers, class_name, None)
    if kind is None or tuple(map(int, transformers.__version__.split(".")[:2])) < _OLDEST:
        cause = f"transformers {transformers.__version__} has no {class_name} that Hardwire knows"
        raise MissingExtra(cause, hint="run: pip install --upgrade transformers")
    unnamed = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"))
    try:
        model = kind(kind.config_class(**json.loads(config), **unnamed)).eval()
        if rotary := getattr(model.base_model, "rotary_emb", None):
            with torch.device("cpu"):  # no file holds its frequencies
                model.base_model.rotary_emb = type(rotary)(model.config)
        return model
    except Exception as error:  # it has errors of many kinds, some from its own dependencies
        said = f"{type(error).__name__}: {' '.join(str(error).split())}"
        cause = f"transformers cannot build this {class_name} from its config.json: {said}"
        raise HardwireError(cause) from None


class Spelled(Model):
    """Its children are those of the stock model, so its tensors have the same names."""

    unrolls = True
    stock: Any

    def __init__(self, stock: Any, folder: Folder, units: int) -> None:
        super().__init__(nn.Identity())
        vars(self)["stock"], self._columns = stock, list(folder.columns)
        self._units = units  # in a layer
        self._seen: list[Tensor] | None = None
        for name, child in stock.named_children():
            self.add_module(name, child)
        longest = max(map(len, folder.spellings))
        self._ids = [[*ids, *[-1] * (longest - len(ids))] for ids in folder.spellings]
        self._values = longest * max(tensor.shape[0] for tensor in stock.parameters())

    def show_units(self) -> None:
        """From now on a summary is the size of each unit's output, in place of the logits."""
        self._seen = seen = []

        def record(_: nn.Module, inputs: tuple[Tensor]) -> None:
            by_unit = torch.unflatten(inputs[0], 2, (self._units, -1))
            seen.append(by_unit.float().square().sum(3).sqrt())

        for name, layer in self.named_modules():
            if name.endswith((".mixer.out_proj", ".linear_attn.o_proj")):
                layer.register_forward_pre_hook(record)

    def _logits(self, tokens: Tensor) -> Tensor:
        """(batch, length) -> the logits at the last token of each input (batch, length, logits)."""
        pieces, values = [], max(tokens.shape[1], _CHUNK) * self._values
        for rows in torch.split(tokens, max(1, PIECE_VALUES // values)):
            tick()
            spelled = rows.new_tensor(self._ids)[rows]
            ends = (spelled >= 0).sum(2).cumsum(1) - 1
            spelled = spelled.flatten(1)
            # The gaps go to the end, where a causal model's earlier answers cannot see them.
            ids = spelled.gather(1, (spelled < 0).byte().argsort(dim=1, stable=True)).clamp(min=0)
            logits = self.stock(ids[:, : ends.max() + 1], use_cache=False).logits
            read = logits[..., self._columns]
            if self._seen:
                read = torch.cat(self._seen, 2)
                self._seen.clear()
            pieces.append(read.take_along_dim(ends[..., None], 1))
        return torch.cat(pieces)

    def summary(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        if not tokens.numel():  # before the start token the model has said nothing
            return next(self.parameters()).new_zeros(len(tokens), len(self._columns))
        return self._logits(tokens)[torch.arange(len(tokens)), lengths - 1]

    def unroll(self, tokens: Tensor) -> Iterator[Tensor]:
        yield self._logits(tokens)
