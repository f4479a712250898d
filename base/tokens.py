"""The lines of a `.tok` file, as in the FLaRe benchmark: symbols with white space between."""

from collections.abc import Collection, Sequence

import regex

from hardwire.base import limits
from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.names import quote, unquote

_TO_ESCAPE = regex.compile(r'[\s\x1c-\x1f\ufeff"\\]')
_ESCAPED = regex.compile(r'"[^"\\]*+(?:\\u(?!d[89a-f])[0-9a-f]{4}[^"\\]*+)++"')


def split_tokens(text: str) -> list[str]:
    """Only a symbol that holds white space, which other tools cannot write, is a JSON string."""
    if "\\u" not in text:
        return text.split()
    return [unquote(token) if _ESCAPED.fullmatch(token) else token for token in text.split()]


def parse_tokens(text: str, alphabet: Collection[str], place: Place) -> tuple[str, ...]:
    """As everywhere, spaces may be left out when every symbol is one character."""
    tokens, known = split_tokens(text), set(alphabet)
    if not known.issuperset(tokens) and all(len(symbol) == 1 for symbol in known):
        tokens = list("".join(tokens))
    limits.STRING_LENGTH.check(len(tokens), place)
    if not known.issuperset(tokens):
        stranger = next(token for token in tokens if token not in known)
        cause = f"the symbol {quote(stranger[:40])} is not in the alphabet"
        raise HardwireError(cause, place, hint=f"the alphabet is: {listing(alphabet)}")
    return tuple(tokens)


def format_tokens(symbols: Sequence[str]) -> str:
    """A line that `split_tokens` reads back as `symbols`."""

    def token(symbol: str) -> str:
        # A reader would drop a byte-order mark at the start of a file.
        if symbol.split() == [symbol] and symbol[0] != "\ufeff" and not _ESCAPED.fullmatch(symbol):
            return symbol
        return '"' + _TO_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", symbol) + '"'

    return " ".join(map({symbol: token(symbol) for symbol in set(symbols)}.__getitem__, symbols))
