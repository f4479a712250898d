"""The machine's answers on whole subtrees, as arrays. Roots in one position share them."""

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.verify.specification import Position
from hardwire.verify.subjects.machine import MachineSubject, Positions

_MOST_VALUES = 2**23


class Answers:
    def __init__(self, key: MachineSubject, symbols: int) -> None:
        self.key, self._symbols = key, symbols
        self._known: dict[tuple[Position, int], Array] = {}
        self._values = 0

    def below(self, roots: Positions, depth: int) -> Array:
        """The expected signs (endings, scores, roots), in the order of `Engine.subtrees`."""
        if self._values > _MOST_VALUES:
            self._known, self._values = {}, 0
        used, index = np.unique(roots[1], return_inverse=True)
        keys = [(roots[0][n], depth) for n in used.tolist()]
        if new := [key for key in keys if key not in self._known]:
            signs = self._expand([position for position, _ in new], depth)
            self._known |= zip(new, signs, strict=True)
            self._values += signs.size + 256 * len(new)  # and about what a position takes
        return np.stack([self._known[key] for key in keys], -1).take(index, -1)

    def _expand(self, roots: list[Position], depth: int) -> Array:
        """(roots, endings, scores)."""
        positions, levels = (roots, np.arange(len(roots))), []
        for _ in range(depth):
            tick("stepping the machine")
            rows, symbols = np.divmod(np.arange(len(positions[1]) * self._symbols), self._symbols)
            positions = self.key.step(positions, rows, symbols)
            signs = self.key.scores(positions).astype(np.float32)
            levels.append(signs.reshape(len(roots), -1, signs.shape[1]))
        return np.concatenate(levels, 1)
