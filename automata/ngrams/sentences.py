"""Running text as strings of tokens: a sentence a line, in words or in characters."""

from collections.abc import Collection, Iterator
from unicodedata import normalize

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place
from hardwire.base.files import PathLike, read_text, split_lines
from hardwire.base.names import quote
from hardwire.base.strings import String

START, STOP, UNKNOWN, SPACE = "<s>", "</s>", "<unk>", "<space>"


def sentences(
    text: str, characters: bool, known: Collection[str] = ()
) -> Iterator[tuple[int, String]]:
    """Each line that is not blank, with its number. Markers of its start and end are dropped,
    in either case, unless they are `known` words.

    An accented letter is one token, whether it was saved composed or not.
    """
    for number, line in enumerate(split_lines(normalize("NFC", text)), 1):
        if words := [w for w in line.split() if w.lower() not in (START, STOP) or w in known]:
            spelled = (SPACE if c == " " else c for c in " ".join(words))
            yield number, tuple(spelled if characters else words)


def read_sentences(path: PathLike, alphabet: Collection[str]) -> Iterator[String]:
    """The text as a model over `alphabet` reads it: in characters if it has SPACE and no word."""
    known = {normalize("NFC", symbol): symbol for symbol in alphabet}
    unknown = UNKNOWN if UNKNOWN in known else UNKNOWN.upper()
    characters = SPACE in known and all(len(s) == 1 for s in known.keys() - {SPACE, unknown})
    for number, tokens in sentences(read_text(path, limits.STRINGS_BYTES), characters, known):
        if unknown not in known and (strange := [t for t in tokens if t not in known]):
            cause = f"the model has neither {quote(strange[0][:40])} nor {UNKNOWN}"
            raise HardwireError(cause, Place(str(path), number))
        yield tuple(known.get(token, unknown) for token in tokens)
