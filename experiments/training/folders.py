"""Reads a folder of labelled strings, in the layout that `verify/dataset.py` writes."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.files import (
    PathLike,
    read_text,
    split_lines,
)
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.tokens import parse_tokens, split_tokens
from hardwire.verify.dataset import (
    CONTINUATIONS,
    LABELS,
    STRINGS,
    Dataset,
    Example,
    Following,
    Label,
)


def read_dataset(
    folder: PathLike, alphabet: Sequence[str] | None = None, continuations: bool = False
) -> Dataset:
    """Without `alphabet`, it is the symbols that occur, sorted."""
    texts, labels = _lines(folder, STRINGS), _lines(folder, LABELS)
    while labels and not labels[-1][1].strip():
        labels.pop()
    while len(texts) > len(labels) and not texts[-1][1].strip():
        texts.pop()
    if len(texts) != len(labels) or not texts:
        cause = f"{len(texts):,} strings in {STRINGS}, and {len(labels):,} labels in {LABELS}"
        raise HardwireError(cause, Place(str(folder)))
    symbols = tuple(alphabet or _alphabet(texts))
    examples = []
    for (place, text), label in zip(texts, labels, strict=True):
        tick(f"reading {place}")
        examples.append(Example(parse_tokens(text, symbols, place), _label(*label, symbols)))
    accepted = [n for n, example in enumerate(examples) if example.label is True]
    if continuations and accepted:
        lines = [line for line in _lines(folder, CONTINUATIONS) if line[1].strip()]
        if len(lines) != len(accepted):
            cause = f"{len(lines):,} lines, for {len(accepted):,} strings that are labelled 1"
            raise HardwireError(cause, Place(str(Path(folder, CONTINUATIONS))))
        known: dict[Following, frozenset[str]] = {}
        for n, line in zip(accepted, lines, strict=True):
            following = _following(*line, examples[n].string, symbols, known)
            examples[n] = examples[n]._replace(following=following)
    return Dataset(str(folder), symbols, examples)


def _lines(folder: PathLike, name: str) -> list[tuple[Place, str]]:
    path = Path(folder, name)
    lines = split_lines(read_text(path, limits.STRINGS_BYTES))
    return [
        (Place(str(path), n), line) for n, line in enumerate(lines[: None if lines[-1] else -1], 1)
    ]


def _alphabet(lines: Sequence[tuple[Place, str]]) -> list[str]:
    symbols = {symbol for _, text in lines for symbol in split_tokens(text)}
    file = Place(lines[0][0].file)
    if not symbols or (max(map(len, symbols)) > 1 and all(len(t.split()) < 2 for _, t in lines)):
        cause = "no line has two symbols with a space between them, so the alphabet is unclear"
        raise HardwireError(cause, file, hint="give --alphabet")
    limits.SYMBOLS.check(len(symbols), file)
    return sorted(symbols)


def _label(place: Place, text: str, alphabet: Sequence[str]) -> Label:
    if text.strip() in ("0", "1"):
        return text.strip() == "1"
    try:
        label = msgspec.json.decode(text, type=dict[str, bool])
    except (msgspec.DecodeError, RecursionError):
        raise HardwireError(
            "expected the label 0 or 1", Place(place.file, place.line, 1, text)
        ) from None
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
    tick(f"reading {place}")
    try:
        entries = msgspec.json.decode(text, type=list[Following])
    except (msgspec.DecodeError, RecursionError) as error:
        raise HardwireError(f"bad continuations: {error}", place) from None
    if len(entries) != len(string) + 1:
        cause = f"{len(entries):,} entries, for a string with {len(string) + 1:,} prefixes"
        raise HardwireError(cause, place)
    for entry in set(entries) - known.keys():
        known[entry] = frozenset([*parse_tokens(entry.s, alphabet, place), *[""] * entry.e])
    return [known[entry] for entry in entries]
