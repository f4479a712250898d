"""A group's word problem as a Moore machine: the output is the product of the symbols so far.

Papers number elements, and compose them, in several ways. Here an element is a map, the identity
is 0, and the symbol that is read first is applied first.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Accept, Move
from hardwire.base.errors import HardwireError, Place
from hardwire.base.limits import Limit, LimitError
from hardwire.base.progress import tick

ELEMENTS = Limit(1000, "elements in a group")
_FACTOR = r"([ZDSA])([1-9][0-9]*)"

Table = list[list[int]]  # [g][h] is the number of g followed by h


def _table(elements: Sequence[tuple[int, ...]], then: Callable[..., tuple[int, ...]]) -> Table:
    number, rows = {element: n for n, element in enumerate(elements)}, list[list[int]]()
    for g in elements:
        tick(f"multiplying: element {len(rows):,} of {len(elements):,}")
        rows.append([number[then(g, h)] for h in elements])
    return rows


def _cyclic(n: int) -> Table:
    return [[(g + h) % n for h in range(n)] for g in range(n)]


def _dihedral(n: int) -> Table:
    """(sign, k) is the map i -> sign * i + k."""
    elements = list(product((1, -1), range(n)))
    return _table(elements, lambda g, h: (g[0] * h[0], (h[0] * g[1] + h[1]) % n))


def _permuting(n: int, even: bool = False) -> Table:
    def is_even(images: tuple[int, ...]) -> bool:
        return sum(a > b for a, b in combinations(images, 2)) % 2 == 0

    elements = [images for images in permutations(range(n)) if not even or is_even(images)]
    return _table(elements, lambda g, h: tuple([h[i] for i in g]))


class _Family(NamedTuple):
    order: Callable[[int], int]
    table: Callable[[int], Table]
    numbering: str  # a format for n


_LISTED = "permutations of range({0}), as lists of images in lexicographic order"
_FAMILIES = {
    "Z": _Family(lambda n: n, _cyclic, "k adds k modulo {0}"),
    "D": _Family(lambda n: 2 * n, _dihedral, "k maps i to k + i, and {0} + k to k - i, modulo {0}"),
    "S": _Family(math.factorial, _permuting, f"the {_LISTED}"),
    "A": _Family(
        lambda n: max(1, math.factorial(n) // 2),
        lambda n: _permuting(n, even=True),
        f"the even {_LISTED}",
    ),
}


def _factors(name: str, place: Place) -> list[tuple[str, int]]:
    if not re.fullmatch(rf"{_FACTOR}(x{_FACTOR})*", name):
        hint = "the groups are Z60 (cyclic), D4, S5, A5 and the like, and products such as A4xZ5"
        raise HardwireError("there is no such group", place, hint=hint)
    # Four digits are enough to pass the limit, and keep each factorial quick.
    factors = [(letter, int(digits[:4])) for letter, digits in re.findall(_FACTOR, name)]
    order = math.prod(_FAMILIES[letter].order(n) for letter, n in factors)
    if order > 10**12 or re.search("[0-9]{5}", name):  # too large to be worth stating
        raise LimitError(f"too many {ELEMENTS.what}: the limit is {ELEMENTS.most:,}", place)
    ELEMENTS.check(order, place)
    return factors


def word_problem(name: str, source: str) -> Machine:
    """For a name such as S5 or A4xZ5. Symbols, states and outputs are the elements' numbers."""
    table = [[0]]
    for letter, n in _factors(name, Place(source)):
        last = _FAMILIES[letter].table(n)
        table = [[g * len(last) + h for g in gs for h in hs] for gs in table for hs in last]
    names, moves = tuple(map(str, range(len(table)))), list[Move]()
    for state, row in zip(names, table, strict=True):
        tick(f"building {name}: {len(moves):,} moves")
        moves += (Move(state, names[g], symbol) for symbol, g in zip(names, row, strict=True))
    outputs = tuple(Accept(state, output=state) for state in names)
    return Machine(
        "moore", name, names, names[:1], outputs, tuple(moves), source=source, outputs=names
    )


def conventions(name: str) -> list[str]:
    """How a group's elements are numbered and composed, in lines for its machine file."""
    factors = dict.fromkeys(_factors(name, Place(name)))
    return [
        f"The word problem of {name}: the output is the product of the symbols so far.",
        "The symbol that is read first is applied first, and 0 is the identity.",
        *(f"{letter}{n}: {_FAMILIES[letter].numbering.format(n)}." for letter, n in factors),
        *["In GxH, the pair (g, h) is g * |H| + h."] * ("x" in name),
    ]
