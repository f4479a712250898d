"""Boxes of real vectors, and batches of boxes that differ in few coordinates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hardwire.networks.dtypes import Array


class Box(NamedTuple):
    """The vectors from `lo` to `hi`. An infinite end means finite but unbounded."""

    lo: Array
    hi: Array

    def at(self, *index: Array | slice | int | None) -> "Box":
        return Box(self.lo[index], self.hi[index])

    def only(self, columns: Array) -> "Box":
        """The columns where a mask is true."""
        return Box(self.lo.compress(columns, 1), self.hi.compress(columns, 1))

    def within(self, other: "Box") -> Array:
        return np.logical_and(other.lo <= self.lo, self.hi <= other.hi)

    def distinct(self) -> tuple["Box", Array]:
        """The different rows, and which of them each row is."""
        both = np.ascontiguousarray(np.hstack(self))
        first: dict[bytes, int] = {}
        same = [first.setdefault(row.tobytes(), n) for n, row in enumerate(both)]
        rows, copies = np.unique(np.array(same, np.int64), return_inverse=True)
        return self.at(rows), copies

    @property
    def size(self) -> Array:
        return np.asarray(np.maximum(np.abs(self.lo), np.abs(self.hi)))


def side_by_side(*boxes: Box) -> Box:
    return Box(*(np.concatenate(ends, axis=-1) for ends in zip(*boxes, strict=True)))


@dataclass(frozen=True)
class Batch:
    """Boxes that all equal `base` (width), except at `columns`, where they are `part` (rows, m)."""

    base: Box
    columns: Array
    part: Box

    @staticmethod
    def of(box: Box) -> "Batch":
        width = box.lo.shape[1]
        return Batch(Box(np.zeros(width), np.zeros(width)), np.arange(width), box)

    @staticmethod
    def repeated(box: Box, rows: int) -> "Batch":
        return Batch(box, np.zeros(0, np.int64), Box(np.zeros((rows, 0)), np.zeros((rows, 0))))

    def __len__(self) -> int:
        return len(self.part.lo)

    def __add__(self, other: "Batch") -> "Batch":
        """Each box with the other's coordinates after its own."""
        columns = np.concatenate([self.columns, other.columns + len(self.base.lo)])
        part = side_by_side(self.part, other.part) if len(other.columns) else self.part
        return Batch(side_by_side(self.base, other.base), columns, part)

    def rows(self, rows: Array | slice) -> "Batch":
        return Batch(self.base, self.columns, self.part.at(rows))

    def window(self, span: range) -> "Batch":
        inside = (span.start <= self.columns) & (self.columns < span.stop)
        base = self.base.at(slice(span.start, span.stop))
        return Batch(base, self.columns[inside] - span.start, self.part.only(inside))

    def dense(self, columns: Array | range) -> Box:
        """The coordinates at `columns`, as (rows, len(columns))."""
        columns = np.asarray(columns, np.int64)
        if np.array_equal(columns, self.columns):
            return self.part
        place = np.full(len(self.base.lo), -1)
        place[self.columns] = np.arange(len(self.columns))
        fixed = np.flatnonzero(place[columns] < 0)
        place = place[columns]
        if not len(fixed):
            return Box(*(end.take(place, 1) for end in self.part))
        place[fixed] = len(self.columns) + np.arange(len(fixed))
        shape = len(self), len(fixed)
        rest = Box(*(np.broadcast_to(end[columns[fixed]], shape) for end in self.base))
        return Box(*(end.take(place, 1) for end in side_by_side(self.part, rest)))

    def replacing(self, columns: Array, box: Box) -> "Batch":
        kept = ~np.isin(self.columns, columns)
        part = side_by_side(self.part.only(kept), box)
        return Batch(self.base, np.concatenate([self.columns[kept], columns]), part)

    def hull(self) -> "Batch":
        """One box that holds them all."""
        lo, hi = self.base.lo.copy(), self.base.hi.copy()
        lo[self.columns], hi[self.columns] = self.part.lo.min(0), self.part.hi.max(0)
        return Batch.repeated(Box(lo, hi), 1)

    def within(self, other: "Batch") -> Array:
        """Whether each box lies in the other's box of the same row."""
        outside = np.flatnonzero(~self.base.within(other.base))
        columns = np.unique(np.concatenate([self.columns, other.columns, outside]))
        return np.asarray(self.dense(columns).within(other.dense(columns)).all(1))
