"""Completes a description from a file's settings: its vocabulary, classes and threshold."""

import re
from typing import Any

from hardwire.base.errors import HardwireError, listing
from hardwire.networks.heads import head_named
from hardwire.networks.io import vocabulary
from hardwire.networks.io.description import Description, is_under
from hardwire.networks.io.inputs import settled
from hardwire.networks.io.settings import NOTHING, Settings, key_of, word_for

_LABELS = re.compile(r"(label|class)_?(2|to)_?(id|idx|index)|(id|idx|index)_?(2|to)_?(label|class)")
_CLASSES = re.compile(r"classes|(class|label)_names|labels")
_ACCEPTS = re.compile(r"accept(s|ed|ing)?|pos(itive)?|true|yes|valid|member|in|grammatical|1")
_THRESHOLD = re.compile(
    r"((decision|accept(ance)?|class(ification)?|best|opt(imal)?|tuned|prob(ability)?"
    r"|pred(iction)?)_)*thresh(old)?"
)
_POSITIVE = re.compile(r"(pos(itive)?|accept(ing)?)_?(label|class|id|idx|index)(_(id|idx|index))?")
_NEGATIVE = re.compile(r"(neg(ative)?|reject(ing)?)_?(label|class|id|idx|index)(_(id|idx|index))?")
_NUMBERED = re.compile(r"accept_class|.*(id|idx|index)")  # of those, the ones that give no name
_NUMBERS = {"0": 0, "1": 1, "False": 0, "True": 1}


def completed(settings: Settings, count: int = 0, logits: int = 0) -> Description:
    """The description, with what the file adds. The network's sizes are 0 if unknown."""
    keys = _symbols(settings, count, logits) | _accept_class(settings, logits)
    return settings.description.adding(**keys | _threshold(settings) | _classes(settings, logits))


def _classes(settings: Settings, logits: int) -> dict[str, Any]:
    if not head_named(settings.description.head).classifies or settings.description.outputs:
        return {}
    for name, value in settings.named(_LABELS, _CLASSES).items():
        names = vocabulary.numbered(value, logits) or {}
        whole = names and names.keys() == {*range(logits or len(names))}
        if whole and names[0].lower() != "label_0":
            settings.obeyed["outputs"] = name
            return {"outputs": [names[n] for n in sorted(names)]}
    return {}


def _symbols(settings: Settings, count: int, logits: int) -> dict[str, Any]:
    description = settings.description
    where, names = _vocabulary(settings, count)
    starts, ends, fillers = (
        [n for n, name in names.items() if marker.fullmatch(name)]
        for marker in (vocabulary.START, vocabulary.END, vocabulary.FILLER)
    )
    markers = {*starts, *ends, *fillers, *description.before, *description.after}
    size = max(count, max(names, default=-1) + 1)
    stored = tuple(None if n in markers else names.get(n) or None for n in range(size))
    inputs = settled(
        description, stored if names else None, count, settings.source, f"the file's {where}"
    )
    if not names:
        return {"inputs": inputs}
    settings.obeyed["inputs"] = where
    keys: dict[str, Any] = {"inputs": inputs}
    predicts = head_named(description.head).predicts
    if predicts and description.outputs is None and logits == size:
        # A model that predicts its own input has the same vocabulary on both sides.
        outputs = ["" if n in ends[:1] else symbol for n, symbol in enumerate(inputs or ())]
        keys["outputs"] = outputs
    fed = {"before": starts, "after": [] if predicts else ends}
    if any(fed.values()) and not description.given.keys() & fed.keys():
        tokens = listing(names[n] for n in starts + ends)
        cause = f"the file's {where} has {tokens}, but does not say what is fed around a string"
        raise description.refusal(cause, settings.source, "", **fed)
    return keys


def _vocabulary(settings: Settings, count: int) -> tuple[str, dict[int, str]]:
    """Where it is, and its names. An index outranks a list, which may leave out padding."""
    stored = settings.named(vocabulary.INDEX, vocabulary.LISTING)
    stored = {n: value for n, value in stored.items() if vocabulary.is_vocabulary(value)}
    read = {name: vocabulary.numbered(value, count) for name, value in stored.items()}
    found = {name: names for name, names in read.items() if names}
    tables = {n: v for n, v in found.items() if not isinstance(stored[n], list | tuple | str)}
    tables |= {n: v for n, v in found.items() if vocabulary.INDEX.fullmatch(key_of(n))}
    found = tables or found
    where, names = next(iter(found.items()), ("", {}))
    if others := [name for name in found if found[name] != names]:
        doubt = f"the file's {where} and {others[0]} number the symbols differently"
    elif unread := [n for n in read if not tables and not any(is_under(f, n) for f in found)]:
        doubt = f"the file's {unread[0]} does not plainly give each symbol an input"
    elif found and not tables and count and len(names) != count:
        doubt = f"the file's {where} lists {len(names)} symbols for {count} inputs"
    else:
        return where, names
    if settings.description.inputs is None and settings.description.alphabet is None:
        hint = "give their order with --alphabet, or with `inputs` in --describe"
        raise settings.description.refusal(doubt, settings.source, hint)
    return "", {}


def _accept_class(settings: Settings, logits: int) -> dict[str, Any]:
    description = settings.description
    if description.head != "accept" or "accept_class" in description.given:
        return {}
    stated = _accepting_classes(settings, logits)
    if logits != 1:
        return {"accept_class": settings.agreed("accept_class", stated)} if stated else {}
    for name, accepting in stated.items():
        if accepting == 0:
            raise settings.refusal(name, "says that class 0 accepts, but a lone logit is for 1")
    return {}


def _accepting_classes(settings: Settings, logits: int) -> dict[str, int]:
    """Each setting that says which of two classes accepts, and that class."""
    tables = {
        n: vocabulary.numbered(v, 2) or {} for n, v in settings.named(_LABELS, _CLASSES).items()
    }
    tables = {n: t for n, t in tables.items() if t.keys() == {0, 1} and t[0].lower() != "label_0"}
    # A label such as scikit-learn's `pos_label` is one of the classes' names, or else a number.
    labels = {label: n for table in tables.values() for n, label in table.items()}
    stated = {}
    for name, value in settings.named(_POSITIVE, _NEGATIVE).items():
        numbers = _NUMBERS if _NUMBERED.fullmatch(key_of(name)) else _NUMBERS | labels
        if (n := numbers.get(str(value).removesuffix(".0"))) is not None:
            stated[name] = n if _POSITIVE.fullmatch(key_of(name)) else 1 - n
        elif _POSITIVE.fullmatch(key_of(name)):
            raise _unclear(settings, name, "which class")
    told = bool(stated)
    for name, table in tables.items():
        accepting = [n for n, label in table.items() if _ACCEPTS.fullmatch(label.lower())]
        # A class named 1 accepts only by custom, but one named "accept" must not be contradicted.
        if len(accepting) == 1 and not (told and table[accepting[0]] in _NUMBERS):
            stated[name] = accepting[0]
        elif logits != 1 and not told:
            raise _unclear(settings, name, f"which of {listing(table.values())}")
    return stated


def _unclear(settings: Settings, name: str, which: str) -> HardwireError:
    hint = 'say so with --accept-class; for outputs, describe it as {"head": "class"}'
    cause = f"the file's {name} does not show {which} accepts"
    return settings.description.refusal(cause, settings.source, hint)


def _threshold(settings: Settings) -> dict[str, Any]:
    if settings.description.threshold:
        return {}
    for name, value in settings.named(_THRESHOLD).items():
        try:
            number = 0 if word_for(value) in (*NOTHING, "null") else float(value)
        except (TypeError, ValueError, OverflowError):
            raise settings.refusal(name, "is not one number") from None
        if settings.description.head == "lm" and 0 < number < 1:
            settings.obeyed["threshold"] = name
            return {"threshold": number}
        if number not in (0, 0.5):
            raise settings.refusal(name, f"is {number:g}, but a probability is held to 0.5")
    return {}
