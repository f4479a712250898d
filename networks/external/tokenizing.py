"""Which token of a Hugging Face model each symbol is, and which start and end a string."""

from collections.abc import Sequence
from typing import Any

from hardwire.base.names import quote
from hardwire.networks.io.description import Description, describe
from hardwire.networks.io.inputs import Inputs, default_order, spread


class Vocabulary:
    def __init__(self, config: Any, tokenizer: Any, size: int, predicts: bool) -> None:
        self._tokenizer, self._size, self._predicts = tokenizer, size, predicts
        self._start, self._end, self._pad = (
            self._special(name, tokenizer, config) for name in ("bos", "eos", "pad")
        )

    def _special(self, name: str, *owners: Any) -> list[int]:
        """No token or one. A config that was never told keeps its defaults, which may not exist."""
        found = [getattr(owner, f"{name}_token_id", None) for owner in owners]
        found = [n[0] if isinstance(n, list) and n else n for n in found]
        return [n for n in found if type(n) is int and 0 <= n < self._size][:1]

    def completed(
        self, description: Description, alphabet: Sequence[str] | None, source: str
    ) -> Description:
        symbols, inputs = description.alphabet or alphabet, description.inputs
        if inputs is None and self._tokenizer is not None:
            inputs = self._tokenized(symbols, description, source)
        elif inputs is None and symbols is not None:
            inputs = self._in_order(symbols, description, source)
        if inputs is None:
            return description
        if max(len(inputs) - 1, *description.before, *description.after, 0) >= self._size:
            raise description.refusal(f"the model has only {self._size:,} tokens", source)
        inputs = *inputs, *[None] * (self._size - len(inputs))
        before, after = self._added()
        if self._predicts:  # it answers before the end, and needs a token to answer at
            before, after = before or [n for n in self._start if inputs[n] is None], []
        return describe({"before": before, "after": after} | description.given | {"inputs": inputs})

    def outputs(self, inputs: Inputs) -> Inputs:
        return tuple("" if s is None and n in self._end else s for n, s in enumerate(inputs))

    def _added(self) -> tuple[list[int], list[int]]:
        """What the tokenizer itself puts ahead of a text, and behind it."""
        if self._tokenizer is None:
            return [], []
        text = next(iter(self._plain()), "")
        encoded = self._tokenizer(text, return_special_tokens_mask=True)
        tokens, added = encoded["input_ids"], [*encoded["special_tokens_mask"], 0]
        ahead = added.index(0)
        return tokens[:ahead], [n for n, yes in zip(tokens, added, strict=False) if yes][ahead:]

    def _plain(self) -> dict[str, int]:
        special = set(self._tokenizer.all_special_ids)
        pairs = sorted(self._tokenizer.get_vocab().items(), key=lambda pair: pair[1])
        return {name: n for name, n in pairs if name and n < self._size and n not in special}

    def _tokenized(
        self, symbols: Sequence[str] | None, description: Description, source: str
    ) -> Inputs:
        """A symbol is the token of that name, or else the one token that its text is encoded as."""
        names: dict[int, str] = {}
        plain, vocabulary = self._plain(), self._tokenizer.get_vocab()
        for symbol in plain if symbols is None else symbols:
            tokens = [vocabulary[symbol]] if symbol in vocabulary else self._encoded(symbol)
            if len(tokens) != 1 or tokens[0] >= self._size or tokens[0] in names:
                cause = f"the tokenizer has no single token of its own for {quote(symbol)}"
                raise description.refusal(
                    cause, source, "give the symbol at each token in `inputs`"
                )
            names[tokens[0]] = symbol
        return tuple(map(names.get, range(self._size)))

    def _encoded(self, symbol: str) -> list[int]:
        try:
            tokens: list[int] = self._tokenizer.encode(symbol, add_special_tokens=False)
        except Exception:  # what `tokenizers` raises for a word that it lacks
            return []
        return [] if self._tokenizer.unk_token_id in tokens else tokens

    def _in_order(self, symbols: Sequence[str], description: Description, source: str) -> Inputs:
        """Only if there are just enough tokens, beside those that are known to be no symbols."""
        fed = {*description.before, *description.after}
        for skipped in fed, fed.union(self._start, self._end, self._pad):
            if self._size - len(skipped) == len(symbols):
                numbers = [str(n) for n in range(self._size) if n not in skipped]
                ordered = description.alphabet or default_order(numbers, symbols, source)
                return spread(ordered, skipped, self._size)
        cause = f"there is no tokenizer to place {len(symbols)} symbols among {self._size:,} tokens"
        raise description.refusal(cause, source, inputs=spread(symbols, skipped))
