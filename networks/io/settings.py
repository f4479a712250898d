"""What a file says of itself in the settings beside its weights. Each is obeyed, or refused."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from hardwire.base.errors import HardwireError, listing
from hardwire.networks.heads import head_named
from hardwire.networks.io import vocabulary
from hardwire.networks.io.description import Description, is_under
from hardwire.networks.io.inputs import settled
from hardwire.networks.io.unpickling import Pickled
from hardwire.networks.metadata import Wiring

_FUNCTION = r"(non_?lin(earity)?|act(ivation)?)(_?(fn|func(tion)?|name|type))?"
_ACTIVATION = re.compile(rf"_?((rnn|hidden|cell|recurrent)_)?{_FUNCTION}")
_FINAL = re.compile(rf"(final|out(put)?|last)_{_FUNCTION}")
_CELL = re.compile(r"mode|((rnn|cell|model|net(work)?|arch(itecture)?)_?)+(type|name|kind)?")
_ELMAN = re.compile(r"((rnn|elman|srn)[_ -]?)?(relu|tanh)([_ -]?(rnn|elman|srn))?")
_LABELS = re.compile(r"(label|class)_?(2|to)_?(id|idx|index)|(id|idx|index)_?(2|to)_?(label|class)")
_CLASSES = re.compile(r"classes|(class|label)_names|labels")
_ACCEPTS = re.compile(r"accept(s|ed|ing)?|pos(itive)?|true|yes|valid|member|in|grammatical|1")
_THRESHOLD = re.compile(
    r"((decision|accept(ance)?|class(ification)?|best|opt(imal)?|tuned|prob(ability)?"
    r"|pred(iction)?)_)*thresh(old)?"
)
_POOLING = re.compile(r"(pool(ing)?|agg(regation)?|readout)(_(type|mode|method|strategy))?")
_POOLS = r"(mean|avg|average|max|sum|att(entio)?n)"
_OTHER_STATES = re.compile(rf"(^|[\W_])({_POOLS}|first)")
# Switches for steps that have no weights to give them away.
_STRINGS = r"(inputs?|seq(uence)?s?|strings?|source|src|tokens|text|order|time)"
_ANSWERS = r"(labels?|targets?|outputs?|logits?|classes)"
_STEPS = re.compile(
    rf"(use_|is_|do_)?(({_POOLS}_?)?pool(ing)?|residuals?|(residual|skip)_connections?"
    r"|((go|read|run)_)?backwards?|right_to_left|rtl|scale_emb(ed(ding)?)?s?"
    rf"|(reversed?|flip(ped)?|invert(ed)?|negated?|swap(ped)?)(_({_STRINGS}|{_ANSWERS}))?"
    rf"|({_STRINGS}|{_ANSWERS})_(reversed?|flipped|inverted))"
)
_DIRECTION = re.compile(r"((input|read(ing)?)_)?(direction|order)")
_BACKWARD = re.compile(r"backwards?|reversed?|right[_ -]to[_ -]left|rtl")
_POSITIVE = re.compile(r"(pos(itive)?|accept(ing)?)_?(label|class|id|idx|index)(_(id|idx|index))?")
_NEGATIVE = re.compile(r"(neg(ative)?|reject(ing)?)_?(label|class|id|idx|index)(_(id|idx|index))?")
_NUMBERED = re.compile(r"accept_class|.*(id|idx|index)")  # of those, the ones that give no name
_NUMBERS = {"0": 0, "1": 1, "False": 0, "True": 1}
_DEPTH = re.compile(r"(max_)?(stack|memory)_(size|depth)")
_START = re.compile(r"[hc]_?0|init(ial)?_(h(idden)?|c(ell)?|state)|(h(idden)?|c(ell)?)_init")
_NOTHING = ("none", "identity", "linear", "")


class Settings:
    def __init__(self, stored: Mapping[str, Any], description: Description, source: str) -> None:
        self._description, self._source = description, source
        self._stored = {n: v for n, v in _unfolded(stored).items() if not description.ignores(n)}
        self.obeyed: dict[str, str] = {}  # a description's key: the setting that gave it

    def named(self, *patterns: re.Pattern[str]) -> dict[str, Any]:
        return {
            name: value
            for name, value in self._stored.items()
            if value is not None and any(p.fullmatch(_key(name)) for p in patterns)
        }

    def refusal(self, name: str, cause: str) -> HardwireError:
        hint = f"if the model does not use that setting, add {name} to `ignore` in --describe"
        return self._description.refusal(f"the file's {name} {cause}", self._source, hint)

    def activations(self) -> dict[str, str]:
        """Each setting that names the recurrent layers' activation, and the name."""
        stated = {name: _word(value) for name, value in self.named(_ACTIVATION).items()}
        for name, value in self.named(_CELL).items():
            if match := _ELMAN.fullmatch(_word(value)):
                stated[name] = match[3]
        return {name: word for name, word in stated.items() if word != "none"}

    def finals(self) -> dict[str, str]:
        """The same for a function that is applied to the readout's logits."""
        stated = {name: _word(value).replace("_", "") for name, value in self.named(_FINAL).items()}
        return {name: word for name, word in stated.items() if word not in _NOTHING}

    def require_stock_steps(self) -> None:
        for name, value in self.named(_POOLING).items():
            if _OTHER_STATES.search(word := _word(value)):
                raise self.refusal(name, f"is {word}, but a readout sees only one state, the last")
        for name, value in self.named(_STEPS).items():
            if value in (True, "True", "true"):
                raise self.refusal(name, "is on, but these stock layers have no such step")
        for name, value in self.named(_DIRECTION).items():
            if _BACKWARD.fullmatch(word := _word(value)):
                raise self.refusal(name, f"is {word}, but these stock layers read from the left")
        for name, value in self.named(_START).items():
            if isinstance(value, list) or getattr(value, "kind", "").startswith("numpy."):
                raise self.refusal(name, "may be an initial state, but is not a torch tensor")

    def completed(self, count: int = 0, logits: int = 0) -> Description:
        """The description, with what the file adds. The network's sizes are 0 if unknown."""
        keys = self._symbols(count, logits) | self._accept_class(logits) | self._threshold()
        return self._description.adding(**keys | self._classes(logits))

    def stated(self, key: str) -> Any:
        """What the description says of `read_at` or `stack_depth`, or else what the file does."""
        if key in self._description.given:
            return self._description.given[key]
        stored = self.named(_DEPTH if key == "stack_depth" else re.compile(key))
        for name, value in stored.items():
            try:
                stored[name] = getattr(msgspec.convert({key: value}, Wiring, strict=False), key)
            except msgspec.ValidationError:
                raise self.refusal(name, f"cannot be a `{key}`") from None
        return self._agreed(key, stored)

    def _agreed(self, key: str, stated: Mapping[str, Any]) -> Any:
        """The one value that these settings give a key, or None if there are none."""
        first = next(iter(stated), None)
        for name, value in stated.items():
            if value != stated[self.obeyed.setdefault(key, name)]:
                raise self.refusal(name, f"and {first} differ on `{key}`")
        return None if first is None else stated[first]

    def _classes(self, logits: int) -> dict[str, Any]:
        if not head_named(self._description.head).classifies or self._description.outputs:
            return {}
        for name, value in self.named(_LABELS, _CLASSES).items():
            names = vocabulary.numbered(value, logits) or {}
            whole = names and names.keys() == {*range(logits or len(names))}
            if whole and names[0].lower() != "label_0":
                self.obeyed["outputs"] = name
                return {"outputs": [names[n] for n in sorted(names)]}
        return {}

    def _symbols(self, count: int, logits: int) -> dict[str, Any]:
        description = self._description
        where, names = self._vocabulary(count)
        starts, ends, fillers = (
            [n for n, name in names.items() if marker.fullmatch(name)]
            for marker in (vocabulary.START, vocabulary.END, vocabulary.FILLER)
        )
        markers = {*starts, *ends, *fillers, *description.before, *description.after}
        size = max(count, max(names, default=-1) + 1)
        stored = tuple(None if n in markers else names.get(n) or None for n in range(size))
        inputs = settled(
            description, stored if names else None, count, self._source, f"the file's {where}"
        )
        if not names:
            return {"inputs": inputs}
        self.obeyed["inputs"] = where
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
            raise description.refusal(cause, self._source, "", **fed)
        return keys

    def _vocabulary(self, count: int) -> tuple[str, dict[int, str]]:
        """Where it is, and its names. An index outranks a list, which may leave out padding."""
        stored = self.named(vocabulary.INDEX, vocabulary.LISTING)
        stored = {n: value for n, value in stored.items() if vocabulary.is_vocabulary(value)}
        read = {name: vocabulary.numbered(value, count) for name, value in stored.items()}
        found = {name: names for name, names in read.items() if names}
        tables = {n: v for n, v in found.items() if not isinstance(stored[n], list | tuple | str)}
        tables |= {n: v for n, v in found.items() if vocabulary.INDEX.fullmatch(_key(n))}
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
        if self._description.inputs is None and self._description.alphabet is None:
            hint = "give their order with --alphabet, or with `inputs` in --describe"
            raise self._description.refusal(doubt, self._source, hint)
        return "", {}

    def _accept_class(self, logits: int) -> dict[str, Any]:
        description = self._description
        if description.head != "accept" or "accept_class" in description.given:
            return {}
        stated = self._accepting_classes(logits)
        if logits != 1:
            return {"accept_class": self._agreed("accept_class", stated)} if stated else {}
        for name, accepting in stated.items():
            if accepting == 0:
                raise self.refusal(name, "says that class 0 accepts, but a lone logit is for 1")
        return {}

    def _accepting_classes(self, logits: int) -> dict[str, int]:
        """Each setting that says which of two classes accepts, and that class."""
        tables = {
            n: vocabulary.numbered(v, 2) or {} for n, v in self.named(_LABELS, _CLASSES).items()
        }
        tables = {
            n: t for n, t in tables.items() if t.keys() == {0, 1} and t[0].lower() != "label_0"
        }
        # A label such as scikit-learn's `pos_label` is one of the classes' names, or else a number.
        labels = {label: n for table in tables.values() for n, label in table.items()}
        stated = {}
        for name, value in self.named(_POSITIVE, _NEGATIVE).items():
            numbers = _NUMBERS if _NUMBERED.fullmatch(_key(name)) else _NUMBERS | labels
            if (n := numbers.get(str(value).removesuffix(".0"))) is not None:
                stated[name] = n if _POSITIVE.fullmatch(_key(name)) else 1 - n
            elif _POSITIVE.fullmatch(_key(name)):
                raise self._unclear(name, "which class")
        for name, table in () if stated else tables.items():
            accepting = [n for n, label in table.items() if _ACCEPTS.fullmatch(label.lower())]
            if len(accepting) == 1:
                stated[name] = accepting[0]
            elif logits != 1:
                raise self._unclear(name, f"which of {listing(table.values())}")
        return stated

    def _unclear(self, name: str, which: str) -> HardwireError:
        hint = 'say so with --accept-class; for outputs, describe it as {"head": "class"}'
        cause = f"the file's {name} does not show {which} accepts"
        return self._description.refusal(cause, self._source, hint)

    def _threshold(self) -> dict[str, Any]:
        if self._description.threshold:
            return {}
        for name, value in self.named(_THRESHOLD).items():
            try:
                number = 0 if _word(value) in (*_NOTHING, "null") else float(value)
            except (TypeError, ValueError, OverflowError):
                raise self.refusal(name, "is not one number") from None
            if self._description.head == "lm" and 0 < number < 1:
                self.obeyed["threshold"] = name
                return {"threshold": number}
            if number not in (0, 0.5):
                raise self.refusal(name, f"is {number:g}, but a probability is held to 0.5")
        return {}


def _unfolded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Metadata can hold only text, so people put their whole configuration in it as JSON."""
    settings, names = dict(stored), list(stored)
    inner: set[str] = set()
    for name in names:
        value = settings[name]
        if isinstance(value, str) and value.startswith("{"):
            with suppress(msgspec.DecodeError, RecursionError):
                value = msgspec.json.decode(value)
                inner.add(name)
        if name in inner and isinstance(value, dict) and name.count(".") < 8:
            found = {f"{name}.{key}": part for key, part in value.items()}
            settings |= found
            inner.update(found)
            names += found
    return settings


def _key(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("-", "_")


def _word(value: Any) -> str:
    """One spelling for "ReLU", "nn.ReLU()", the class, the function, and an enum's member."""
    if isinstance(value, Pickled):
        value = next((arg for arg in value.args if isinstance(arg, str)), value.kind)
    elif isinstance(value, type):
        value = getattr(value, "kind", "")
    text = value if isinstance(value, str) else type(value).__name__
    return text.strip('"').removesuffix("()").rpartition(".")[2].lower()
