"""Back-off n-gram models in the ARPA format, as SRILM, KenLM and Kaldi use it."""

import math
import re
from collections import Counter, defaultdict
from pathlib import PurePath

from hardwire.automata.formats.drawing import Reading
from hardwire.automata.machine import END, Machine
from hardwire.automata.ngrams.backoff import Ngrams
from hardwire.automata.ngrams.sentences import START, STOP
from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, split_lines
from hardwire.base.names import quote
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.base.writing import write_text

_ZERO = -99  # the logarithm that stands for a probability of 0
_FIELD = re.compile(r"[^ \t]+")
_COUNT = re.compile(r"ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,18})")
_SECTION = re.compile(r"\\([0-9]{1,9})-grams:")


def read_arpa(text: str, source: str, reading: Reading) -> Machine:
    """Whatever comes before `\\data\\` is a comment."""
    lines = (
        (stripped, Place(source, number, 0, line))
        for number, line in enumerate(split_lines(text), 1)
        if (stripped := line.strip(" \t"))
    )
    if text.lstrip().startswith("iARPA"):
        cause, hint = "this is IRSTLM's intermediate format", "its `compile-lm --text` writes ARPA"
        raise HardwireError(cause, Place(source), hint=hint)
    if not any(line == "\\data\\" for line, _ in lines):
        raise HardwireError("there is no `\\data\\` line, so this is no ARPA file", Place(source))
    declared: dict[int, tuple[int, Place]] = {}
    entries: dict[String, tuple[float, float, Place]] = {}
    order = 0
    for line, place in lines:
        tick(f"reading {source}: line {place.line:,}")
        if line == "\\end\\":
            break
        if section := _SECTION.fullmatch(line):
            if (order := int(section[1])) not in declared or not order:
                raise HardwireError(f"no line `ngram {order}=...` declares this section", place)
            limits.CONTEXT.check(order - 1, place)
        elif order:
            gram, probability, weight = _entry(line, order, place)
            if gram in entries:
                raise HardwireError("this n-gram is listed twice", entries[gram][2], place)
            entries[gram] = probability, weight, place
        elif count := _COUNT.fullmatch(line):
            declared[int(count[1])] = int(count[2]), place
        else:
            raise HardwireError("expected `ngram N=COUNT` or `\\1-grams:`", place)
    else:
        raise HardwireError("there is no `\\end\\` line: the file may be cut short", Place(source))
    sizes = Counter(map(len, entries))
    for order, (size, place) in declared.items():
        if size != sizes[order]:
            raise HardwireError(f"there are {sizes[order]:,} {order}-grams, not {size:,}", place)
    return _model(entries, max(declared, default=0), source).machine(reading.rescale)


def _entry(line: str, order: int, place: Place) -> tuple[String, float, float]:
    fields = _FIELD.findall(line)
    if len(fields) not in (order + 1, order + 2):
        cause = f"expected a log probability, {order} words and perhaps a back-off weight"
        raise HardwireError(cause, place)
    powers = []
    for field in (fields[0], *fields[order + 1 :], "0"):
        try:
            if not (logarithm := float(field)) < -_ZERO:
                raise ValueError
        except ValueError:
            raise HardwireError(f"expected a logarithm, not {quote(field[:40])}", place) from None
        powers.append(10**logarithm if logarithm > _ZERO else 0.0)
    return tuple(fields[1 : order + 1]), powers[0], powers[1]


def _model(entries: dict[String, tuple[float, float, Place]], order: int, source: str) -> Ngrams:
    listed: dict[String, dict[str, float]] = defaultdict(dict)
    weights = {}
    # Some toolkits write the markers in capitals. Beside the usual ones, those are words.
    words = {word for gram in entries for word in gram}
    markers = {marker.upper(): marker for marker in (START, STOP) if marker not in words}
    for written, (probability, weight, place) in entries.items():
        gram = tuple(markers.get(word, word) for word in written)
        if strange := [w for w in written if (w,) not in entries and markers.get(w, w) != START]:
            raise HardwireError(f"{quote(strange[0])} is not among the 1-grams", place)
        if STOP in gram[:-1] or START in gram[1:]:
            continue  # no sentence holds it
        if gram != (START,):  # it is never predicted, whatever number a toolkit writes for it
            listed[gram[:-1]][END if gram[-1] == STOP else gram[-1]] = probability
        if len(gram) < order and gram[-1] != STOP:
            weights[gram] = weight
    alphabet = tuple(sorted(listed[()].keys() - {END}))
    return Ngrams(PurePath(source).stem, alphabet, listed, weights, source)


def save_ngrams(model: Ngrams, path: PathLike) -> Machine:
    """Writes an ARPA file, or the pdfa in another format, but no model too large to load."""
    machine = model.machine()
    if PurePath(path).suffix.lower() == ".arpa":
        text = _arpa_text(model)
        limits.MACHINE_BYTES.check(len(text.encode()), Place(str(path)))
        write_text(path, text)
    else:
        machine.save(path)
    return machine


def _arpa_text(model: Ngrams) -> str:
    grams: dict[String, float] = {(START,): 0.0}
    for context, row in model.listed.items():
        grams |= {(*context, symbol or STOP): p for symbol, p in row.items()}
    sections: dict[int, list[str]] = defaultdict(list)
    for gram in sorted(grams, key=lambda gram: (len(gram), gram)):
        weight = [_logarithm(model.weights[gram])] if gram in model.weights else []
        sections[len(gram)].append("\t".join([_logarithm(grams[gram]), " ".join(gram), *weight]))
    lines = ["\\data\\", *(f"ngram {order}={len(rows)}" for order, rows in sections.items())]
    for order, rows in sections.items():
        lines += ["", f"\\{order}-grams:", *rows]
    return "\n".join([*lines, "", "\\end\\", ""])


def _logarithm(value: float) -> str:
    return f"{math.log10(value) if value else _ZERO:.10g}"
