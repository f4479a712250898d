"""Tries each new anchor on its widest branch, and splits it until that branch narrows."""

from collections import deque

import numpy as np

from hardwire.networks.dtypes import Array
from hardwire.verify.checker.domains.ellipsoids import Regions
from hardwire.verify.checker.domains.intervals import MayOverflow
from hardwire.verify.prover.anchors import shapes
from hardwire.verify.prover.anchors.cover import Cover, Patch, sizes, unpacked
from hardwire.verify.prover.anchors.samples import Samples, Word

_ERRORS = 0.7  # of an anchor's size. Past that, errors feed on errors and its tree grows large
_NARROW = 0.3  # of an anchor's size
_DEPTH = 8
_SMALLEST = 1e-4
_STRICTER = 0.38


class Trials:
    def __init__(self, samples: Samples, cover: Cover, chained: set[int]) -> None:
        self.samples, self.pair, self.cover = samples, samples.pair, cover
        self.steps = 0  # of regions, so far
        self.stuck: list[Word] = []  # where even the smallest anchor fails
        groups = [] if samples.wrong else samples.by_position()
        groups = [group for group in groups if samples.positions[group[0]] not in chained]
        self.failures: deque[Word] = deque(maxlen=4)  # the latest where an output was in doubt
        self.untried = [shapes.fitted(samples, members, None) for members in groups]
        self._noise = self._rounding()

    def _rounding(self) -> float:
        """How wide a single state becomes by rounding alone, which no split can mend."""
        regions, random = self.pair.dynamics.start().at(np.zeros(8, int)), np.random.default_rng(0)
        for symbols in random.integers(len(self.pair.alphabet), size=(6, 8)):
            regions = self.step(regions, symbols)
        return 0.003 + 4 * float(sizes(regions, self.pair.dynamics).max())

    def allowed(self, patch: Patch) -> float:
        """The size of the errors that its tree may gather."""
        return _ERRORS * patch.size + self._noise

    def probe(self) -> None:
        """Takes a batch of untried anchors. Each joins the cover, or gives way to its halves."""
        symbols = len(self.pair.alphabet)
        count = max(1, self.pair.rows // symbols)
        patches, self.untried = self.untried[-count:], self.untried[:-count]
        regions = unpacked([patch.region for patch in patches])
        positions = np.array([patch.position for patch in patches])
        words: list[Word] = [()] * len(patches)
        right = self.is_right(regions, positions)
        for depth in range(_DEPTH + 1):
            going = []
            for k, (image, errors) in enumerate(sizes(regions, self.pair.dynamics).tolist()):
                if len(patches[k].word) + depth > self.samples.max_length:
                    self.cover.add(patches[k])
                elif not right[k] or errors > _STRICTER * self.allowed(patches[k]):
                    self.failures += [patches[k].word + words[k]] * (not right[k])
                    self.split(patches[k], words[k])
                elif image + errors < _NARROW * patches[k].size or depth == _DEPTH:
                    self.cover.add(patches[k])
                else:
                    going.append(k)
            if not going:
                return
            rows, each = np.repeat(going, symbols), np.tile(range(symbols), len(going))
            positions = np.array([*map(self.pair.after, positions[rows].tolist(), each.tolist())])
            regions = self.step(regions.at(rows), each)
            matters = np.array([self.pair.matters[p] for p in positions])
            right = self.is_right(regions, positions) | ~matters
            regions.factors[~matters] = 0
            widest = (
                np.where(right, sizes(regions, self.pair.dynamics) @ [1, 3], np.inf)
                .reshape(-1, symbols)
                .argmax(1)
            )
            patches = [patches[k] for k in going]
            words = [(*words[k], s) for k, s in zip(going, widest.tolist(), strict=True)]
            widest += symbols * np.arange(len(going))
            regions, positions, right = regions.at(widest), positions[widest], right[widest]

    def split(self, patch: Patch, word: Word) -> None:
        """`word` is the branch on which it failed."""
        if not len(patch.members):
            return
        if patch.size < _SMALLEST:
            self.stuck.append(patch.word + word)
            return
        for half in shapes.halves(self.samples, patch, word):
            self.untried.append(shapes.fitted(self.samples, half, patch))

    def step(self, regions: Regions, symbols: Array) -> Regions:
        """A region that may overflow becomes all of space."""
        self.steps += len(symbols) + self.pair.rows // 8  # a batch has a cost of its own
        try:
            return self.pair.dynamics.step(regions, self.pair.tokens[symbols])
        except MayOverflow:
            if len(symbols) == 1:
                far = np.full(regions.rest.shape, np.inf)
                return regions._replace(rest=far, lo=-far, hi=far, boxed=far > 0)
        parts = (self.step(regions.at(half), symbols[half]) for half in _halved(symbols))
        return Regions(*map(np.concatenate, zip(*parts, strict=True)))

    def is_right(self, regions: Regions, positions: Array) -> Array:
        try:
            return self.pair.is_right(regions, positions)
        except MayOverflow:
            if len(positions) == 1:
                return np.zeros(1, bool)
        return np.hstack([self.is_right(regions.at(h), positions[h]) for h in _halved(positions)])


def _halved(rows: Array) -> list[slice]:
    return [slice(len(rows) // 2), slice(len(rows) // 2, None)]
