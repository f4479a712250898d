"""The engine that runs the kernels, with one string in each lane of a vector."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np

from hardwire.base.progress import tick
from hardwire.networks.dtypes import Array
from hardwire.networks.network import Network
from hardwire.verify.enumerate.engines import scores_of
from hardwire.verify.enumerate.kernels import native
from hardwire.verify.enumerate.kernels.calls import CallList, Weights

_RELU_PEAK = 2**12  # past this, rounding is too coarse for a sample to vouch for, or may overflow
_STEPS = 32  # symbols of whole strings in one call; even, since two states take turns
_GATE = 12  # what one gate of one unit costs, in multiply-adds of a product


class Kernels:
    name = "Hardwire's kernels"

    def __init__(self, network: Network, alphabet: Sequence[str]) -> None:
        self._weights, self._logits = Weights(network, alphabet), network.logit_count
        self._stride = self._weights.readout[-1].rows
        self._subtree = lru_cache(4)(self._subtree_program)
        self._prepared: dict[tuple[object, ...], Array] = {}

    def prepare(self, block: Array, depth: int) -> None:
        """Works out now what `subtrees` may later be asked for, for one row of roots."""
        (logits,) = self.subtrees(block, depth)
        self._prepared[block.shape, block.tobytes(), depth] = logits.copy()

    def subtrees(self, roots: Array, depth: int) -> Iterator[Array]:
        calls, size, symbols, out = self._subtree(roots.shape[1], depth)
        rows = native.new_rows(size)
        for begin in range(0, len(roots), native.LANES):
            block = roots[begin : begin + native.LANES]
            if (
                known := self._prepared.pop((block.shape, block.tobytes(), depth), None)
            ) is not None:
                yield known
                continue
            rows[:symbols] = 0
            rows[symbols:out, : len(block)] = block.T
            native.run(calls, rows)
            yield self._read(rows, out, len(block))

    def _subtree_program(self, length: int, depth: int) -> tuple[Array, int, int, int]:
        """The calls, the rows that they need, and the first of the symbols and of the logits."""
        program, size = CallList(self._weights, length + depth), self._weights.symbols
        path = [program.state() for _ in range(depth + 1)]
        symbols = program.allocate(length)
        levels = [program.allocate(size**d * self._stride) for d in range(1, depth + 1)]
        path[:2] = program.start(path[0], path[1], length + depth)
        for n in range(length):
            program.step_each(path[0], path[1], length + depth - n - 1, symbols + n)
            path[:2] = path[1], path[0]

        def visit(level: int, node: int) -> None:
            program.share(path[level])
            for child in range(node * size, (node + 1) * size):
                program.step(path[level], path[level + 1], depth - level - 1, child % size)
                program.read_out(path[level + 1], levels[level] + child * self._stride)
                if level + 1 < depth:
                    visit(level + 1, child)

        visit(0, 0)
        return program.finish(), program.rows, symbols, levels[0]

    def work(self, strings: int) -> int:
        """About the multiply-adds that a step of `along` takes."""
        weights = self._weights
        products = sum(p.cost for p in (*weights.recurrent, *weights.upward, *weights.readout))
        gates = weights.columns.shape[1] * (_GATE * len(weights.recurrent) + 3 * weights.symbols)
        return int(-(-strings // native.LANES) * native.LANES * (products + gates))

    def along(self, strings: Array) -> Array:
        """With no stack: (batch, length) -> every prefix's scores (batch, length + 1, some)."""
        (start, steps, size, symbols, out), length = self._along_programs, strings.shape[1]
        logits = np.empty((length + 1 + _STEPS, self._logits, len(strings)), np.float32)
        for begin in range(0, len(strings), native.LANES):
            rows, block = native.new_rows(size), strings[begin : begin + native.LANES].T
            part, lanes = logits[..., begin : begin + native.LANES], block.shape[1]
            native.run(start, rows)
            part[0] = self._read(rows, out, lanes)[0]
            for at in range(0, length, _STEPS):
                tick(f"running the network: symbol {at:,}" if at % 2**13 == 2**12 else "")
                count = min(_STEPS, length - at)
                rows[symbols : symbols + count, :lanes] = block[at : at + count]
                native.run(steps[: count * len(steps) // _STEPS], rows)
                part[at + 1 : at + 1 + _STEPS] = self._read(rows, out, lanes)
        return scores_of(self._weights.network, logits[: length + 1]).transpose(2, 0, 1)

    @cached_property
    def _along_programs(self) -> tuple[Array, Array, int, int, int]:
        """The calls for the empty string and for `_STEPS` more symbols, and their rows as above."""
        program = CallList(self._weights, 0)
        state, spare = program.start(program.state(), program.state(), 0)
        symbols, out = program.allocate(_STEPS), program.allocate(_STEPS * self._stride)
        program.read_out(state, out)
        start = program.finish()
        for n in range(_STEPS):
            program.step_each(state, spare, 0, symbols + n)
            state, spare = spare, state
            program.read_out(state, out + n * self._stride)
        return start, program.finish(), program.rows, symbols, out

    def _read(self, rows: Array, out: int, lanes: int) -> Array:
        logits = rows[out:].reshape(-1, self._stride, native.LANES)[:, : self._logits, :lanes]
        logits[..., rows[0, :lanes] > _RELU_PEAK] = np.nan
        return logits
