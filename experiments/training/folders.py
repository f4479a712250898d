"""Reads a folder of labelled strings, in the layout that `verify/dataset.py` writes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.files import PathLike, read_text, split_lines
from hardwire.base.names import quote, sorted_values, unquote
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.tokens import parse_tokens, split_tokens
from hardwire.verify.dataset import (
    CONTINUATIONS,
    LABELS,
    OUTPUTS,
    STRINGS,
    Dataset,
    Example,
    Following,
    Label,
)


def read_dataset(
    folder: PathLike,
    alphabet: Sequence[str] | None = None,
    continuations: bool = False,
    classes: bool = False,
) -> Dataset:
    """Without `alphabet`, it is the symbols that occur, sorted.

    The labels are outputs if the first is in quotes. With `classes` they need no quotes.
    """
    texts, labels = _lines(folder, STRINGS), _lines(folder, LABELS)
    while labels and not labels[-1][1].strip():
        labels.pop()
    while len(texts) > len(labels) and not texts[-1][1].strip():
        texts.pop()
    if len(texts) != len(labels) or not texts:
        cause = f"{len(texts):,} strings in {STRINGS}, and {len(labels):,} labels in {LABELS}"
        raise HardwireError(cause, Place(str(folder)))
    symbols = tuple(alphabet or _alphabet(texts))
    classes = classes or labels[0][1].lstrip().startswith('"')
    examples = []
    for (place, text), label in zip(texts, labels, strict=True):
        tick(f"reading {place}")
        string = parse_tokens(text, symbols, place)
        examples.append(Example(string, _output(*label) if classes else _label(*label, symbols)))
    if classes:
        return _with_outputs(folder, symbols, examples)
    accepted = [n for n, example in enumerate(examples) if example.label is True]
    if continuations and accepted:
        lines = _one_each(folder, CONTINUATIONS, len(accepted), "strings that are labelled 1")
        known: dict[Following, frozenset[str]] = {}
        for n, line in zip(accepted, lines, strict=True):
            following = _following(*line, examples[n].string, symbols, known)
            examples[n] = examples[n]._replace(following=following)
    return Dataset(str(folder), symbols, examples)


def _with_outputs(folder: PathLike, alphabet: tuple[str, ...], examples: list[Example]) -> Dataset:
    outputs = {str(example.label) for example in examples}
    if Path(folder, OUTPUTS).exists():
        lines = _one_each(folder, OUTPUTS, len(examples), "strings")
        alone = cache(lambda value: frozenset([value] if value else []))
        for n, (place, text) in enumerate(lines):
            values = _for_each_prefix(place, text, examples[n].string, str | None)
            if values[-1] != examples[n].label:
                raise HardwireError(f"the last output is not this string's in {LABELS}", place)
            examples[n] = examples[n]._replace(following=list(map(alone, values)))
            outputs.update(filter(None, values))
    limits.OUTPUTS.check(len(outputs), Place(str(folder)))
    return Dataset(str(folder), alphabet, examples, sorted_values(outputs))


def _output(place: Place, text: str) -> str:
    with suppress(ValueError):
        if text.strip() and (output := unquote(text.strip())):
            return output
    raise HardwireError("expected an output", Place(place.file, place.line, 1, text))


def _for_each_prefix(place: Place, text: str, string: String, entry: Any) -> list[Any]:
    tick(f"reading {place}")
    try:
        entries: list[Any] = msgspec.json.decode(text, type=list[entry])
    except (msgspec.DecodeError, RecursionError) as error:
        what = "continuations" if entry is Following else "outputs"
        raise HardwireError(f"bad {what}: {error}", place) from None
    if len(entries) != len(string) + 1:
        cause = f"{len(entries):,} entries, for a string with {len(string) + 1:,} prefixes"
        raise HardwireError(cause, place)
    return entries


def _lines(folder: PathLike, name: str) -> list[tuple[Place, str]]:
    path = Path(folder, name)
    lines = split_lines(read_text(path, limits.STRINGS_BYTES))
    return [
        (Place(str(path), n), line) for n, line in enumerate(lines[: None if lines[-1] else -1], 1)
    ]


def _one_each(folder: PathLike, name: str, count: int, what: str) -> list[tuple[Place, str]]:
    """The lines that are not blank, of which there must be `count`."""
    lines = [line for line in _lines(folder, name) if line[1].strip()]
    if len(lines) != count:
        cause = f"{len(lines):,} lines, for {count:,} {what}"
        raise HardwireError(cause, Place(str(Path(folder, name))))
    return lines


def _alphabet(lines: Sequence[tuple[Place, str]]) -> list[str]:
    symbols = {symbol for _, text in lines for symbol in split_tokens(text)}
    file = Place(lines[0][0].file)
    if not symbols or (max(map(len, symbols)) > 1 and all(len(t.split()) < 2 for _, t in lines)):
        cause = "no line has two symbols with a space between them, so the alphabet is unclear"
        raise HardwireError(cause, file, hint="give --alphabet")
    limits.SYMBOLS.check(len(symbols), file)
    # Left by padding, or by a terminal's colours. Alone, such a character may be a symbol.
    for symbol in sorted(s for s in symbols if len(s) > 1 and ("\0" in s or "\x1b" in s)):
        place = next(place for place, text in lines if symbol in split_tokens(text))
        hint = "remove it, or if it belongs to the symbol, give --alphabet"
        raise HardwireError(f"{quote(symbol[:40])} holds a control character", place, hint=hint)
    return sorted(symbols)


def _label(place: Place, text: str, alphabet: Sequence[str]) -> Label:
    if text.strip() in ("0", "1"):
        return text.strip() == "1"
    try:
        label = msgspec.json.decode(text, type=dict[str, bool])
    except (msgspec.DecodeError, RecursionError):
        place, hint = Place(place.file, place.line, 1, text), "--head class takes any labels"
        raise HardwireError("expected the label 0 or 1", place, hint=hint) from None
    if strange := label.keys() - {"", *alphabet}:
        raise HardwireError(
            f"the alphabet lacks {listing(sorted(strange))}", place, hint="give --alphabet"
        )
    return label


def _following(
    place: Place,
    text: str,
    string: String,
    alphabet: Sequence[str],
    known: dict[Following, frozenset[str]],
) -> list[frozenset[str]]:
    entries = _for_each_prefix(place, text, string, Following)
    for entry in set(entries) - known.keys():
        known[entry] = frozenset([*parse_tokens(entry.s, alphabet, place), *[""] * entry.e])
    return [known[entry] for entry in entries]
