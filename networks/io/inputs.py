"""Which symbol each input stands for: by the user's word, the file's, or the machine's order."""

from collections.abc import Collection, Sequence

from hardwire.base.errors import HardwireError, Place, listing
from hardwire.base.names import quote
from hardwire.networks.io.description import Description

Inputs = tuple[str | None, ...]  # None for an input that is no symbol, such as padding


def named(inputs: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(symbol for symbol in inputs if symbol is not None)


def spread(symbols: Sequence[str], skipped: Collection[int], count: int = 0) -> Inputs:
    """The symbols in order, around the skipped inputs of a network that has `count` of them."""
    inputs: list[str | None] = []
    for symbol in symbols:
        while len(inputs) in skipped:
            inputs.append(None)
        inputs.append(symbol)
    while len(inputs) < count and len(inputs) in skipped:
        inputs.append(None)
    return tuple(inputs)


def settled(
    description: Description, stored: Inputs | None, count: int, source: str, where: str
) -> Inputs | None:
    """The user's names, or else those `stored` at `where`. `count` is 0 if it is not known.

    The user may rename the file's symbols, but not move one: one of the two would then be wrong.
    """
    inputs, alphabet = description.inputs, description.alphabet
    if alphabet is not None and inputs is not None and alphabet != named(inputs):
        cause = f"--alphabet says {listing(alphabet)}, but `inputs` says {listing(named(inputs))}"
        raise HardwireError(cause, Place(source), hint="give one of them, or both in one order")
    if alphabet is not None and inputs is None:
        unnamed = [n for n, symbol in enumerate(stored or ()) if symbol is None]
        fed = {*description.before, *description.after, *unnamed}
        inputs = alphabet if len(alphabet) == count else spread(alphabet, fed, count)
    places = {symbol: n for n, symbol in enumerate(stored or ()) if symbol is not None}
    for n, symbol in enumerate(inputs or ()):
        if symbol is not None and places.get(symbol, n) != n:
            cause = f"{where} says that {quote(symbol)} is input {places[symbol]}, not {n}"
            hint = f"leave the order to the file, or give it as it is: {listing(places)}"
            raise HardwireError(cause, Place(source), hint=hint)
    return stored if inputs is None else inputs


def default_inputs(alphabet: Sequence[str], fed: Collection[int], source: str) -> Inputs:
    """A machine's symbols for a model that has as many inputs as it needs, and names none."""
    numbers = [str(n) for n, symbol in enumerate(spread(alphabet, fed)) if symbol is not None]
    return spread(default_order(numbers, alphabet, source), fed)


def default_order(numbers: Sequence[str], alphabet: Sequence[str], source: str) -> Sequence[str]:
    """A machine's symbols for inputs with no names, which `run` knows by their `numbers`.

    They follow the machine's order, except that no symbol may mean another input than in `run`.
    """
    if set(numbers) == set(alphabet):
        return numbers
    for number, symbol in zip(numbers, alphabet, strict=False):
        if symbol != number and symbol in numbers and len(numbers) == len(alphabet):
            cause = (
                f"the inputs have no names, so {symbol} could be input {symbol}, "
                f"or input {number} as in the machine's order"
            )
            hint = "list the symbols in the order of the inputs with --alphabet"
            raise HardwireError(cause, Place(source), hint=hint)
    return alphabet
