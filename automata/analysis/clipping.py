"""Counters seen only up to a clip, which stands for itself and all that lies beyond it."""

from collections.abc import Sequence

from hardwire.automata.moves import Move


class Clipping:
    """A clip for each of `counters`. Each counter's values are multiples of its unit."""

    def __init__(
        self, counters: Sequence[str], clips: Sequence[int], units: Sequence[int] | None = None
    ) -> None:
        self.clips, self._counters, self._units = clips, counters, units or [1] * len(counters)

    def clipped(self, values: Sequence[int]) -> tuple[int, ...]:
        return tuple(max(-clip, min(clip, n)) for n, clip in zip(values, self.clips, strict=True))

    def arrivals(self, before: Sequence[int], move: Move, after: Sequence[int]) -> list[range]:
        """Each counter's clipped values once `move` is taken from all that `before` stands for.

        `after` is where it takes `before` itself. From further out a counter ends further out, as
        far as its clip, unless it is reset.
        """
        ranges = []
        for n, near in enumerate(self.clipped(after)):
            beyond = abs(before[n]) == self.clips[n] and not move.effect(self._counters[n])[0]
            far = before[n] if beyond else near
            ranges.append(range(min(near, far), max(near, far) + 1, self._units[n]))
        return ranges
