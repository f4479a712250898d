"""A cascade in which each step of a level is a single swap, so that a symbol takes several tokens.

A level's value is told by the places of some balls, one for each small action of its group. All
balls of all levels move at once, so a symbol takes as many tokens as its longest permutation takes
swaps: the places less the cycles. Shorter permutations wait until they can end on the last token,
and so do resets. Until then the places still tell the value from before the symbol.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hardwire.automata.classes.cascade import START, Cascade
from hardwire.automata.classes.holonomy import CASCADE_MOVES, Action, acted
from hardwire.automata.classes.quotients import Partition, small_actions
from hardwire.base.errors import Place
from hardwire.base.progress import tick

Places = tuple[int, ...]  # of each ball
Move = tuple[int, ...]  # of one ball: two places to swap, one to put it down at, or none


class Token(NamedTuple):
    moves: tuple[Move, ...]
    # The next level's token, by the places before this one. In the last level it is the answer's
    # letter, by the places after.
    table: tuple[tuple[Places, int], ...]


class Track(NamedTuple):
    sizes: tuple[int, ...]  # how many places each ball has
    tokens: dict[Token, int]  # in order of their numbers, from the start's


class Swaps:
    def __init__(self, cascade: Cascade, place: Place) -> None:
        self._levels, self._place = cascade.levels, place
        self._balls = [small_actions(level.size, level.permutations) for level in cascade.levels]
        self._moves, self._length = cache(self._moves_of), cache(self._length_of)
        self._token = cache(self._token_of)
        self.tracks = [
            Track(tuple(max(ball) + 1 for ball in balls), {Token(self._at(k, START, 0), ()): START})
            for k, balls in enumerate(self._balls)
        ]
        self.spellings = {
            symbol: tuple(
                self._token(0, letter, n) for n in reversed(range(self._length(0, letter)))
            )
            for symbol, letter in cascade.symbols.items()
        }

    def _moves_of(self, k: int, letter: int) -> list[list[Move]]:
        """Each ball's moves, from the last to the first."""
        action = self._levels[k].letters[letter].action
        return [list(_ball_moves(action, ball))[::-1] for ball in self._balls[k]]

    def _at(self, k: int, letter: int, left: int) -> tuple[Move, ...]:
        """The moves on the token that has `left` more of its symbol's after it."""
        return tuple(moves[left] if left < len(moves) else () for moves in self._moves(k, letter))

    def _length_of(self, k: int, letter: int) -> int:
        if k == len(self._levels):
            return 1
        later = (self._length(k + 1, written) for _, written in self._levels[k].cases(letter))
        return max(*map(len, self._moves(k, letter)), *later, 1)

    def _token_of(self, k: int, letter: int, left: int) -> int:
        tick()
        level, balls, table = self._levels[k], self._balls[k], {}
        for value, written in level.cases(letter):
            if k + 1 == len(self._levels):
                value = acted(level.letters[letter].action, value)
                table[tuple(ball[value] for ball in balls)] = written
                continue
            places = [ball[value] for ball in balls]
            for ball, moves in enumerate(self._moves(k, letter)):
                for swap in reversed(moves[left + 1 :]):
                    places[ball] = (
                        sum(swap) - places[ball] if places[ball] in swap else places[ball]
                    )
            table[tuple(places)] = self._token(k + 1, written, left)
        tokens = self.tracks[k].tokens
        CASCADE_MOVES.check(len(tokens) * level.size, self._place)
        token = Token(self._at(k, letter, left), tuple(sorted(table.items())))
        return tokens.setdefault(token, len(tokens))


def _ball_moves(action: Action, ball: Partition) -> Iterator[Move]:
    if isinstance(action, int):
        yield (ball[action],)
        return
    moved = {place: ball[after] for place, after in zip(ball, action, strict=True)}
    for first in sorted(moved):
        # The cycle a -> b -> c is the swap of a and b, and then that of a and c.
        place = moved.pop(first, first)
        while place != first:
            yield first, place
            place = moved.pop(place)
