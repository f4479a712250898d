"""Reads a vocabulary that is stored beside the weights, in the forms that people keep one in."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from hardwire.base import limits
from hardwire.networks.io.contents import entries
from hardwire.networks.io.unpickling import Pickled

_ITEM = r"(char(acter)?|ch|word|tok(en)?|sym(bol)?|letter|str(ing)?|vocab|[cswt])s?"
_NUMBER = r"(ids?|idxs?|ix|ind(ex|ices)?|int|num|i)"
_SIDE = r"_?((input|in|src|source)_)?"
INDEX = re.compile(
    rf"{_SIDE}({_ITEM}_?(2|to)_?{_NUMBER}|{_NUMBER}_?(2|to)_?{_ITEM}|{_ITEM}_(index|indices|map))"
    r"(_(map|dict))?"
)
LISTING = re.compile(
    rf"{_SIDE}((\w+_)?(?<!tgt_)(?<!target_)(?<!output_)(?<!label_)vocab(ulary)?|alphabet|sigma|symbols"
    r"|(all_)?(chars|characters|letters)|charset|tokens|tokeni[sz]er|dictionary)(_(list|dict|map))?"
)
_MARKER = r"[<\[]\|?({})\|?[>\]]|(?-i:{})"
START = re.compile(_MARKER.format("s|bos|sos|cls|start|go|begin", "BOS|SOS"), re.IGNORECASE)
END = re.compile(_MARKER.format("/s|eos|sep|end|stop|endoftext", "EOS"), re.IGNORECASE)
FILLER = re.compile(_MARKER.format("pad|padding|unk|oov|mask|blank", "PAD|UNK"), re.IGNORECASE)


def is_vocabulary(value: Any) -> bool:
    """Whether it may give an order. A size, a file's name or a set does not."""
    if isinstance(value, str):
        return bool(value) and not re.fullmatch(r"(.*/)?[\w.-]+\.[a-z]{2,6}|None|null", value)
    if isinstance(value, Pickled) and value.kind.endswith(("set", "Path")):
        return False
    return bool(entries(value))


def numbered(value: Any, count: int = 0) -> dict[int, str] | None:
    """The name at each index, or None if that cannot be told. `count` is of inputs, if known."""
    if isinstance(value, str):
        with suppress(msgspec.DecodeError, RecursionError):
            if isinstance(decoded := msgspec.json.decode(value), list | dict):
                return numbered(decoded)
        ways = [way for way in (value.split(), value.split(","), list(value)) if len(way) > 1]
        fitting = [way for way in ways if len(way) == count] or ways[:1] * (not count)
        return numbered(fitting[0]) if fitting else None
    if isinstance(value, Pickled) and not value.entries:
        return None
    pairs = list((value.entries if isinstance(value, Pickled) else entries(value)).items())
    if not isinstance(value, list | tuple) and all(type(index) is int for _, index in pairs):
        if all(type(name) is int for name, _ in pairs) and any(a != b for a, b in pairs):
            return None  # numbers on both sides, and either could be the index
        pairs = [(index, name) for name, index in pairs]
    names = {
        int(index): str(name)
        for index, name in pairs
        if re.fullmatch(r"[0-9]{1,9}", str(index)) and isinstance(name, str | int)
    }
    whole = len(set(names.values())) == len(pairs) > 0
    return names if whole and max(names) <= limits.CHECKPOINT_PARTS.most else None
